#include "routing/interest/own_summary.hpp"

#include <fmt/format.h>

#include "protocol/refusal.hpp"

namespace plait::routing {
namespace {

/// Other brokers compile as many filters at once.
constexpr std::size_t delta_slice = 128;
/// The versions that are set aside for the slices of one change.
constexpr std::uint64_t max_slices = 1 << 20;

}  // namespace

void OwnSummary::add(const RequestedBudget& requested) {
  if (!budgets_.add(requested)) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("this broker's subscribers already ask for {} different budgets; set a topic "
                    "policy instead",
                    max_budgets));
  }
}

std::optional<wire::SummaryT> OwnSummary::take_update() {
  // The first goes out even if it is empty, to replace the previous incarnation's summary.
  const bool first = version_ == 0;
  if (!first && version_ == announced_version_ && !summary_.changed() && !budgets_.changed() &&
      !watches_.changed() && !field_checks_.changed() && !shares_.changed())
    return std::nullopt;
  wire::SummaryT update{.broker = broker_, .incarnation = incarnation_, .base = announced_version_};

  const SummaryDelta delta = first ? summary_.take_delta() : summary_.take_delta(delta_slice);
  for (const Interest& interest : delta.removed) update.removed.push_back(to_wire(interest));
  for (const Interest& interest : delta.added) update.added.push_back(to_wire(interest));

  budgets_.take_changes(update);
  watches_.take_changes(update);
  field_checks_.take_changes(update);
  shares_.take_changes(update);
  const bool promised = version_ > announced_version_;
  if (!delta.complete && !promised) version_ += max_slices;
  if (delta.complete && promised) {
    announced_version_ = version_;
  } else if (first || !update.added.empty() || !update.removed.empty()) {
    version_ = std::max(version_, ++announced_version_);
  } else {
    return std::nullopt;
  }
  update.version = announced_version_;
  return update;
}

wire::SummaryT OwnSummary::snapshot() const {
  wire::SummaryT whole{
      .broker = broker_, .incarnation = incarnation_, .version = announced_version_};
  for (const auto& [interest, entries] : summary_.announced())
    whole.added.push_back(to_wire(interest));
  for (const RequestedBudget& requested : budgets()) whole.added.push_back(to_wire(requested));
  for (const Watch& watch : watches_.announced()) whole.added.push_back(to_wire(watch));
  for (const FieldCheck& check : field_checks_.announced()) whole.added.push_back(to_wire(check));
  shares_.list_announced(whole);
  return whole;
}

}  // namespace plait::routing

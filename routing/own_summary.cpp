#include "routing/own_summary.hpp"

#include <fmt/core.h>

#include "protocol/refusal.hpp"

namespace plait::routing {

void OwnSummary::add(const Wish& wish) {
  if (wishes_.size() >= max_wishes && !wishes_.contains(wish)) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("this broker's subscribers already ask for {} different budgets; set a topic "
                    "policy instead",
                    max_wishes));
  }
  ++wishes_[wish];
  wishes_touched_ = true;
}

void OwnSummary::remove(const Wish& wish) {
  const auto held = wishes_.find(wish);
  if (--held->second == 0) wishes_.erase(held);
  wishes_touched_ = true;
}

std::optional<wire::SummaryT> OwnSummary::take_update() {
  if (!summary_.changed() && !wishes_touched_ && !shares_.changed()) return std::nullopt;
  wire::SummaryT update{.broker = broker_, .incarnation = incarnation_, .base = version_};

  SummaryDelta delta = summary_.take_delta();
  for (const Interest& interest : delta.removed) {
    update.removed.push_back(to_wire(interest));
    announced_.erase(interest);
  }
  for (Interest& interest : delta.added) {
    update.added.push_back(to_wire(interest));
    announced_.insert(std::move(interest));
  }

  if (std::exchange(wishes_touched_, false)) {
    wishes_version_ += std::erase_if(announced_wishes_, [&](const Wish& wish) {
      if (wishes_.contains(wish)) return false;
      update.removed.push_back(to_wire(wish));
      return true;
    });
    for (const auto& [wish, count] : wishes_) {
      if (!announced_wishes_.insert(wish).second) continue;
      update.added.push_back(to_wire(wish));
      ++wishes_version_;
    }
  }

  shares_.take_changes(update);
  if (update.added.empty() && update.removed.empty()) return std::nullopt;
  update.version = ++version_;
  return update;
}

wire::SummaryT OwnSummary::snapshot() const {
  wire::SummaryT whole{.broker = broker_, .incarnation = incarnation_, .version = version_};
  for (const Interest& interest : announced_) whole.added.push_back(to_wire(interest));
  for (const Wish& wish : announced_wishes_) whole.added.push_back(to_wire(wish));
  shares_.list_announced(whole);
  return whole;
}

}  // namespace plait::routing

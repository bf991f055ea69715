#include "lab/sim/flow_judge.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace plait::lab::sim {

FlowJudge::Flow FlowJudge::add_flow() {
  flows_.emplace_back();
  return Flow{flows_.size() - 1};
}

FlowJudge::Reader FlowJudge::add_reader(Flow flow, std::string name,
                                        std::optional<Duration> in_time, bool group) {
  readers_.push_back({flow, std::move(name), in_time, group});
  return Reader{readers_.size() - 1};
}

std::size_t FlowJudge::published(Flow flow, Instant now) {
  std::vector<Instant>& times = flows_.at(static_cast<std::size_t>(flow));
  times.push_back(now);
  return times.size() - 1;
}

void FlowJudge::delivered(Reader reader, const std::string& topic, std::size_t number,
                          Instant now) {
  Account& account = at(reader);
  const Duration took = now - times_of(account).at(number);
  account.has.resize(std::max(account.has.size(), number + 1));
  if (account.has[number]) {
    account.violations.try_emplace("twice", fmt::format("got message {} twice", number));
    return;
  }
  account.has[number] = true;
  ++account.count;
  const auto [newest, first] = account.newest.try_emplace(topic, number);
  if (number < newest->second && !account.group)
    account.violations.try_emplace("order",
                                   fmt::format("got message {} after {}", number, newest->second));
  newest->second = std::max(newest->second, number);
  if (account.in_time && took > *account.in_time) {
    account.violations.try_emplace(
        "late",
        fmt::format("waited {:.1f} ms for message {}, and was promised {:.1f} ms",
                    protocol::to_millis(took), number, protocol::to_millis(*account.in_time)));
  }
}

void FlowJudge::gap(Reader reader, Instant now) {
  Account& account = at(reader);
  account.has_gap = true;
  if (now < account.stuck_at)
    account.violations.try_emplace("gap", "had a gap without being stuck");
}

void FlowJudge::stopped(Reader reader, Instant from, Instant until) {
  Account& account = at(reader);
  if (until - from >= stuck_after_)
    account.stuck_at = std::min(account.stuck_at, from + stuck_after_);
}

bool FlowJudge::settled() const {
  return std::ranges::all_of(readers_, [&](const Account& reader) {
    return reader.has_gap || reader.count == times_of(reader).size();
  });
}

std::vector<std::string> FlowJudge::audit() const {
  std::vector<std::string> violations;
  for (const Account& reader : readers_) {
    for (const auto& [kind, text] : reader.violations)
      violations.push_back(fmt::format("{} {}", reader.name, text));
    if (const std::size_t owed = times_of(reader).size(); reader.count < owed && !reader.has_gap)
      violations.push_back(
          fmt::format("{} has {} of {} messages, and no gap", reader.name, reader.count, owed));
  }
  return violations;
}

std::size_t FlowJudge::missing() const {
  std::size_t missing = 0;
  for (const Account& reader : readers_) missing += times_of(reader).size() - reader.count;
  return missing;
}

}  // namespace plait::lab::sim

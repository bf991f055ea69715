// What one subscriber has been told about budgets that no path can meet, so that it hears of each
// once, and once more when it can be met.
#pragma once

#include <algorithm>
#include <vector>

#include "protocol/ids.hpp"

namespace plait::broker {

class BudgetNews {
 public:
  /// Beyond it the oldest is forgotten, and may be told again.
  static constexpr std::size_t max_standing = 256;

  [[nodiscard]] bool all_met() const { return standing_.empty(); }

  /// Notes a delivery, and returns whether to tell of it. A change of budget can move a topic to
  /// another lane, so the topic that raised a notice also ends it.
  bool is_news(BrokerId origin, LaneId lane, std::string_view topic, bool met) {
    const Unmet here{origin, lane, protocol::stable_hash(topic)};
    const auto told = std::ranges::find_if(standing_, [&](const Unmet& each) {
      return each.origin == origin && (each.lane == lane || each.topic == here.topic);
    });
    const bool was_met = told == standing_.end();
    if (!was_met) standing_.erase(told);
    if (!met) standing_.push_back(here);
    if (standing_.size() > max_standing) standing_.erase(standing_.begin());
    return met != was_met;
  }

 private:
  struct Unmet {
    BrokerId origin;
    LaneId lane;
    std::uint64_t topic;
  };

  std::vector<Unmet> standing_;
};

}  // namespace plait::broker

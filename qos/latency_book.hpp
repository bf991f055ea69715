// How long messages took to reach this broker, and how many missed their budget, for each topic
// policy and origin. A message's age is carried from hop to hop, so no clocks have to agree.
#pragma once

#include <map>
#include <string>

#include "protocol/histogram.hpp"
#include "qos/arrival.hpp"

namespace plait::qos {

class LatencyBook {
 public:
  /// Past this many, new pairs share the page whose pattern and origin are both empty.
  static constexpr std::size_t max_pages = 10'000;

  struct Page {
    protocol::Histogram latency;
    /// Of the newest message; zero for none.
    Duration budget{};
    /// Arrived after their budget, or expired on the way.
    std::uint64_t missed = 0;

    void add(const Arrival& arrival, Instant now) {
      budget = arrival.terms.budget;
      latency.add(now - arrival.born, arrival.wanted.size());
      if (arrival.terms.budgeted() && now - arrival.born > budget) missed += arrival.wanted.size();
    }
  };
  /// The policy's pattern and the origin's name.
  using Key = std::pair<std::string, std::string>;

  /// The reference stays valid.
  Page& page(Key key) {
    return pages_.size() < max_pages || pages_.contains(key) ? pages_[std::move(key)] : pages_[{}];
  }
  [[nodiscard]] const std::map<Key, Page>& pages() const { return pages_; }

 private:
  std::map<Key, Page> pages_;
};

}  // namespace plait::qos

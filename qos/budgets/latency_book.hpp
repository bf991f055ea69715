// How long messages took to reach this broker, and how many missed their budget, for each topic
// policy and origin. A message's age is carried from hop to hop, so no clocks have to agree.
#pragma once

#include <map>
#include <string>

#include "protocol/base/histogram.hpp"
#include "qos/arrival.hpp"

namespace plait::qos {

class LatencyBook {
 public:
  /// Past this many, new pairs share the page whose pattern and origin are both empty.
  static constexpr std::size_t max_pages = 10'000;

  struct Tally {
    protocol::Histogram latency;
    /// Arrived after their budget, or expired on the way.
    std::uint64_t missed = 0;
  };

  class Page {
   public:
    /// For `count` of its messages.
    void add(const Arrival& arrival, std::size_t count, Instant now) {
      const Duration took = now - arrival.born;
      budget_ = arrival.terms.aim();
      seconds_ += protocol::to_seconds(took) * static_cast<double>(count);
      add_missed(arrival.terms.budgeted() && took > budget_ ? count : 0, now);
      ever_.latency.add(took, count);
      this_second_.latency.add(took, count);
    }
    void add_missed(std::uint64_t count, Instant now) {
      if (now >= second_ends_) {
        second_before_ = last_second(now);
        this_second_ = {};
        second_ends_ = std::chrono::floor<std::chrono::seconds>(now) + 1s;
      }
      ever_.missed += count;
      this_second_.missed += count;
    }

    /// The newest message's budget; zero for none.
    [[nodiscard]] Duration budget() const { return budget_; }
    /// The sum of all latencies.
    [[nodiscard]] double seconds() const { return seconds_; }
    [[nodiscard]] const Tally& ever() const { return ever_; }
    /// The tally of the last complete second.
    [[nodiscard]] Tally last_second(Instant now) const {
      if (now >= second_ends_ + 1s) return {};
      return now >= second_ends_ ? this_second_ : second_before_;
    }

   private:
    Duration budget_{};
    double seconds_ = 0;
    Tally ever_;
    Tally this_second_;
    Tally second_before_;
    Instant second_ends_;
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

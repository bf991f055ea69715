// Stretches of event time, such as those that an operator has forgotten. There are never many:
// beyond a limit the two oldest become one, so a time that was added is always covered.
#pragma once

#include <map>

#include "query_layer/operators/stamp.hpp"

namespace plait::query_layer {

class Spans {
 public:
  /// Both ends count.
  void add(EventTime from, EventTime to) {
    auto next = spans_.upper_bound(to);
    for (; next != spans_.begin() && std::prev(next)->second >= from;
         spans_.erase(std::prev(next))) {
      from = std::min(from, std::prev(next)->first);
      to = std::max(to, std::prev(next)->second);
    }
    spans_.emplace_hint(next, from, to);
    if (spans_.size() <= max_spans) return;
    spans_.begin()->second = spans_.extract(std::next(spans_.begin())).mapped();
  }

  /// Adds it together with all that lies between it and the span before it.
  void extend(EventTime from, EventTime to) {
    if (!spans_.empty() && spans_.rbegin()->first <= from) {
      spans_.rbegin()->second = std::max(spans_.rbegin()->second, to);
      return;
    }
    const auto next = spans_.upper_bound(from);
    add(next == spans_.begin() ? from : std::prev(next)->first, to);
  }

  [[nodiscard]] bool overlaps(EventTime from, EventTime to) const {
    const auto next = spans_.upper_bound(to);
    return next != spans_.begin() && std::prev(next)->second >= from;
  }
  [[nodiscard]] bool contains(EventTime time) const { return overlaps(time, time); }

  void save(CellWriter& out) const {
    out.count(spans_.size());
    for (const auto& [from, to] : spans_) {
      out.time(from);
      out.time(to);
    }
  }
  void restore(CellReader& in) {
    spans_.clear();
    for (std::uint64_t left = in.count(); left > 0; --left) {
      const EventTime from = in.time();
      add(from, in.time());
    }
  }

 private:
  static constexpr std::size_t max_spans = 16;

  /// Ends by their starts.
  std::map<EventTime, EventTime> spans_;
};

}  // namespace plait::query_layer

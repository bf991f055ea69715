// TUMBLE and HOP. Time is cut into panes (Li et al., 2005), as long as the greatest common divisor
// of slide and size. A row is added to one pane, however many windows overlap it, and a window is
// merged as it closes, and again when it is corrected.
#include <map>
#include <numeric>
#include <set>

#include "query_layer/operators/group.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {
namespace {

class FixedWindows final : public RowOperator {
 public:
  FixedWindows(const Aggregate& plan, const Setup& setup, Partition partition)
      : RowOperator(setup, partition, {plan.timing}),
        plan_(plan),
        pane_size_(std::gcd(plan.slide.count(), plan.size.count())),
        origin_(protocol::window_origin(plan.slide)) {
    if (setup.joined != dawn_of_time)
      forgotten_.add(dawn_of_time, least_time(setup.joined, plan.timing));
  }

  [[nodiscard]] Progress progress() const override {
    Progress progress = input();
    progress.watermark = closed_;
    // Rows say for themselves whether they are incomplete, but whole windows may be missing.
    if (progress.damaged_until != dawn_of_time) progress.damaged_until += plan_.size;
    return progress;
  }
  [[nodiscard]] bool waiting() const override { return next_end_ != EventTime::max(); }
  [[nodiscard]] std::size_t bytes() const override { return bytes_; }

 private:
  using Pane = ByKey<Group>;

  /// What a pane takes before its first few groups have filled it.
  static constexpr std::size_t pane_overhead = 32 * sizeof(Pane::value_type);

  void take_row(std::size_t /*side*/, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    close(stamp.floor, out);
    bool late = false;
    if (stamp.time < closed_ && first_end_after(stamp.time) <= closed_) {
      if (is_final(last_end_after(stamp.time), stamp))
        return reject_row(out, Reject::Cause::late, row);
      late = !reopen(stamp, out);
    }
    Pane& pane = pane_at(stamp.time);
    Group& group = group_in(pane, stamp.key);
    const bool hold = stamp.revisable && !over_allowance();
    bytes_ -= group.bytes();
    if (!stamp.retracts()) {
      group.add(row, hold);
    } else if (!group.retract(row)) {
      late = true;
    }
    if (stamp.retracts() && group.empty()) {
      bytes_ -= stamp.key.size();
      pane.erase(pane.find(stamp.key));
    } else {
      bytes_ += group.bytes();
    }
    if (late) reject_row(out, Reject::Cause::late, row);
  }

  /// Whether it is too late for the row to correct the window with that end.
  [[nodiscard]] bool is_final(EventTime end, const Stamp& stamp) const {
    return end <= closed_ && (end <= horizon_of(stamp) || forgotten_.contains(end));
  }

  /// Retracts the key's rows of the closed windows that the row is in. Returns false if it is too
  /// late for some.
  bool reopen(const Stamp& stamp, Table& out) {
    bool all = true;
    const EventTime last = std::min(closed_, last_end_after(stamp.time));
    for (EventTime end = first_end_after(stamp.time); end <= last; end += plan_.slide) {
      if (is_final(end, stamp)) {
        // Its panes are about to differ from what it gave.
        forgotten_.extend(end, end);
        all = false;
      } else if (reopened_.emplace(end, stamp.key).second) {
        emit_key(end, stamp.key, Change::retraction, out);
      }
    }
    return all;
  }

  void advance(Table& out) override {
    for (const auto& [end, key] : std::exchange(reopened_, {}))
      emit_key(end, key, Change::insertion, out);
    close(input().watermark, out);
  }

  bool forget_oldest(Micros age) override {
    if (panes_.empty() || last_end_after(panes_.begin()->first) > closed_ - age) return false;
    const auto oldest = panes_.extract(panes_.begin());
    bytes_ -= pane_overhead;
    for (const auto& [key, group] : oldest.mapped()) bytes_ -= key.size() + group.bytes();
    forgotten_.extend(first_end_after(oldest.key()), last_end_after(oldest.key()));
    return true;
  }

  Pane& pane_at(EventTime time) {
    if (!panes_.empty()) {
      auto& [start, newest] = *panes_.rbegin();
      if (time >= start && time < start + pane_size_) return newest;
    }
    const auto [place, fresh] = panes_.try_emplace(align(time, pane_size_));
    if (fresh) {
      bytes_ += pane_overhead;
      plan_next_end();
    }
    return place->second;
  }

  Group& group_in(Pane& pane, ByteView key) {
    if (const auto found = pane.find(key); found != pane.end()) return found->second;
    Group& group = pane.try_emplace(Bytes(key), plan_).first->second;
    bytes_ += key.size() + group.bytes();
    return group;
  }

  [[nodiscard]] EventTime align(EventTime time, Micros step) const {
    return round_down(time - origin_, step) + origin_;
  }
  /// The ends of the first and the last window that hold that time.
  [[nodiscard]] EventTime first_end_after(EventTime time) const {
    return align(time - plan_.size, plan_.slide) + plan_.slide + plan_.size;
  }
  [[nodiscard]] EventTime last_end_after(EventTime time) const {
    return align(time, plan_.slide) + plan_.size;
  }

  void plan_next_end() {
    const auto open = panes_.lower_bound(first_end_after(closed_) - plan_.size);
    next_end_ =
        open == panes_.end() ? EventTime::max() : first_end_after(std::max(open->first, closed_));
  }

  void close(EventTime watermark, Table& out) {
    const EventTime until = least_time(watermark, plan_.timing);
    for (; next_end_ <= until; plan_next_end()) {
      closed_ = next_end_;
      emit_all(window_until(closed_), out);
    }
    closed_ = std::max(closed_, until);
  }

  [[nodiscard]] Window window_until(EventTime end) const {
    return {end - plan_.size, end, missed(end - plan_.size, end - Micros(1))};
  }

  void emit_all(const Window& window, Table& out) {
    const auto first = panes_.lower_bound(window.start);
    const auto end = panes_.lower_bound(window.end);
    const bool single = std::next(first) == end;
    Pane merged;
    for (auto pane = first; !single && pane != end; ++pane) {
      for (auto& [key, group] : pane->second)
        merged.try_emplace(key, plan_).first->second.merge(group);
    }
    for (auto& [key, group] : single ? first->second : merged)
      group.emit(window, key, Change::insertion, out);
  }

  void emit_key(EventTime end, ByteView key, Change change, Table& out) {
    std::vector<Group*> groups;
    for (auto pane = panes_.lower_bound(end - plan_.size);
         pane != panes_.end() && pane->first < end; ++pane) {
      if (const auto found = pane->second.find(key); found != pane->second.end())
        groups.push_back(&found->second);
    }
    if (groups.empty()) return;
    if (groups.size() == 1) return groups.front()->emit(window_until(end), key, change, out);
    Group merged(plan_);
    for (Group* group : groups) merged.merge(*group);
    merged.emit(window_until(end), key, change, out);
  }

  void save_state(CellWriter& out) const override {
    out.time(closed_);
    out.count(origin_.count());
    forgotten_.save(out);
    out.count(panes_.size());
    for (const auto& [start, pane] : panes_) {
      out.time(start);
      out.count(pane.size());
      for (const auto& [key, group] : pane) {
        out.text(key);
        group.save(out);
      }
    }
  }

  void restore_state(CellReader& in) override {
    closed_ = in.time();
    if (in.format() == 1) {
      // Its panes count from 1970 whatever the slide, and cannot be cut anew.
      origin_ = {};
      forgotten_.add(dawn_of_time, closed_);
    } else {
      origin_ = Micros(in.count());
      forgotten_.restore(in);
    }
    for (std::uint64_t panes = in.count(); panes > 0; --panes) {
      Pane& pane = pane_at(in.time());
      for (std::uint64_t groups = in.count(); groups > 0; --groups) {
        Group& group = group_in(pane, in.text());
        bytes_ -= group.bytes();
        group.restore(in);
        bytes_ += group.bytes();
      }
    }
  }

  const Aggregate& plan_;
  Micros pane_size_;
  Micros origin_;
  /// By their starts.
  std::map<EventTime, Pane> panes_;
  /// Every window that ends here or before has been given out.
  EventTime closed_ = dawn_of_time;
  EventTime next_end_ = EventTime::max();
  /// The ends of windows that can no longer be corrected.
  Spans forgotten_;
  /// The ends and keys of the rows that this chunk corrects. Each is given again once, at its end.
  std::set<std::pair<EventTime, Bytes>> reopened_;
  std::size_t bytes_ = 0;
};

}  // namespace

OperatorPtr make_fixed_windows(const Aggregate& aggregate, const Setup& setup,
                               Partition partition) {
  return std::make_unique<FixedWindows>(aggregate, setup, partition);
}

}  // namespace plait::query_layer

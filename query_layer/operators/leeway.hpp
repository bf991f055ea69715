// How much disorder a scan bears. Results can be corrected for the correction time, and for longer
// while some broker's clock is behind the watermark. While the scan catches up, time is held still
// for as many rows as the allowance pays for, and after that nothing is too old.
#pragma once

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

class Leeway {
 public:
  explicit Leeway(Duration corrections) : corrections_(corrections) {}

  /// `reached` is the watermark of the sources, here and below.
  void handle_outlook(const Outlook& outlook, EventTime reached);
  /// A broker's clock showed this when it took messages that arrived at `now`.
  void note_clock(WallTime clock, Instant now);
  void note_row(std::size_t size) {
    if (held_at_ && (held_bytes_ += size + row_overhead) > outlook_.allowance) held_at_.reset();
  }

  [[nodiscard]] EventTime watermark(EventTime reached) const { return held_at_.value_or(reached); }
  [[nodiscard]] Micros reach(EventTime reached) const;
  /// The sources' progress as the steps after the scan see it.
  [[nodiscard]] Progress apply_to(Progress progress) const;

  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  /// More than an operator needs for a row besides its content.
  static constexpr std::size_t row_overhead = 1 * KiB;

  Duration corrections_;
  Outlook outlook_;
  std::optional<EventTime> held_at_;
  std::size_t held_bytes_ = 0;
  /// The slowest clock of the last correction time as it is now, and when it was last read.
  WallTime slowest_clock_ = WallTime::max();
  Instant slowest_read_;
  Instant now_;
};

}  // namespace plait::query_layer

// The work that one step of a turn may do before it yields. The core has no clock, so it counts the
// matcher's steps, of which about ten thousand take a millisecond.
#pragma once

#include <algorithm>
#include <vector>

#include "routing/match/batch_matcher.hpp"

namespace plait::qos {

/// What handing out some messages has taken, and the bytes that it leaves to be written.
struct Work {
  routing::Steps steps = 0;
  std::size_t output = 0;

  Work operator+(const Work& other) const { return {steps + other.steps, output + other.output}; }
};

class Slice {
 public:
  static constexpr routing::Steps length = 8000;
  /// What handling a batch takes, besides matching it.
  static constexpr routing::Steps per_batch = 16;
  /// What adding or removing an interest with so much text takes.
  static constexpr routing::Steps per_interest(std::size_t bytes) { return 64 + bytes; }

  void spend(routing::Steps steps) { spent_ += steps; }
  /// A write for each batch of a wide fan-out is a fifth slower than one for several. So the output
  /// of a few does not end the slice, though it counts as spent.
  void spend(const Work& work) {
    const routing::Steps writing = work.output / bytes_per_step;
    spent_ += work.steps + writing;
    if (writing >= length && wide_++ < max_wide) lent_ += writing;
  }
  [[nodiscard]] routing::Steps spent() const { return spent_; }
  [[nodiscard]] bool over() const { return spent_ - lent_ >= length; }

 private:
  static constexpr std::size_t bytes_per_step = 64;
  static constexpr std::size_t max_wide = 2;

  routing::Steps spent_ = 0;
  routing::Steps lent_ = 0;
  std::size_t wide_ = 0;
};

/// What one step's slices have overspent, as one batch for a thousand clients does. The sources
/// that caused it sit turns out until it is paid, so their queues form before the fan-out and not
/// after it. Light sources go on.
template <class Source>
class Overdraft {
 public:
  [[nodiscard]] bool any() const { return owed_ > 0; }
  [[nodiscard]] bool defers(const Source& source) const {
    return any() && std::ranges::find(heavy_, source) != heavy_.end();
  }
  /// The source has just taken that much.
  void note(const Source& source, routing::Steps steps) {
    if (steps >= Slice::length / 16 && heavy_.size() < max_heavy &&
        std::ranges::find(heavy_, source) == heavy_.end())
      heavy_.push_back(source);
  }
  void end_turn(const Slice& slice) {
    owed_ = std::clamp(owed_ + slice.spent(), Slice::length, max_owed) - Slice::length;
    if (!any()) heavy_.clear();
  }

 private:
  static constexpr std::size_t max_heavy = 256;
  static constexpr routing::Steps max_owed = 256 * Slice::length;

  routing::Steps owed_ = 0;
  std::vector<Source> heavy_;
};

}  // namespace plait::qos

// Some of a batch's messages, as ascending runs of their indexes. Runs rather than a bitmap,
// because a run is one copy and the usual selection, everything, is one run.
#pragma once

#include <span>
#include <vector>

#include <boost/container/small_vector.hpp>
#include <wire_generated.h>

namespace plait::protocol {

inline std::size_t end_of(wire::Run run) {
  return std::size_t{run.first()} + run.count();
}

inline wire::Run run_between(std::size_t first, std::size_t end) {
  return {static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(end - first)};
}

inline wire::Run run_of(std::size_t index) {
  return run_between(index, index + 1);
}

class Selection {
 public:
  Selection() = default;
  explicit Selection(wire::Run run) { add(run); }

  /// Throws WireError unless the runs ascend and stay within a batch.
  static Selection from_wire(std::span<const wire::Run> runs);
  [[nodiscard]] std::vector<wire::Run> to_wire() const { return {runs_.begin(), runs_.end()}; }

  /// `run` starts no earlier than the last run so far, which it may overlap.
  void add(wire::Run run);

  [[nodiscard]] Selection united(const Selection& other) const;
  /// Those with an index in [first, end).
  [[nodiscard]] Selection within(std::size_t first, std::size_t end) const;
  [[nodiscard]] Selection shared_with(const Selection& other) const;
  [[nodiscard]] Selection without(const Selection& other) const;
  [[nodiscard]] Selection without_first(std::size_t count) const;
  [[nodiscard]] bool contains(const Selection& other) const;

  template <class Visit>
  void for_each(Visit visit) const {
    for (const wire::Run run : runs_) {
      for (std::size_t index = run.first(); index < end_of(run); ++index) visit(index);
    }
  }

  /// The number of messages.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::span<const wire::Run> runs() const { return {runs_.data(), runs_.size()}; }
  /// The lowest index, and one past the highest, of a selection that is not empty.
  [[nodiscard]] std::size_t first() const { return runs_.front().first(); }
  [[nodiscard]] std::size_t end() const { return end_of(runs_.back()); }

 private:
  boost::container::small_vector<wire::Run, 2> runs_;
  std::size_t size_ = 0;
};

}  // namespace plait::protocol

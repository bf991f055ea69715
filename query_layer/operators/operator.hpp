// One partition of one step, with its state. It is used by one thread at a time, and its step
// outlives it.
#pragma once

#include "query_layer/operators/chunk.hpp"
#include "query_layer/operators/spill.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

struct TimeOptions {
  /// How far an event may be behind the newest of its source.
  Duration lateness = 1s;
  /// After this much silence a source holds no window open.
  Duration idle = 5s;
  /// How far behind the watermark a row still corrects results.
  Duration corrections = 1h;
  bool operator==(const TimeOptions&) const = default;
};

/// How the scans of a query with an end put their rows in order.
struct Sorting {
  /// By when they were published, and not by their event times.
  bool by_arrival = false;
  /// The most rows in one chunk.
  std::size_t step = 0;
  std::size_t memory_limit = 0;
  /// If it is empty, rows have to fit the memory.
  OpenSpill open_spill{};
};

/// The order and the step in which a plan needs the rows of an input with an end.
Sorting sorting_for(const Step& plan);

/// What an operator is made with, besides its step.
struct Setup {
  TimeOptions time{};
  /// Messages from before this were not read.
  EventTime started = dawn_of_time;
  /// Its input is shared, and gave out rows up to this watermark before the operator came.
  EventTime joined = dawn_of_time;
  /// Set if the input has an end.
  std::optional<Sorting> sorting{};
};

/// Returns `wait` if it can be one of the TimeOptions. Throws InputError.
Duration check_wait(Duration wait);

class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// Throws OutOfMemory, after which the operator is of no use.
  virtual void take(const Piece& piece, Table& out) = 0;

  /// The progress of its output, which is equal in all partitions after each piece.
  [[nodiscard]] virtual Progress progress() const = 0;
  /// The operator holds rows that the passing of time will release.
  [[nodiscard]] virtual bool waiting() const { return false; }
  [[nodiscard]] virtual std::size_t bytes() const { return 0; }
  /// After the End, an operator with more to give asks for it again under this sequence.
  [[nodiscard]] virtual std::optional<std::uint64_t> sequel() const { return std::nullopt; }

  virtual void save(CellWriter& out) const = 0;
  /// On a new operator. Throws WireError.
  virtual void restore(CellReader& in) = 0;
};

using OperatorPtr = std::unique_ptr<Operator>;

/// One for each partition of the step.
std::vector<OperatorPtr> make_operators(const Step& step, const Setup& setup);

/// Whether the step's operator has to be given whole chunks.
bool takes_whole_chunks(const Step& step);

}  // namespace plait::query_layer

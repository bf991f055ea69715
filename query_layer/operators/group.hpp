// The aggregates of one key over one stretch of time.
#pragma once

#include "query_layer/operators/accumulators.hpp"
#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

/// The bounds of a window, spelled once for all of its rows.
struct Window {
  Window(EventTime from, EventTime to, EventTime damaged_until)
      : start(from),
        end(to),
        start_text(protocol::format_time(from)),
        end_text(protocol::format_time(to)),
        incomplete(from <= damaged_until) {}

  EventTime start;
  EventTime end;
  std::string start_text;
  std::string end_text;
  bool incomplete;
};

class Group {
 public:
  explicit Group(const Aggregate& plan);

  void add(const TableRow& row);
  void merge(const Group& other);
  void emit(const Window& window, ByteView key, Table& out) const;

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  /// Calls `change` with each accumulator and its place, and keeps account of their memory.
  template <class Change>
  void update(const Change& change);

  const Aggregate* plan_;
  std::vector<Accumulator> accumulators_;
  std::size_t bytes_;
  bool incomplete_ = false;
};

}  // namespace plait::query_layer

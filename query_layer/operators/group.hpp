// The aggregates of one key over one stretch of time. Not every aggregate can take a value back, so
// a group keeps the rows that may be revised, and adds them up again after a retraction.
#pragma once

#include <map>

#include "query_layer/operators/accumulators.hpp"
#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

/// The bounds of a window, spelled once for all of its rows.
struct Window {
  Window(EventTime from, EventTime to, bool missed)
      : start(from),
        end(to),
        start_text(protocol::format_time(from)),
        end_text(protocol::format_time(to)),
        incomplete(missed) {}

  EventTime start;
  EventTime end;
  std::string start_text;
  std::string end_text;
  bool incomplete;
};

class Group {
 public:
  /// Rows by their times and cells, each with whether it is incomplete.
  using HeldRows = std::multimap<std::pair<EventTime, Bytes>, bool>;

  explicit Group(const Aggregate& plan);

  /// Only a row that is added with `hold` can be retracted.
  void add(const TableRow& row, bool hold);
  void add(HeldRows::node_type row);
  /// Returns false, and is incomplete from then on, if it does not hold such a row.
  bool retract(const TableRow& row);
  /// Takes over another group, with its rows.
  void absorb(Group other);
  /// Adds only another group's values, for a group that is about to be given out.
  void merge(Group& other);
  void emit(const Window& window, ByteView key, Change change, Table& out);

  /// It holds every one of its rows.
  [[nodiscard]] bool holds_all() const { return held_ && !held_->settled.used; }
  [[nodiscard]] bool empty() const { return holds_all() && held_->rows.empty(); }
  HeldRows take_rows() && { return std::move(held_->rows); }

  [[nodiscard]] std::size_t bytes() const;
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  struct Values {
    explicit Values(const Aggregate& plan);

    /// Calls `change` with each accumulator and its place, and keeps account of their memory.
    template <class Update>
    void update(const Update& change);
    template <class Columns>
    void add(const Aggregate& plan, const Columns& columns, EventTime time, bool marked);
    void merge(const Aggregate& plan, const Values& other);
    void save(CellWriter& out) const;
    void restore(CellReader& in);

    std::vector<Accumulator> accumulators;
    std::size_t bytes;
    bool incomplete = false;
    bool used = false;
  };
  struct Held {
    /// Of the rows that are not held.
    Values settled;
    HeldRows rows{};
    std::size_t bytes = 0;
    /// A row has been retracted since `values_` were added up.
    bool stale = false;
  };

  Held& held();
  void add_value(const HeldRows::value_type& row);
  void refresh();

  const Aggregate* plan_;
  Values values_;
  std::unique_ptr<Held> held_;
};

}  // namespace plait::query_layer

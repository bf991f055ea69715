// ORDER BY and LIMIT within each window. With a limit it keeps all rows of a closed window, since a
// correction to one may let any other in.
#pragma once

#include <map>

#include "query_layer/operators/spans.hpp"
#include "query_layer/operators/table.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

class Ranking {
 public:
  using Emit = std::function<void(TableRow&)>;

  /// Windows that ended by `joined` were given out before it came.
  Ranking(const Select& select, EventTime joined);

  /// Takes one window's rows, or one chunk's changes to them. With `keep` it can take more later.
  void take(std::span<TableRow> rows, bool keep, Table& out, const Emit& emit);

  /// Forgets the oldest window, if it ended by then.
  bool forget_oldest(EventTime by);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);
  /// For state that kept no windows.
  void forget_until(EventTime time) { forgotten_.add(dawn_of_time, time); }

 private:
  struct Entry {
    Bytes key;
    HeldRow row;
    bool shown = false;

    [[nodiscard]] std::size_t bytes() const { return key.size() + row.bytes(); }
  };
  using Entries = std::vector<Entry>;

  /// The places of the rows that are within the limit, best first.
  std::vector<std::size_t> rank(std::span<TableRow> rows, std::size_t room);
  [[nodiscard]] bool precedes(const Table& keys, std::size_t a, std::size_t b) const;
  /// Applies the changes, and returns the entries that were shown and are gone.
  Entries change(Entries& entries, std::span<TableRow> rows);
  void revise(Entries& entries, std::span<TableRow> changes, std::size_t room, const Emit& emit);

  const Select& select_;
  /// By their ends.
  std::map<EventTime, Entries> windows_;
  Spans forgotten_;
  std::size_t bytes_ = 0;
  protocol::Scratch scratch_;
};

}  // namespace plait::query_layer

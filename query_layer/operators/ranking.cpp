#include "query_layer/operators/ranking.hpp"

#include <unordered_map>
#include <unordered_set>

#include "query_layer/operators/rejects.hpp"

namespace plait::query_layer {
namespace {

bool is_retraction(const TableRow& row) {
  return row.stamp().retracts();
}

/// Makes a held row a row of the table again.
TableRow revive(const HeldRow& row, Stamp stamp, Table& table) {
  std::size_t column = 0;
  for (CellReader cells(row.cells); !cells.empty();) table.set(column++, cells.cell());
  stamp.id = row.id;
  stamp.incomplete = row.incomplete;
  stamp.revisable = true;
  table.finish_row(stamp);
  return {table, table.size() - 1};
}

}  // namespace

Ranking::Ranking(const Select& select, EventTime joined) : select_(select) {
  if (joined != dawn_of_time) forget_until(joined);
}

void Ranking::take(std::span<TableRow> rows, bool keep, Table& out, const Emit& emit) {
  const EventTime end = rows.front().stamp().time;
  const bool revises = std::ranges::any_of(rows, is_retraction);
  if (!select_.limit && (revises || select_.order.empty())) {
    std::ranges::for_each(rows, emit);
  } else if (select_.limit && forgotten_.contains(end)) {
    for (const TableRow& row : rows) {
      if (!is_retraction(row)) reject_row(out, Reject::Cause::late, row);
    }
    if (std::ranges::all_of(rows, is_retraction))
      reject_row(out, Reject::Cause::late, rows.front());
  } else if (select_.limit && (revises || windows_.contains(end))) {
    revise(windows_[end], rows, out.room(), emit);
  } else {
    const std::vector<std::size_t> best = rank(rows, out.room());
    for (const std::size_t index : best) emit(rows[index]);
    if (!select_.limit) return;
    if (!keep) return forgotten_.extend(end, end);
    Entries& entries = windows_[end];
    for (const TableRow& row : rows)
      bytes_ += entries.emplace_back(Entry{Bytes(row.stamp().key), HeldRow::of(row)}).bytes();
    for (const std::size_t index : best) entries[index].shown = true;
  }
}

Ranking::Entries Ranking::change(Entries& entries, std::span<TableRow> rows) {
  std::unordered_map<RowId, const TableRow*> last;
  for (const TableRow& row : rows) last[row.stamp().id] = &row;
  Entries gone;
  std::erase_if(entries, [&](const Entry& entry) {
    if (!last.contains(entry.row.id)) return false;
    bytes_ -= entry.bytes();
    if (entry.shown) gone.push_back(entry);
    return true;
  });
  for (const TableRow& row : rows) {
    if (last[row.stamp().id] == &row && !is_retraction(row))
      bytes_ += entries.emplace_back(Entry{Bytes(row.stamp().key), HeldRow::of(row)}).bytes();
  }
  // Ties go by key, as they do in a first answer.
  std::ranges::stable_sort(entries, {}, &Entry::key);
  return gone;
}

void Ranking::revise(Entries& entries, std::span<TableRow> changes, std::size_t room,
                     const Emit& emit) {
  const EventTime end = changes.front().stamp().time;
  Table table(changes.front().width(), room);
  Entries gone = change(entries, changes);
  std::vector<TableRow> rows;
  rows.reserve(entries.size());
  for (const Entry& entry : entries)
    rows.push_back(revive(entry.row, {.time = end, .key = entry.key}, table));
  const std::vector<std::size_t> best = rank(rows, room);
  std::unordered_set<RowId> stays;
  for (const std::size_t index : best) stays.insert(entries[index].row.id);
  for (Entry& entry : entries) {
    if (!stays.contains(entry.row.id) && std::exchange(entry.shown, false)) gone.push_back(entry);
  }
  // What leaves for good goes first, so that no reader ever has more rows than the limit.
  std::ranges::stable_partition(gone,
                                [&](const Entry& entry) { return !stays.contains(entry.row.id); });
  for (const Entry& entry : gone) {
    TableRow row =
        revive(entry.row, {.time = end, .key = entry.key, .change = Change::retraction}, table);
    emit(row);
  }
  for (const std::size_t index : best) {
    if (!std::exchange(entries[index].shown, true)) emit(rows[index]);
  }
}

std::vector<std::size_t> Ranking::rank(std::span<TableRow> rows, std::size_t room) {
  Table keys(select_.order.size(), room);
  std::vector<std::size_t> ranking;
  for (TableRow& row : rows) {
    for (std::size_t at = 0; at < keys.width(); ++at)
      keys.set(at, protocol::evaluate(select_.order[at].term, row, scratch_));
    scratch_.release(0);
    ranking.push_back(keys.size());
    keys.finish_row({});
  }
  const std::size_t count = std::min(rows.size(), select_.limit.value_or(rows.size()));
  std::ranges::partial_sort(ranking, ranking.begin() + static_cast<std::ptrdiff_t>(count),
                            [&](std::size_t a, std::size_t b) { return precedes(keys, a, b); });
  ranking.resize(count);
  return ranking;
}

bool Ranking::precedes(const Table& keys, std::size_t a, std::size_t b) const {
  for (std::size_t at = 0; at < keys.width(); ++at) {
    const Datum& x = keys.at(at, a);
    const Datum& y = keys.at(at, b);
    if (protocol::is_null(x) != protocol::is_null(y))
      return protocol::is_null(x) == select_.order[at].nulls_first;
    if (const auto order = order_of(x, y); order != 0)
      return (order < 0) != select_.order[at].descending;
  }
  return a < b;
}

bool Ranking::forget_oldest(EventTime by) {
  if (windows_.empty() || windows_.begin()->first > by) return false;
  const auto oldest = windows_.extract(windows_.begin());
  for (const Entry& entry : oldest.mapped()) bytes_ -= entry.bytes();
  forgotten_.extend(oldest.key(), oldest.key());
  return true;
}

void Ranking::save(CellWriter& out) const {
  forgotten_.save(out);
  out.count(windows_.size());
  for (const auto& [end, entries] : windows_) {
    out.time(end);
    out.count(entries.size());
    for (const Entry& entry : entries) {
      out.text(entry.key);
      entry.row.save(out);
      out.flag(entry.shown);
    }
  }
}

void Ranking::restore(CellReader& in) {
  forgotten_.restore(in);
  for (std::uint64_t windows = in.count(); windows > 0; --windows) {
    Entries& entries = windows_[in.time()];
    for (std::uint64_t left = in.count(); left > 0; --left)
      bytes_ +=
          entries.emplace_back(Entry{Bytes(in.text()), HeldRow::restore(in), in.flag()}).bytes();
  }
}

}  // namespace plait::query_layer

// Rows between two operators, stored by column. A table owns its text, and never changes once it
// has been handed on.
#pragma once

#include <memory_resource>

#include "protocol/expression/evaluator.hpp"
#include "query_layer/operators/stamp.hpp"

namespace plait::query_layer {

/// Counts of rows that were read, and of those that were left out.
struct Tally {
  std::uint64_t read = 0;
  std::uint64_t late = 0;
  /// Not a JSON object, or without a time.
  std::uint64_t unreadable = 0;
  std::uint64_t future = 0;
  /// Results above the limit for a payload.
  std::uint64_t oversized = 0;
  /// Messages in gaps. A gap of unknown size counts as one.
  std::uint64_t lost = 0;

  /// The rows that results lack, of which their subscribers are told by a gap.
  [[nodiscard]] std::uint64_t missed() const { return late + oversized + lost; }
  void add(const Tally& other);
  void subtract(const Tally& other);
  /// In the order above.
  [[nodiscard]] std::vector<std::uint64_t> counts() const;
  static Tally of(std::span<const std::uint64_t> counts);
};

/// A row that was left out.
struct Reject {
  enum class Cause : std::uint8_t { late, unreadable, future, oversized };

  Spot spot;
  /// As its query's rejects topic gets it.
  Bytes json;
  Cause cause;
  /// The id of the stage that left it out.
  std::uint64_t stage = 0;
};

/// What an operator throws when its rows pass the query's limit.
struct OutOfMemory : std::exception {};

class Table {
 public:
  Table(std::size_t width, std::size_t limit) : columns_(width), limit_(limit) {}

  void reserve(std::size_t rows);
  /// A row is one `set` for each column, and then `finish_row`. Both copy text.
  void set(std::size_t column, const Datum& datum) {
    // A datum has usually just been written in parts, and copying it whole would stall the CPU.
    if (const auto* whole = std::get_if<protocol::Integer>(&datum);
        whole != nullptr && *whole >> 64 == 0) {
      columns_[column].emplace_back(std::in_place_type<protocol::Integer>,
                                    static_cast<std::uint64_t>(*whole));
      return;
    }
    Datum& cell = columns_[column].emplace_back(datum);
    if (auto* text = std::get_if<ByteView>(&cell)) *text = keep(*text);
    if (auto* opaque = std::get_if<protocol::Opaque>(&cell)) opaque->json = keep(opaque->json);
  }
  void finish_row(const Stamp& stamp);
  void add_reject(Reject reject);

  [[nodiscard]] std::size_t size() const { return stamps_.size(); }
  [[nodiscard]] std::size_t width() const { return columns_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t room() const { return limit_ - bytes_; }
  [[nodiscard]] const Datum& at(std::size_t column, std::size_t row) const {
    return columns_[column][row];
  }
  [[nodiscard]] const Stamp& stamp(std::size_t row) const { return stamps_[row]; }
  /// Two parts of every stamp, packed, because each partition looks at them for all rows.
  [[nodiscard]] std::span<const EventTime> floors() const { return floors_; }
  [[nodiscard]] std::span<const std::uint8_t> partitions() const { return partitions_; }
  Tally& tally() { return tally_; }
  std::vector<Reject>& rejects() { return rejects_; }
  /// Some row is a retraction.
  [[nodiscard]] bool revises() const { return revises_; }

 private:
  ByteView keep(ByteView text);
  const Details* keep(const Details& details);

  std::vector<std::vector<Datum>> columns_;
  std::vector<Stamp> stamps_;
  std::vector<EventTime> floors_;
  std::vector<std::uint8_t> partitions_;
  std::pmr::monotonic_buffer_resource text_;
  std::size_t bytes_ = 0;
  std::size_t limit_;
  Tally tally_;
  std::vector<Reject> rejects_;
  bool revises_ = false;
};

class TableRow final : public protocol::Row {
 public:
  TableRow(const Table& table, std::size_t index) : table_(&table), index_(index) {}

  Datum column(std::uint32_t index) override { return (*this)[index]; }
  const Datum& operator[](std::size_t column) const { return table_->at(column, index_); }
  [[nodiscard]] std::size_t width() const { return table_->width(); }
  [[nodiscard]] const Stamp& stamp() const { return table_->stamp(index_); }

 private:
  const Table* table_;
  std::size_t index_;
};

/// A row that outlives its table.
struct HeldRow {
  Bytes cells;
  RowId id{};
  WallTime moment{};
  bool incomplete = false;
  bool revisable = false;

  static HeldRow of(const TableRow& row);
  static HeldRow restore(CellReader& in);
  void save(CellWriter& out) const;
  /// Replaces `columns`, whose text then points into this row.
  void unpack(std::vector<Datum>& columns) const;
  [[nodiscard]] std::size_t bytes() const { return sizeof *this + cells.size() + entry_overhead; }
};

/// The held row that a retraction takes back, or `end`: the one with its values and its id, or else
/// the newest with its values, since a message does not tell the id.
template <class Iterator, class RowOf>
Iterator find_retracted(Iterator first, Iterator end, const TableRow& retraction,
                        const RowOf& row_of) {
  const HeldRow wanted = HeldRow::of(retraction);
  Iterator found = end;
  for (Iterator at = end; at != first;) {
    const HeldRow& row = row_of(*--at);
    if (row.cells != wanted.cells) continue;
    if (row.id == wanted.id) return at;
    if (found == end) found = at;
  }
  return found;
}

}  // namespace plait::query_layer

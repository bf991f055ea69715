#include "query_layer/operators/table.hpp"

#include "protocol/base/ids.hpp"

namespace plait::query_layer {
namespace {

constexpr std::array tally_counts{&Tally::read,   &Tally::late,      &Tally::unreadable,
                                  &Tally::future, &Tally::oversized, &Tally::lost};

}  // namespace

void Tally::add(const Tally& other) {
  for (const auto count : tally_counts) this->*count += other.*count;
}

void Tally::subtract(const Tally& other) {
  for (const auto count : tally_counts) this->*count -= other.*count;
}

std::vector<std::uint64_t> Tally::counts() const {
  std::vector<std::uint64_t> counts(tally_counts.size());
  std::ranges::transform(tally_counts, counts.begin(), [&](auto count) { return this->*count; });
  return counts;
}

Tally Tally::of(std::span<const std::uint64_t> counts) {
  Tally tally;
  for (std::size_t at = 0; at < std::min(counts.size(), tally_counts.size()); ++at)
    tally.*tally_counts.at(at) = counts[at];
  return tally;
}

void Table::reserve(std::size_t rows) {
  for (std::vector<Datum>& column : columns_) column.reserve(rows);
  stamps_.reserve(rows);
  floors_.reserve(rows);
  partitions_.reserve(rows);
}

void Table::finish_row(const Stamp& stamp) {
  Stamp& kept = stamps_.emplace_back(stamp);
  kept.key = keep(stamp.key);
  if (stamp.details != nullptr) kept.details = keep(*stamp.details);
  revises_ = revises_ || stamp.retracts();
  floors_.push_back(stamp.floor);
  partitions_.push_back(stamp.partition);
  bytes_ += sizeof stamp + (width() * sizeof(Datum));
  if (bytes_ > limit_) throw OutOfMemory();
}

void Table::add_reject(Reject reject) {
  bytes_ += sizeof reject + reject.json.size();
  if (bytes_ > limit_) throw OutOfMemory();
  rejects_.push_back(std::move(reject));
}

const Details* Table::keep(const Details& details) {
  bytes_ += sizeof details;
  auto* copy = std::pmr::polymorphic_allocator<>(&text_).new_object<Details>(details);
  for (ByteView* text : {&copy->topic, &copy->payload, &copy->replaces}) *text = keep(*text);
  return copy;
}

ByteView Table::keep(ByteView text) {
  if (text.empty()) return {};
  bytes_ += text.size();
  if (bytes_ > limit_) throw OutOfMemory();
  auto* copy = static_cast<char*>(text_.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

HeldRow HeldRow::of(const TableRow& row) {
  const Stamp& stamp = row.stamp();
  HeldRow held{{}, stamp.id, stamp.moment, stamp.incomplete, stamp.revisable};
  for (std::size_t column = 0; column < row.width(); ++column) append_cell(held.cells, row[column]);
  return held;
}

HeldRow HeldRow::restore(CellReader& in) {
  const ByteView cells = in.text();
  if (in.format() == 1)
    return {Bytes(cells), RowId{protocol::stable_hash(cells)}, {}, in.count() != 0};
  return {Bytes(cells), RowId{in.count()}, in.moment(), in.flag(), in.flag()};
}

void HeldRow::save(CellWriter& out) const {
  out.text(cells);
  out.count(static_cast<std::uint64_t>(id));
  out.moment(moment);
  out.flag(incomplete);
  out.flag(revisable);
}

void HeldRow::unpack(std::vector<Datum>& columns) const {
  columns.clear();
  for (CellReader in(cells); !in.empty();) columns.push_back(in.cell());
}

}  // namespace plait::query_layer

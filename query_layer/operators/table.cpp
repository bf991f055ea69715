#include "query_layer/operators/table.hpp"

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
  stamps_.emplace_back(stamp).key = keep(stamp.key);
  floors_.push_back(stamp.floor);
  partitions_.push_back(stamp.partition);
  bytes_ += sizeof stamp + (width() * sizeof(Datum));
  if (bytes_ > limit_) throw OutOfMemory();
}

ByteView Table::keep(ByteView text) {
  if (text.empty()) return {};
  bytes_ += text.size();
  if (bytes_ > limit_) throw OutOfMemory();
  auto* copy = static_cast<char*>(text_.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

HeldRow HeldRow::of(const TableRow& row) {
  HeldRow held{{}, row.stamp().incomplete};
  for (std::size_t column = 0; column < row.width(); ++column) append_cell(held.cells, row[column]);
  return held;
}

HeldRow HeldRow::restore(CellReader& in) {
  return {Bytes(in.text()), in.count() != 0};
}

void HeldRow::save(CellWriter& out) const {
  out.text(cells);
  out.count(incomplete ? 1 : 0);
}

void HeldRow::unpack(std::vector<Datum>& columns) const {
  columns.clear();
  for (CellReader in(cells); !in.empty();) columns.push_back(in.cell());
}

}  // namespace plait::query_layer

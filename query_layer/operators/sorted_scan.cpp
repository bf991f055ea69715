// The scan of an input with an end. It keeps every row until the end, and then gives them in order
// with a perfect watermark. So no row is late, and the steps after it need no more memory than they
// would for ordered input.
#include "query_layer/operators/kinds.hpp"
#include "query_layer/operators/sorter.hpp"

namespace plait::query_layer {
namespace {

/// The key of retained rows and deletions, which hold for rows of any time.
constexpr std::int64_t first_of_all = -(std::int64_t{1} << 62);

/// The rows that a sorted scan gives at a time.
constexpr std::size_t sorted_step = 2048;

class SortedScan final : public Operator {
 public:
  SortedScan(OperatorPtr scan, const Sorting& sorting)
      : scan_(std::move(scan)),
        by_arrival_(sorting.by_arrival),
        step_(sorting.step),
        sorter_(sorting.memory_limit, sorting.open_spill) {}

  void take(const Piece& piece, Table& out) override {
    if (sorted_) return give(out);
    Table rows(out.width(), out.room());
    rows.reserve(piece.end - piece.begin);
    scan_->take(piece, rows);
    out.tally().add(rows.tally());
    for (Reject& reject : rows.rejects()) out.add_reject(std::move(reject));
    for (std::size_t index = 0; index < rows.size(); ++index) keep({rows, index});
    sorted_ = scan_->progress().ended;
    if (sorted_) sorter_.finish();
  }

  [[nodiscard]] Progress progress() const override {
    Progress progress = scan_->progress();
    progress.ended = sorted_ && sorter_.empty();
    progress.watermark = sorted_ ? sorter_.least_time() : dawn_of_time;
    if (by_arrival_ && !progress.ended)
      progress.arrived_until = WallTime(Duration(sorted_ ? sorter_.key().first : first_of_all));
    return progress;
  }
  [[nodiscard]] std::size_t bytes() const override { return sorter_.bytes(); }
  /// A join takes its inputs by their sequences, and so merges them by their keys.
  [[nodiscard]] std::optional<std::uint64_t> sequel() const override {
    if (sorter_.empty()) return std::nullopt;
    return static_cast<std::uint64_t>(sorter_.key().first) + (std::uint64_t{1} << 63U);
  }

  void save(CellWriter& /*out*/) const override {
    throw std::logic_error("a query that ends has no checkpoint");
  }
  void restore(CellReader& /*in*/) override {
    throw protocol::WireError("a query that ends has no checkpoint");
  }

 private:
  void keep(const TableRow& row) {
    const Stamp& stamp = row.stamp();
    record_.clear();
    CellWriter out(record_);
    out.time(stamp.time);

    out.count(static_cast<std::uint64_t>(stamp.id));
    const bool deletes = stamp.change == Change::deletion;
    for (const bool flag :
         {deletes, stamp.retracts(), stamp.incomplete, stamp.revisable, stamp.details != nullptr})
      out.flag(flag);
    if (stamp.details != nullptr) {
      out.count(stamp.details->retained_on);
      out.count(stamp.details->lifetime.count());
      out.flag(stamp.details->stored);
      out.flag(stamp.details->past_unknown);
    }
    // Column 0 is the time again.
    for (std::size_t column = 1; column < row.width(); ++column) out.cell(row[column]);

    const std::int64_t moment = stamp.moment.time_since_epoch().count();
    const std::int64_t place = by_arrival_ ? moment : stamp.time.time_since_epoch().count();
    const bool first = deletes || (stamp.details != nullptr && stamp.details->stored);
    sorter_.add({first ? first_of_all : place, moment}, deletes ? end_of_time : stamp.time,
                record_);
  }

  void give(Table& out) {
    out.reserve(step_);
    // A revision's two rows have one key, and stay in one chunk.
    for (bool paired = false;
         !sorter_.empty() &&
         (paired || (out.size() < step_ && out.bytes() < std::min(full_chunk, out.room())));
         sorter_.pop()) {
      CellReader in(sorter_.record());
      Stamp stamp{.time = in.time(),
                  .moment = WallTime(Duration(sorter_.key().second)),
                  .id = RowId{in.count()}};
      if (in.flag()) {
        stamp.change = Change::deletion;
        stamp.partition = every_partition;
      }
      paired = in.flag();
      if (paired) stamp.change = Change::retraction;
      stamp.incomplete = in.flag();
      stamp.revisable = in.flag();
      Details details;
      if (in.flag()) {
        details = {.retained_on = in.count(),
                   .lifetime = Duration(in.count()),
                   .stored = in.flag(),
                   .past_unknown = in.flag()};
        stamp.details = &details;
      }
      out.set(0, protocol::Integer(stamp.time.time_since_epoch().count()));
      for (std::size_t column = 1; column < out.width(); ++column) out.set(column, in.cell());
      out.finish_row(stamp);
    }
  }

  static constexpr std::size_t full_chunk = 256 * KiB;

  OperatorPtr scan_;
  bool by_arrival_;
  std::size_t step_;
  Sorter sorter_;
  bool sorted_ = false;
  Bytes record_;
};

}  // namespace

Sorting sorting_for(const Step& plan) {
  const auto is_timed = [](const Step& step) {
    const auto* scan = std::get_if<Scan>(&step.work);
    return scan != nullptr && scan->clock;
  };
  const auto lags_by_arrival = [](const Step& step) {
    const auto* lag = std::get_if<Lag>(&step.work);
    return lag != nullptr && !lag->timing;
  };
  // What steps with time give has no place among the messages, except by when it comes.
  const bool row_by_row = has_step(plan, [&](const Step& step) {
    return joins_by_arrival(step) && has_step(step, [&](const Step& before) {
             return !before.inputs.empty() && !std::holds_alternative<Select>(before.work) &&
                    !joins_by_arrival(before) && !lags_by_arrival(before);
           });
  });
  return {has_step(plan, joins_by_arrival) ||
              (has_step(plan, lags_by_arrival) && has_step(plan, is_timed)),
          row_by_row ? 1 : sorted_step};
}

OperatorPtr make_sorted(OperatorPtr scan, const Sorting& sorting) {
  return std::make_unique<SortedScan>(std::move(scan), sorting);
}

}  // namespace plait::query_layer

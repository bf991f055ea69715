// LAG. Rows wait for the watermark if they have a time, and each key remembers its last few values.
#include <ranges>

#include <boost/circular_buffer.hpp>

#include "query_layer/operators/kinds.hpp"
#include "query_layer/operators/row_operator.hpp"
#include "query_layer/operators/timeline.hpp"

namespace plait::query_layer {
namespace {

class LagOperator final : public RowOperator {
 public:
  LagOperator(const Lag& plan, std::optional<std::uint8_t> partition)
      : RowOperator(partition),
        plan_(plan),
        depth_(std::ranges::max(plan.calls, {}, &Lag::Call::distance).distance) {}

  [[nodiscard]] Progress progress() const override {
    Progress progress = input();
    progress.watermark = least_time(progress.watermark, plan_.timing.value_or(Timing{}));
    return progress;
  }
  [[nodiscard]] bool waiting() const override { return pending_.size() > 0; }
  [[nodiscard]] std::size_t bytes() const override { return pending_.bytes() + bytes_; }

 private:
  /// Each row's time and the arguments of all calls, the newest first.
  using History = boost::circular_buffer_space_optimized<Bytes>;

  void take_row(std::size_t /*side*/, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    if (!plan_.timing) {
      emit(stamp, HeldRow::of(row), out);
    } else if (stamp.time < least_time(std::max(stamp.floor, input().watermark), *plan_.timing)) {
      ++out.tally().late;
    } else {
      pending_.add(row);
    }
  }

  void advance(Table& out) override {
    pending_.release_before(progress().watermark, [&](EventTime time,
                                                      const Timeline::Entry& entry) {
      emit({.time = time, .key = entry.key, .incomplete = entry.row.incomplete}, entry.row, out);
    });
  }

  void emit(Stamp stamp, const HeldRow& row, Table& out) {
    row.unpack(columns_);
    History& history = history_of(stamp.key);
    if (const EventTime damaged = input().damaged_until; plan_.timing && damaged != dawn_of_time)
      stamp.incomplete =
          stamp.incomplete || !history.full() || CellReader(history.back()).time() <= damaged;
    Bytes arguments;
    CellWriter(arguments).time(stamp.time);
    for (std::size_t at = 0; at < plan_.calls.size(); ++at) {
      const Lag::Call& call = plan_.calls[at];
      Datum earlier = columns_[call.fallback];
      if (call.distance <= history.size()) {
        CellReader cells(history[call.distance - 1]);
        cells.time();
        for (std::size_t skipped = 0; skipped <= at; ++skipped) earlier = cells.cell();
      }
      out.set(at, earlier);
      append_cell(arguments, columns_[call.argument]);
    }
    for (std::size_t at = 0; at < columns_.size(); ++at)
      out.set(plan_.calls.size() + at, columns_[at]);
    out.finish_row(stamp);
    remember(history, std::move(arguments));
  }

  History& history_of(ByteView key) {
    if (const auto found = histories_.find(key); found != histories_.end()) return found->second;
    bytes_ += key.size() + entry_overhead;
    return histories_.try_emplace(Bytes(key), depth_).first->second;
  }

  void remember(History& history, Bytes arguments) {
    if (history.full()) bytes_ -= sizeof(Bytes) + history.back().size();
    bytes_ += sizeof(Bytes) + arguments.size();
    history.push_front(std::move(arguments));
  }

  void save_state(CellWriter& out) const override {
    pending_.save(out);
    out.count(histories_.size());
    for (const auto& [key, history] : histories_) {
      out.text(key);
      out.count(history.size());
      for (const Bytes& arguments : history | std::views::reverse) out.text(arguments);
    }
  }

  void restore_state(CellReader& in) override {
    pending_.restore(in);
    for (std::uint64_t keys = in.count(); keys > 0; --keys) {
      History& history = history_of(in.text());
      for (std::uint64_t rows = in.count(); rows > 0; --rows) remember(history, Bytes(in.text()));
    }
  }

  const Lag& plan_;
  std::size_t depth_;
  Timeline pending_;
  ByKey<History> histories_;
  std::size_t bytes_ = 0;
  std::vector<Datum> columns_;
};

}  // namespace

OperatorPtr make_lag(const Lag& lag, std::optional<std::uint8_t> partition) {
  return std::make_unique<LagOperator>(lag, partition);
}

}  // namespace plait::query_layer

// Filters and computes rows. After a keyed step it also merges the partitions, by time and then by
// key, so that the order of results does not show how the work was spread.
#include "query_layer/operators/kinds.hpp"
#include "query_layer/operators/result_writer.hpp"
#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {
namespace {

class SelectOperator final : public RowOperator {
 public:
  explicit SelectOperator(const Step& step)
      : RowOperator(std::nullopt),
        select_(std::get<Select>(step.work)),
        gathers_(takes_whole_chunks(step)),
        writer_(select_.output) {}

  [[nodiscard]] Progress progress() const override { return input(); }

 private:
  void take_row(std::size_t /*side*/, TableRow& row, Table& out) override {
    if (select_.condition) {
      const bool wanted = protocol::as_truth(value_of(*select_.condition, row)) == true;
      scratch_.release(0);
      if (!wanted) return;
    }
    if (gathers_) {
      gathered_.push_back(row);
    } else {
      emit(row, out);
    }
  }

  void advance(Table& out) override {
    std::vector<TableRow> rows = std::exchange(gathered_, {});
    std::ranges::stable_sort(
        rows, {}, [](const TableRow& row) { return std::pair(row.stamp().time, row.stamp().key); });
    for (auto first = rows.begin(); first != rows.end();) {
      const auto end = std::find_if(first, rows.end(), [&](const TableRow& row) {
        return row.stamp().time != first->stamp().time;
      });
      emit_window({first, end}, out);
      first = end;
    }
  }

  void emit_window(std::span<TableRow> rows, Table& out) {
    const std::size_t count = std::min(rows.size(), select_.limit.value_or(rows.size()));
    if (select_.order.empty()) {
      for (TableRow& row : rows.first(count)) emit(row, out);
      return;
    }
    Table keys(select_.order.size(), out.room());
    std::vector<std::size_t> ranking;
    for (TableRow& row : rows) {
      for (std::size_t at = 0; at < keys.width(); ++at)
        keys.set(at, value_of(select_.order[at].term, row));
      scratch_.release(0);
      ranking.push_back(keys.size());
      keys.finish_row({});
    }
    const auto cut = ranking.begin() + static_cast<std::ptrdiff_t>(count);
    std::ranges::partial_sort(ranking, cut,
                              [&](std::size_t a, std::size_t b) { return precedes(keys, a, b); });
    std::for_each(ranking.begin(), cut, [&](std::size_t index) { emit(rows[index], out); });
  }

  [[nodiscard]] bool precedes(const Table& keys, std::size_t a, std::size_t b) const {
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

  void emit(TableRow& row, Table& out) {
    Stamp stamp{.time = row.stamp().time,
                .floor = row.stamp().floor,
                .spot = row.stamp().spot,
                .incomplete = row.stamp().incomplete};
    if (select_.output.empty()) {
      for (std::size_t at = 0; at < select_.columns.size(); ++at) {
        if (const Term& term = select_.columns[at]; term.form == protocol::Form::field) {
          out.set(at, row[term.column]);
        } else {
          out.set(at, value_of(term, row));
        }
      }
      if (select_.time)
        stamp.time = EventTime(Micros(std::get<protocol::Integer>(row[*select_.time])));
      set_key(row, stamp);
      out.finish_row(stamp);
    } else {
      values_.clear();
      for (const Term& term : select_.columns) values_.push_back(value_of(term, row));
      if (const std::string_view json = writer_.write(values_, stamp.incomplete); json.empty()) {
        ++out.tally().oversized;
      } else {
        out.set(0, json);
        out.finish_row(stamp);
      }
    }
    scratch_.release(0);
  }

  void set_key(TableRow& row, Stamp& stamp) {
    if (select_.keys.empty()) return;
    key_.clear();
    values_.clear();
    for (const Term& term : select_.keys) {
      const Datum value = values_.emplace_back(value_of(term, row));
      append_key(key_, select_.keys_join ? join_key(value) : value);
      stamp.keyless = stamp.keyless || (select_.keys_join && protocol::is_null(value));
    }
    stamp.key = key_;
    stamp.partition = protocol::partition_of(values_);
  }

  /// Values that `=` may find equal give one key; the join's condition has the last word.
  static Datum join_key(const Datum& value) {
    if (const Datum number = protocol::as_number(value); !protocol::is_null(number)) return number;
    const std::optional<bool> truth = protocol::as_truth(value);
    return truth ? Datum(*truth) : value;
  }

  Datum value_of(const Term& term, TableRow& row) {
    return term.form == protocol::Form::field ? row[term.column]
                                              : protocol::evaluate(term, row, scratch_);
  }

  const Select& select_;
  bool gathers_;
  ResultWriter writer_;
  std::vector<TableRow> gathered_;
  protocol::Scratch scratch_;
  std::vector<Datum> values_;
  Bytes key_;
};

}  // namespace

OperatorPtr make_select(const Step& step) {
  return std::make_unique<SelectOperator>(step);
}

}  // namespace plait::query_layer

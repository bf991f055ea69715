// Filters and computes rows. After a keyed step it also merges the partitions, by time and then by
// key, so that the order of results does not show how the work was spread.
#include "query_layer/operators/ranking.hpp"
#include "query_layer/operators/result_writer.hpp"
#include "query_layer/operators/revisions.hpp"
#include "query_layer/operators/row_operator.hpp"
#include "query_layer/sql/parts.hpp"

namespace plait::query_layer {
namespace {

class SelectOperator final : public RowOperator {
 public:
  SelectOperator(const Step& step, const Setup& setup)
      : RowOperator(setup, std::nullopt),
        select_(std::get<Select>(step.work)),
        gathers_(takes_whole_chunks(step)),
        writer_(select_.output),
        ranking_(select_, setup.joined),
        revisions_(!is_stateless(step)) {}

  void take(const Piece& piece, Table& out) override {
    if (piece.begin == 0) revisions_.begin(std::get<Rows>(piece.chunk->content), input());
    RowOperator::take(piece, out);
  }
  [[nodiscard]] Progress progress() const override { return input(); }
  [[nodiscard]] std::size_t bytes() const override { return ranking_.bytes() + revisions_.bytes(); }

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

  void take_deletion(std::size_t /*side*/, TableRow& row, Table& out) override {
    if (!select_.output.empty()) return;
    for (std::size_t at = 0; at < out.width(); ++at) out.set(at, {});
    out.finish_row(row.stamp());
  }

  void advance(Table& out) override {
    std::vector<TableRow> rows = std::exchange(gathered_, {});
    std::ranges::stable_sort(
        rows, {}, [](const TableRow& row) { return std::pair(row.stamp().time, row.stamp().key); });
    for (auto first = rows.begin(); first != rows.end();) {
      const auto end = std::find_if(first, rows.end(), [&](const TableRow& row) {
        return row.stamp().time != first->stamp().time;
      });
      ranking_.take({first, end}, input().reach > Micros(0), out,
                    [&](TableRow& row) { emit(row, out); });
      first = end;
    }
    revisions_.finish(input(), out);
  }

  bool forget_oldest(Micros age) override {
    const bool early = over_allowance();
    // The numbers of revisions are worth more than old windows, while they take the lesser part.
    if (early && revisions_.bytes() > ranking_.bytes()) return revisions_.forget_oldest(age, true);
    return ranking_.forget_oldest(input().watermark - age) || revisions_.forget_oldest(age, early);
  }

  void save_state(CellWriter& out) const override {
    ranking_.save(out);
    revisions_.save(out);
  }

  void restore_state(CellReader& in) override {
    if (in.format() == 1) return ranking_.forget_until(input().watermark);
    ranking_.restore(in);
    revisions_.restore(in);
  }

  void emit(TableRow& row, Table& out) {
    if (select_.output.empty()) {
      for (std::size_t at = 0; at < select_.columns.size(); ++at) {
        if (const Term& term = select_.columns[at]; term.form == protocol::Form::field) {
          out.set(at, row[term.column]);
        } else {
          out.set(at, value_of(term, row));
        }
      }
      Stamp stamp = row.stamp();
      if (select_.time)
        stamp.time = EventTime(Micros(std::get<protocol::Integer>(row[*select_.time])));
      stamp.key = {};
      stamp.partition = 0;
      stamp.keyless = false;

      set_key(row, stamp);
      out.finish_row(stamp);
    } else {
      values_.clear();
      for (const Term& term : select_.columns) values_.push_back(value_of(term, row));
      revisions_.add(row, writer_.write(values_), out);
    }
    scratch_.release(0);
  }

  void set_key(TableRow& row, Stamp& stamp) {
    if (select_.keys.empty()) return;
    key_.clear();
    values_.clear();
    for (const Term& term : select_.keys) {
      Datum& value = values_.emplace_back(value_of(term, row));
      if (select_.keys_join) value = protocol::join_key(value, scratch_);
      append_key(key_, value);
      stamp.keyless = stamp.keyless || (select_.keys_join && protocol::is_null(value));
    }
    stamp.key = key_;
    stamp.partition = protocol::partition_of(values_);
  }

  Datum value_of(const Term& term, TableRow& row) {
    return term.form == protocol::Form::field ? row[term.column]
                                              : protocol::evaluate(term, row, scratch_);
  }

  const Select& select_;
  bool gathers_;
  ResultWriter writer_;
  Ranking ranking_;
  Revisions revisions_;
  std::vector<TableRow> gathered_;
  protocol::Scratch scratch_;
  std::vector<Datum> values_;
  Bytes key_;
};

}  // namespace

OperatorPtr make_select(const Step& step, const Setup& setup) {
  return std::make_unique<SelectOperator>(step, setup);
}

}  // namespace plait::query_layer

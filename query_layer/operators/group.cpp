#include "query_layer/operators/group.hpp"

#include "protocol/base/ids.hpp"

namespace plait::query_layer {
namespace {

std::size_t cost_of(const Group::HeldRows::key_type& row) {
  return entry_overhead + row.second.size();
}

}  // namespace

Group::Values::Values(const Aggregate& plan) : bytes(plan.calls.size() * sizeof(Accumulator)) {
  accumulators.reserve(plan.calls.size());
  for (const AggregateCall& call : plan.calls)
    accumulators.push_back(make_accumulator(call.function));
}

template <class Update>
void Group::Values::update(const Update& change) {
  for (std::size_t at = 0; at < accumulators.size(); ++at) {
    std::visit(
        [&](auto& accumulator) {
          bytes -= accumulator.bytes();
          change(accumulator, at);
          bytes += accumulator.bytes();
        },
        accumulators[at]);
  }
}

template <class Columns>
void Group::Values::add(const Aggregate& plan, const Columns& columns, EventTime time,
                        bool marked) {
  incomplete = incomplete || marked;
  used = true;
  update([&](auto& accumulator, std::size_t at) {
    const AggregateCall& call = plan.calls[at];
    const Datum& value = columns[call.argument];
    if (!protocol::is_null(value)) accumulator.add(call, value, time);
  });
}

void Group::Values::merge(const Aggregate& plan, const Values& other) {
  incomplete = incomplete || other.incomplete;
  used = used || other.used;
  update([&]<class Kind>(Kind& accumulator, std::size_t at) {
    accumulator.merge(plan.calls[at], std::get<Kind>(other.accumulators[at]));
  });
}

void Group::Values::save(CellWriter& out) const {
  out.count(incomplete ? 1 : 0);
  for (const Accumulator& each : accumulators)
    std::visit([&](const auto& which) { which.save(out); }, each);
  out.flag(used);
}

void Group::Values::restore(CellReader& in) {
  incomplete = in.count() != 0;
  update([&](auto& accumulator, std::size_t /*at*/) { accumulator.restore(in); });
  used = in.format() == 1 || in.flag();
}

Group::Group(const Aggregate& plan) : plan_(&plan), values_(plan) {}

Group::Held& Group::held() {
  if (!held_) held_ = std::make_unique<Held>(Held{values_});
  return *held_;
}

void Group::add(const TableRow& row, bool hold) {
  const Stamp& stamp = row.stamp();
  if (hold) {
    Held& all = held();
    all.bytes += cost_of(
        all.rows.emplace(std::pair(stamp.time, HeldRow::of(row).cells), stamp.incomplete)->first);
  } else if (held_) {
    held_->settled.add(*plan_, row, stamp.time, stamp.incomplete);
  }
  values_.add(*plan_, row, stamp.time, stamp.incomplete);
}

void Group::add(HeldRows::node_type row) {
  Held& all = held();
  all.bytes += cost_of(row.key());
  add_value(*all.rows.insert(all.rows.end(), std::move(row)));
}

void Group::add_value(const HeldRows::value_type& row) {
  std::vector<Datum> columns;
  for (CellReader cells(row.first.second); !cells.empty();) columns.push_back(cells.cell());
  values_.add(*plan_, columns, row.first.first, row.second);
}

bool Group::retract(const TableRow& row) {
  Held& all = held();
  const HeldRows::key_type wanted(row.stamp().time, HeldRow::of(row).cells);
  const auto [first, end] = all.rows.equal_range(wanted);
  if (first == end) {
    values_.incomplete = all.settled.incomplete = true;
    return false;
  }
  const auto alike = std::find_if(
      first, end, [&](const auto& each) { return each.second == row.stamp().incomplete; });
  all.rows.erase(alike != end ? alike : first);
  all.bytes -= cost_of(wanted);
  all.stale = true;
  return true;
}

void Group::refresh() {
  if (!held_ || !std::exchange(held_->stale, false)) return;
  values_ = held_->settled;
  for (const HeldRows::value_type& row : held_->rows) add_value(row);
}

void Group::absorb(Group other) {
  if (held_ || other.held_) {
    Held& all = held();
    all.settled.merge(*plan_, other.held().settled);
    if (all.rows.size() < other.held_->rows.size()) all.rows.swap(other.held_->rows);
    all.rows.merge(other.held_->rows);
    all.bytes += other.held_->bytes;
    all.stale = all.stale || other.held_->stale;
  }
  values_.merge(*plan_, other.values_);
}

void Group::merge(Group& other) {
  other.refresh();
  values_.merge(*plan_, other.values_);
}

void Group::emit(const Window& window, ByteView key, Change change, Table& out) {
  refresh();
  const std::int64_t start = window.start.time_since_epoch().count();
  const std::int64_t end = window.end.time_since_epoch().count();
  out.set(Aggregate::start_micros, protocol::Integer(start));
  out.set(Aggregate::end_micros, protocol::Integer(end));
  out.set(Aggregate::start_text, ByteView(window.start_text));
  out.set(Aggregate::end_text, ByteView(window.end_text));
  std::size_t column = Aggregate::first_key;
  for (CellReader keys(key); !keys.empty();) out.set(column++, keys.cell());
  for (std::size_t at = 0; at < values_.accumulators.size(); ++at) {
    std::visit([&](const auto& each) { out.set(column + at, each.result(plan_->calls[at])); },
               values_.accumulators[at]);
  }
  out.finish_row({.time = window.end,
                  .id = combine(combine(RowId{protocol::stable_hash(key)}, start), end),
                  .key = key,
                  .change = change,
                  .incomplete = values_.incomplete || window.incomplete,
                  .revisable = true});
}

/// It does not change by a refresh, so that whoever only reads a group need keep no account.
std::size_t Group::bytes() const {
  return sizeof(Group) + entry_overhead +
         (held_ ? sizeof(Held) + (2 * (held_->settled.bytes + held_->bytes)) : values_.bytes);
}

void Group::save(CellWriter& out) const {
  values_.save(out);
  out.flag(held_ != nullptr);
  if (!held_) return;
  held_->settled.save(out);
  out.flag(held_->stale);
  out.count(held_->rows.size());
  for (const auto& [row, incomplete] : held_->rows) {
    out.time(row.first);
    out.text(row.second);
    out.flag(incomplete);
  }
}

void Group::restore(CellReader& in) {
  values_.restore(in);
  if (in.format() == 1 || !in.flag()) return;
  held_ = std::make_unique<Held>(Held{Values(*plan_)});
  held_->settled.restore(in);
  held_->stale = in.flag();
  for (std::uint64_t left = in.count(); left > 0; --left) {
    HeldRows::key_type row{in.time(), Bytes(in.text())};
    held_->bytes += cost_of(row);
    held_->rows.emplace_hint(held_->rows.end(), std::move(row), in.flag());
  }
}

}  // namespace plait::query_layer

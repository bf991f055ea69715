#include "query_layer/operators/group.hpp"

namespace plait::query_layer {

Group::Group(const Aggregate& plan)
    : plan_(&plan),
      bytes_(sizeof(Group) + entry_overhead + (plan.calls.size() * sizeof(Accumulator))) {
  accumulators_.reserve(plan.calls.size());
  for (const AggregateCall& call : plan.calls)
    accumulators_.push_back(make_accumulator(call.function));
}

template <class Change>
void Group::update(const Change& change) {
  for (std::size_t at = 0; at < accumulators_.size(); ++at) {
    std::visit(
        [&](auto& accumulator) {
          bytes_ -= accumulator.bytes();
          change(accumulator, at);
          bytes_ += accumulator.bytes();
        },
        accumulators_[at]);
  }
}

void Group::add(const TableRow& row) {
  incomplete_ = incomplete_ || row.stamp().incomplete;
  update([&](auto& accumulator, std::size_t at) {
    const AggregateCall& call = plan_->calls[at];
    const Datum& value = row[call.argument];
    if (!protocol::is_null(value)) accumulator.add(call, value, row.stamp().time);
  });
}

void Group::merge(const Group& other) {
  incomplete_ = incomplete_ || other.incomplete_;
  update([&]<class Kind>(Kind& accumulator, std::size_t at) {
    accumulator.merge(plan_->calls[at], std::get<Kind>(other.accumulators_[at]));
  });
}

void Group::emit(const Window& window, ByteView key, Table& out) const {
  out.set(Aggregate::start_micros, protocol::Integer(window.start.time_since_epoch().count()));
  out.set(Aggregate::end_micros, protocol::Integer(window.end.time_since_epoch().count()));
  out.set(Aggregate::start_text, ByteView(window.start_text));
  out.set(Aggregate::end_text, ByteView(window.end_text));
  std::size_t column = Aggregate::first_key;
  for (CellReader keys(key); !keys.empty();) out.set(column++, keys.cell());
  for (std::size_t at = 0; at < accumulators_.size(); ++at) {
    std::visit([&](const auto& each) { out.set(column + at, each.result(plan_->calls[at])); },
               accumulators_[at]);
  }
  out.finish_row({.time = window.end, .key = key, .incomplete = incomplete_ || window.incomplete});
}

void Group::save(CellWriter& out) const {
  out.count(incomplete_ ? 1 : 0);
  for (const Accumulator& each : accumulators_)
    std::visit([&](const auto& which) { which.save(out); }, each);
}

void Group::restore(CellReader& in) {
  incomplete_ = in.count() != 0;
  update([&](auto& accumulator, std::size_t /*at*/) { accumulator.restore(in); });
}

}  // namespace plait::query_layer

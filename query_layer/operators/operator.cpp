#include "query_layer/operators/kinds.hpp"

namespace plait::query_layer {
namespace {

OperatorPtr make_operator(const Step& step, const TimeOptions& time,
                          std::optional<std::uint8_t> partition) {
  if (const auto* scan = std::get_if<Scan>(&step.work)) return make_scan(*scan, time);
  if (const auto* lag = std::get_if<Lag>(&step.work)) return make_lag(*lag, partition);
  if (const auto* aggregate = std::get_if<Aggregate>(&step.work)) {
    return aggregate->window == WindowKind::fixed ? make_fixed_windows(*aggregate, partition)
                                                  : make_sessions(*aggregate, partition);
  }
  if (const auto* join = std::get_if<Join>(&step.work)) {
    return join->kind == Join::Kind::interval ? make_interval_join(*join, partition)
                                              : make_latest_join(*join, partition);
  }
  return make_select(step);
}

}  // namespace

Duration check_wait(Duration wait) {
  if (wait < 0s || wait > 3650 * 24h)
    throw protocol::InputError("a lateness or an idle time is from 0s to 3650d");
  return wait;
}

std::vector<OperatorPtr> make_operators(const Step& step, const TimeOptions& time) {
  std::vector<OperatorPtr> operators;
  if (!step.partitioned) operators.push_back(make_operator(step, time, std::nullopt));
  for (std::size_t partition = step.part.index;
       step.partitioned && partition < protocol::partitions; partition += step.part.of) {
    operators.push_back(make_operator(step, time, partition));
  }
  return operators;
}

bool takes_whole_chunks(const Step& step) {
  const auto* select = std::get_if<Select>(&step.work);
  return select != nullptr &&
         (step.inputs[0]->partitioned || select->limit || !select->order.empty());
}

}  // namespace plait::query_layer

#include "query_layer/operators/kinds.hpp"

namespace plait::query_layer {
namespace {

OperatorPtr make_operator(const Step& step, const Setup& setup, Partition partition) {
  if (const auto* scan = std::get_if<Scan>(&step.work)) return make_scan(*scan, setup);
  if (const auto* lag = std::get_if<Lag>(&step.work)) return make_lag(*lag, setup, partition);
  if (const auto* aggregate = std::get_if<Aggregate>(&step.work)) {
    return aggregate->window == WindowKind::fixed ? make_fixed_windows(*aggregate, setup, partition)
                                                  : make_sessions(*aggregate, setup, partition);
  }
  if (const auto* join = std::get_if<Join>(&step.work)) {
    return join->kind == Join::Kind::interval ? make_interval_join(*join, setup, partition)
                                              : make_temporal_join(*join, setup, partition);
  }
  return make_select(step, setup);
}

}  // namespace

Duration check_wait(Duration wait) {
  if (wait < 0s || wait > 3650 * 24h)
    throw protocol::InputError("a lateness, an idle time or a correction time is from 0s to 3650d");
  return wait;
}

std::vector<OperatorPtr> make_operators(const Step& step, const Setup& setup) {
  std::vector<OperatorPtr> operators;
  if (!step.partitioned) operators.push_back(make_operator(step, setup, std::nullopt));
  for (std::size_t partition = step.part.index;
       step.partitioned && partition < protocol::partitions; partition += step.part.of) {
    operators.push_back(make_operator(step, setup, partition));
  }
  return operators;
}

bool takes_whole_chunks(const Step& step) {
  const auto* select = std::get_if<Select>(&step.work);
  return select != nullptr &&
         (step.inputs[0]->partitioned || select->limit || !select->order.empty());
}

}  // namespace plait::query_layer

#include "query_layer/runtime/replay.hpp"

namespace plait::query_layer {
namespace {

bool joins_by_arrival(const Step& step) {
  const auto* join = std::get_if<Join>(&step.work);
  return (join != nullptr && join->kind == Join::Kind::latest_by_arrival) ||
         std::ranges::any_of(step.inputs,
                             [](const StepPtr& input) { return joins_by_arrival(*input); });
}

}  // namespace

Replay::Replay(const StepPtr& plan, const TimeOptions& time, std::size_t memory_limit, WallTime now,
               Results results)
    : dataflow_({1, memory_limit}),
      query_(dataflow_.add(plan, time, {}, now)),
      now_(now),
      results_(std::move(results)),
      batch_size_(joins_by_arrival(*plan) ? 1 : protocol::max_batch_messages) {}

void Replay::add(const protocol::MessageView& message) {
  protocol::append_record(records_, message);
  if (++count_ == batch_size_ || records_.size() >= protocol::full_batch_size) flush();
}

void Replay::flush() {
  if (count_ == 0) return;
  const protocol::Selection all(protocol::run_between(0, std::exchange(count_, 0)));
  const wire::Provenance provenance({}, 0, {}, {}, 0, now_.time_since_epoch().count());
  const auto batch = std::make_shared<const protocol::Batch>(provenance, all, records_);
  records_.clear();
  feed(Messages{{}, batch, all});
}

void Replay::finish() {
  flush();
  feed(End());
}

void Replay::feed(const News& news) {
  for (const FeedId id : dataflow_.feeds_of(query_)) dataflow_.push(id, news, {});
  while (TaskPtr task = dataflow_.poll_task({})) {
    task->run();
    dataflow_.finish(std::move(task), {}, {});
    if (const std::string& failure = dataflow_.failure(query_); !failure.empty()) {
      throw std::runtime_error("the query stopped: " + failure);
    }
    while (const ChunkPtr chunk = dataflow_.take_results(query_)) for_each_result(*chunk, results_);
  }
}

}  // namespace plait::query_layer

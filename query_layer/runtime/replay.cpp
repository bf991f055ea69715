#include "query_layer/runtime/replay.hpp"

#include <ranges>

namespace plait::query_layer {
Replay::Replay(const StepPtr& plan, const Terms& terms, std::size_t memory_limit,
               OpenSpill open_spill, WallTime now, Results results)
    : dataflow_({1, memory_limit}), now_(now), results_(std::move(results)) {
  dataflow_.open_spill = std::move(open_spill);
  query_ = dataflow_.add(plan, terms, now);
  feed(Outlook{allowance_for(*plan, memory_limit)});
}

void Replay::add(const protocol::MessageView& message) {
  protocol::append_record(records_, message);
  if (++count_ == protocol::max_batch_messages || records_.size() >= protocol::full_batch_size)
    flush();
}

void Replay::flush() {
  if (count_ == 0) return;
  const protocol::Selection all(protocol::run_between(0, std::exchange(count_, 0)));
  const wire::Provenance provenance({}, 0, {}, {}, flushed_, now_.time_since_epoch().count());
  flushed_ += all.size();
  // The nanoseconds order the messages, and no two batches share a microsecond.
  now_ += 2us;
  const auto batch = std::make_shared<const protocol::Batch>(provenance, all, records_);
  records_.clear();
  feed(Messages{{}, batch, all});
}

void Replay::finish() {
  flush();
  feed(End());
}

void Replay::feed(const News& news) {
  // A join is to have its right side first.
  const std::vector<FeedId> feeds = dataflow_.feeds_of(query_);
  for (const FeedId id : feeds | std::views::reverse) dataflow_.push(id, news, {});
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

#include "routing/batch_matcher.hpp"

namespace plait::routing {

void Matches::end_run(std::size_t end) {
  for (const MatchIndex::Id id : ids_)
    hits_.push_back({id, protocol::run_between(run_start_, end)});
  ids_.clear();
  run_start_ = end;
}

void BatchMatcher::match(const protocol::Batch& batch, const protocol::Selection& selection,
                         std::initializer_list<Matches*> indexes) {
  for (Matches* matches : indexes) matches->hits_.clear();
  for (const wire::Run run : selection.runs()) {
    match_run(batch, run, indexes);
    for (Matches* matches : indexes) matches->end_run(protocol::end_of(run));
  }
}

void BatchMatcher::match_run(const protocol::Batch& batch, wire::Run run,
                             std::initializer_list<Matches*> indexes) {
  const WallTime taken = batch.taken();
  std::string_view topic;
  for (std::size_t i = run.first(); i < protocol::end_of(run); ++i) {
    const protocol::MessageView message = batch.message(i);
    const bool same_topic = message.topic == topic;
    topic = message.topic;
    fields_.load(message, taken);

    bool by_topic = true;
    for (Matches* matches : indexes) {
      if (matches->index_.empty() || (same_topic && matches->by_topic_)) continue;
      matches->end_run(i);
      matches->by_topic_ = matches->index_.match(topic, fields_, matches->ids_);
      by_topic = by_topic && matches->by_topic_;
    }
    if (by_topic && batch.single_topic()) return;
  }
}

}  // namespace plait::routing

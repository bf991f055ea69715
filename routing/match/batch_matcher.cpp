#include "routing/match/batch_matcher.hpp"

namespace plait::routing {
namespace {

constexpr std::size_t look_ahead = 64;
/// With what it takes to act on it.
constexpr Steps steps_per_hit = 2;
/// Of a payload that is parsed.
constexpr std::size_t bytes_per_step = 128;

void warm(const protocol::Batch& batch, std::size_t first, std::size_t end,
          std::initializer_list<Matches*> indexes) {
  if (end - first < 2) return;
  std::array<std::string_view, look_ahead> topics;
  for (std::size_t i = first; i < end; ++i) topics[i - first] = batch.message(i).topic;
  for (Matches* matches : indexes) matches->index().warm(std::span(topics).first(end - first));
}

}  // namespace

void Matches::end_run(std::size_t end) {
  for (const MatchIndex::Id id : ids_)
    hits_.push_back({id, protocol::run_between(run_start_, end)});
  ids_.clear();
  run_start_ = end;
}

BatchMatcher::Matched BatchMatcher::match(const protocol::Batch& batch,
                                          const protocol::Selection& selection,
                                          std::initializer_list<Matches*> indexes, Steps limit) {
  for (Matches* matches : indexes) matches->hits_.clear();
  if (!unreadable_.empty()) unreadable_ = {};
  Matched matched{0, 0};
  for (const wire::Run run : selection.runs()) {
    matched.end = match_run(batch, run, indexes, limit, matched.steps);
    for (Matches* matches : indexes) matches->end_run(matched.end);
    if (matched.steps >= limit) break;
  }
  return matched;
}

std::size_t BatchMatcher::match_run(const protocol::Batch& batch, wire::Run run,
                                    std::initializer_list<Matches*> indexes, Steps limit,
                                    Steps& steps) {
  std::string_view topic;
  for (std::size_t i = run.first(); i < protocol::end_of(run); ++i) {
    if (!batch.single_topic() && (i - run.first()) % look_ahead == 0)
      warm(batch, i, std::min(i + look_ahead, protocol::end_of(run)), indexes);
    const protocol::MessageView message = batch.message(i);
    const bool same_topic = !topic.empty() && (batch.single_topic() || message.topic == topic);
    topic = message.topic;
    fields_.load(batch, i);

    bool by_topic = true;
    for (Matches* matches : indexes) {
      MatchIndex& index = matches->index_;
      if (index.empty() || (same_topic && matches->by_topic_)) continue;
      matches->end_run(i);
      const std::uint64_t before = index.work();
      matches->by_topic_ = index.match(topic, fields_, matches->ids_);
      by_topic = by_topic && matches->by_topic_;
      steps += 1 + steps_per_hit * matches->ids_.size() +
               (index.work() - before) * steps_per_filter(message.payload);
    }
    if (by_topic && batch.single_topic()) break;
    if (fields_.failed() && !message.payload.empty()) unreadable_.add(protocol::run_of(i));
    if (!by_topic) steps += message.payload.size() / bytes_per_step;
    if (steps >= limit) return i + 1;
  }
  return protocol::end_of(run);
}

}  // namespace plait::routing

#include "broker/core/publish/parked_parts.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "protocol/topic.hpp"

namespace plait::broker {
namespace {

/// A reason can also end unseen, as when a client unsubscribes or a group gains a member.
constexpr Duration retry_interval = 100ms;

/// Calls `visit` with each run of messages on one topic, and that topic.
template <class Visit>
void for_each_topic(const protocol::Batch& batch, const protocol::Selection& messages,
                    Visit visit) {
  for (const wire::Run run : messages.runs()) {
    for (std::size_t first = run.first(); first < protocol::end_of(run);) {
      const std::string_view topic = batch.message(first).topic;
      std::size_t end = batch.single_topic() ? protocol::end_of(run) : first + 1;
      while (end < protocol::end_of(run) && batch.message(end).topic == topic) ++end;
      visit(protocol::run_between(std::exchange(first, end), end), topic);
    }
  }
}

boost::unordered_flat_set<std::uint64_t> topics_of(const protocol::Batch& batch,
                                                   const protocol::Selection& messages) {
  boost::unordered_flat_set<std::uint64_t> topics;
  for_each_topic(batch, messages, [&](wire::Run, std::string_view topic) {
    topics.insert(protocol::stable_hash(topic));
  });
  return topics;
}

}  // namespace

template <class Test>
std::size_t ParkedParts::move_to(Queue& queue, qos::Arrival& part, Test test) {
  const std::uint64_t number = queue.left + queue.parts.size();
  protocol::Selection moved;
  for_each_topic(*part.batch, part.wanted, [&](wire::Run run, std::string_view topic) {
    const std::uint64_t hash = protocol::stable_hash(topic);
    if (!test(topic, hash)) return;
    moved.add(run);
    if (!queue.topics.insert_or_assign(hash, number).second) return;
    queue.kinds.add(topic);
    listener_(part, topic);
  });
  if (moved.empty()) return 0;
  queue.parts.emplace_back(part).wanted = moved;
  part.wanted = part.wanted.without(moved);
  ++size_;
  if (queue.topics.size() >= queue.purge_at) {
    erase_if(queue.topics, [&](const auto& topic) { return topic.second < queue.left; });
    queue.purge_at = 2 * queue.topics.size() + protocol::max_batch_messages;
  }
  return part.batch->size_of(moved);
}

void ParkedParts::divert(LaneId lane, qos::Arrival& part) {
  const auto found = producers_.find(qos::producer_of(*part.batch));
  if (found == producers_.end()) return;
  for (Queue& queue : found->second) {
    if (queue.lane == lane && !part.wanted.empty())
      bytes_ += move_to(queue, part,
                        [&](std::string_view, std::uint64_t topic) { return queue.has(topic); });
  }
}

ParkedParts::Queue& ParkedParts::queue_for(qos::Producer producer, LaneId lane,
                                           const Gate::Holders& holders) {
  std::list<Queue>& queues = producers_[producer];
  const auto found = std::ranges::find_if(
      queues, [&](const Queue& queue) { return queue.lane == lane && queue.holders == holders; });
  if (found != queues.end()) return *found;
  Queue& queue = queues.emplace_back(Queue{producer, lane, holders});
  turns_[holders].push_back(&queue);
  return queue;
}

void ParkedParts::park(LaneId lane, qos::Arrival& part, const Gate::Held& held) {
  const auto topics = topics_of(*part.batch, held.messages);
  bytes_ += move_to(queue_for(qos::producer_of(*part.batch), lane, held.holders), part,
                    [&](std::string_view, std::uint64_t topic) { return topics.contains(topic); });
}

void ParkedParts::release(const Offer& offer, const qos::Slice& slice, Instant now) {
  const bool retry = now >= retry_at_;
  if (retry) retry_at_ = now + retry_interval;
  // The reasons take turns too. A round that finds none open ends the work.
  for (std::size_t closed = 0, tried = 0; closed < turns_.size() && !slice.over(); ++tried) {
    auto next = turns_.upper_bound(last_);
    if (next == turns_.end()) next = turns_.begin();
    last_ = next->first;
    const bool forced = retry && tried < turns_.size();
    if (!forced && !gate_.open(last_)) {
      ++closed;
      continue;
    }
    Queue& queue = *next->second.front();
    next->second.pop_front();
    if (next->second.empty()) turns_.erase(next);
    closed = serve(queue, offer) ? 0 : closed + 1;
    if (queue.parts.empty()) {
      std::list<Queue>& queues = producers_.at(queue.producer);
      const qos::Producer producer = queue.producer;
      queues.remove_if([&](const Queue& each) { return &each == &queue; });
      if (queues.empty()) producers_.erase(producer);
    } else {
      turns_[queue.holders].push_back(&queue);
    }
  }
}

bool ParkedParts::serve(Queue& queue, const Offer& offer) {
  const bool overtakes = producers_.at(queue.producer).size() > 1 || queue.shuffled;
  qos::Arrival& first = queue.parts.front();
  const auto size = [&] { return first.wanted.empty() ? 0 : first.batch->size_of(first.wanted); };
  bytes_ -= size();
  const std::optional<Gate::Held> held = offer(queue.lane, first, overtakes);
  bytes_ += size();
  if (held && held->holders == queue.holders) return false;
  if (held) regroup(queue, *held);
  for (; !queue.parts.empty() && queue.parts.front().wanted.empty(); ++queue.left, --size_)
    queue.parts.pop_front();
  return true;
}

void ParkedParts::regroup(Queue& queue, const Gate::Held& held) {
  std::vector<std::string> staying = queue.kinds.patterns();
  std::ranges::sort(staying, protocol::more_specific);
  std::vector<std::string> moving;
  const auto kind_in = [](const std::vector<std::string>& kinds, std::string_view topic) {
    return std::ranges::find_if(kinds,
                                [&](const auto& kind) { return protocol::matches(kind, topic); });
  };
  bool sortable = true;
  for_each_topic(*queue.parts.front().batch, held.messages, [&](wire::Run, std::string_view topic) {
    if (kind_in(moving, topic) != moving.end()) return;
    const auto kind = kind_in(staying, topic);
    sortable = sortable && kind != staying.end();
    if (!sortable) return;
    moving.push_back(*kind);
    staying.erase(kind);
  });
  if (!sortable || staying.empty()) {
    queue.holders = held.holders;
    return;
  }
  Queue& next = queue_for(queue.producer, queue.lane, held.holders);
  next.shuffled = next.shuffled || !next.parts.empty();
  const auto moves = [&](std::string_view topic, std::uint64_t hash) {
    if (kind_in(moving, topic) == moving.end()) return false;
    queue.topics.erase(hash);
    return true;
  };
  for (qos::Arrival& part : queue.parts) {
    if (!part.wanted.empty()) move_to(next, part, moves);
  }
  queue.kinds = protocol::PatternSet(max_kinds);
  for (const std::string& kind : staying) queue.kinds.add(kind);
}

Instant ParkedParts::next_deadline() const {
  if (turns_.empty()) return never;
  const auto is_open = [&](const auto& turn) { return gate_.open(turn.first); };
  return std::ranges::any_of(turns_, is_open) ? Instant() : retry_at_;
}

std::vector<qos::Arrival> ParkedParts::take_all() {
  std::vector<qos::Arrival> all;
  for (auto& [producer, queues] : std::exchange(producers_, {})) {
    for (Queue& queue : queues) std::ranges::move(queue.parts, std::back_inserter(all));
  }
  turns_.clear();
  size_ = bytes_ = 0;
  return all;
}

}  // namespace plait::broker

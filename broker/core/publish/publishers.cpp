#include "broker/core/publish/publishers.hpp"

namespace plait::broker {

namespace {

constexpr std::size_t max_refusals = 4096;
/// A client keeps a window for each.
constexpr std::size_t max_held_patterns = 8;
constexpr Duration held_memory = 10min;

}  // namespace

bool is_bulky(const protocol::MessageView& message) {
  return message.payload.size() + message.attributes.size() + message.properties.size() >
         store::max_small_value / 2;
}

void Publishers::Publisher::remember(std::uint64_t first_sequence, const Refused& refused) {
  epoch_labels.handle_refusal(first_sequence + protocol::end_of(refused.messages));
  refusals.emplace(first_sequence, refused);
  if (refusals.size() > max_refusals)
    unsure_through = std::max(unsure_through, refusals.extract(refusals.begin()).key());
}

Publishers::Publisher& Publishers::attach(Session& session, PublisherId publisher) {
  Publisher& source = by_id_[publisher];
  source.session = &session;
  source.ordered = source.ordered || session.returning;
  departed_.erase(std::exchange(source.departure, 0));
  return source;
}

Publishers::Epoch Publishers::epoch_at(PublisherId publisher, std::uint64_t next_sequence,
                                       Instant now) const {
  const auto found = by_id_.find(publisher);
  if (found != by_id_.end() && next_sequence <= found->second.next_sequence)
    return found->second.epoch;
  return {next_sequence > 1 ? next_sequence : 0, now};
}

void Publishers::adopt(Session& session, std::uint64_t next_sequence, Epoch epoch) {
  if (next_sequence <= 1) return;
  Publisher& source = attach(session, session.publisher);
  source.next_sequence = std::max(source.next_sequence, next_sequence);
  source.epoch = epoch;
}

void Publishers::handle_departure(PublisherId publisher, bool may_return) {
  const auto found = by_id_.find(publisher);
  if (found == by_id_.end()) return;
  departed_.erase(found->second.departure);
  if (!may_return) {
    by_id_.erase(found);
    return;
  }
  found->second.session = nullptr;
  found->second.departure = ++departures_;
  departed_.emplace(departures_, publisher);
  if (departed_.size() > max_departed) {
    by_id_.erase(departed_.extract(departed_.begin()).mapped());
  }
}

void Publishers::handle_move(const std::string& policy) {
  for (auto& [publisher, source] : by_id_)
    source.epoch_labels.handle_move(policy, source.next_sequence);
}

Publishers::Publisher* Publishers::publisher_of(const qos::Arrival& part) {
  // It may have been this broker's client before it went to that edge.
  if (!part.batch->edge().empty()) return nullptr;
  const auto found = by_id_.find(part.batch->provenance().publisher());
  return found != by_id_.end() ? &found->second : nullptr;
}

Publishers::Unfinished* Publishers::frame_of(const qos::Arrival& part) {
  Publisher* source = publisher_of(part);
  if (source == nullptr) return nullptr;
  const auto frame = source->frames.find(part.batch->provenance().first_sequence());
  return frame == source->frames.end() ? nullptr : &frame->second;
}

BlockedTopics* Publishers::blocked_topics_of(const qos::Arrival& part) {
  const Publisher* source = publisher_of(part);
  Session* session = source != nullptr ? source->session : nullptr;
  return session != nullptr && session->blocked ? &*session->blocked : nullptr;
}

Publishers::Record Publishers::record_of(PublisherId publisher) const {
  const auto found = by_id_.find(publisher);
  if (found == by_id_.end()) return Record::silent;
  return found->second.stored ? Record::stored : Record::published;
}

std::size_t Publishers::unacknowledged(PublisherId publisher) const {
  const auto source = by_id_.find(publisher);
  return source == by_id_.end() ? 0 : source->second.bytes;
}

void Publishers::handle_held(const qos::Arrival& part, std::string_view topic, Instant now) {
  Publisher* source = publisher_of(part);
  if (source == nullptr) return;
  if (!source->held || now >= source->held_at + held_memory)
    source->held.emplace(max_held_patterns);
  source->held_at = now;
  if (source->held->add(topic)) held_.insert(part.batch->provenance().publisher());
}

/// The first answer may never have arrived, and the second has to be the same.
std::vector<Refused> Publishers::answer_again(Publisher& source, PublisherId publisher,
                                              const wire::PublishT& header) {
  const std::uint64_t first = header.first_sequence;
  if (!source.frames.contains(first)) owe_acknowledgement(publisher, source, first);
  if (first <= source.unsure_through) {
    return {{protocol::run_between(0, header.count), wire::RefusalCause::limit,
             fmt::format("it may have been refused before, among over {} others", max_refusals)}};
  }
  std::vector<Refused> refused;
  for (auto [at, end] = source.refusals.equal_range(first); at != end; ++at)
    refused.push_back(at->second);
  return refused;
}

/// If a large retained message will be repeated, so must those behind it, or it would end up as the
/// newest.
void Publishers::note_if_bulky(const qos::Arrival& part, std::size_t index) {
  Unfinished* frame = frame_of(part);
  if (frame == nullptr) return;
  Publisher& source = by_id_.at(part.batch->provenance().publisher());
  if (is_bulky(part.batch->message(index))) {
    source.last_bulky = part.batch->provenance().first_sequence();
  } else if (blocked_topics_of(part) == nullptr || !source.frames.contains(source.last_bulky)) {
    return;
  }
  frame->bulky = frame->bulky.united(protocol::Selection(protocol::run_of(index)));
}

void Publishers::refuse_unstored(PublisherId publisher, std::uint64_t first_sequence,
                                 const protocol::Selection& messages, const std::string& reason) {
  counters_.publishes_refused += messages.size();
  if (const auto found = by_id_.find(publisher); found != by_id_.end())
    refuse(found->second, first_sequence, messages, wire::RefusalCause::storage, reason);
}

void Publishers::refuse_unheard(const qos::Arrival& part) {
  counters_.publishes_refused += part.wanted.size();
  if (Publisher* source = publisher_of(part)) {
    refuse(*source, part.batch->provenance().first_sequence(), part.wanted,
           wire::RefusalCause::no_listener, "nobody listens");
  }
}

void Publishers::note_duplicates(const qos::Arrival& part, qos::SavePoint saved_at) {
  counters_.duplicates += part.wanted.size();
  if (Unfinished* frame = frame_of(part)) {
    frame->duplicates = frame->duplicates.united(part.wanted);
    frame->saved_at = std::max(frame->saved_at, saved_at);
  }
}

void Publishers::refuse(Publisher& source, std::uint64_t first_sequence,
                        const protocol::Selection& messages, wire::RefusalCause cause,
                        const std::string& reason) {
  for (const wire::Run run : messages.runs()) {
    const Refused refused{run, cause, reason};
    if (source.session != nullptr)
      source.session->listener->handle_refused(*source.session, first_sequence, refused);
    source.remember(first_sequence, refused);
  }
}

std::string Publishers::store_failure() const {
  return fmt::format("broker {} cannot write to its store: {}", self_.name, storage_.failure());
}

/// Refuses the large retained messages that a failed save may lack, though they were delivered.
void Publishers::refuse_bulky() {
  for (auto& [publisher, source] : by_id_) {
    for (auto& [first_sequence, frame] : source.frames) {
      if (!saves_.reached(frame.saved_at))
        refuse_unstored(publisher, first_sequence, std::exchange(frame.bulky, {}), store_failure());
    }
  }
}

void Publishers::finish(const qos::Arrival& part) {
  const wire::Provenance& provenance = part.batch->provenance();
  Unfinished* frame = frame_of(part);
  if (frame == nullptr) return;
  if (part.batch->durable()) by_id_.at(provenance.publisher()).stored = true;
  frame->messages -= std::min(frame->messages, part.wanted.size());
  if (frame->messages > 0) return;
  if (saves_.reached(frame->saved_at)) {
    complete(provenance.publisher(), provenance.first_sequence());
  } else {
    unsaved_.emplace(frame->saved_at,
                     std::pair(provenance.publisher(), provenance.first_sequence()));
  }
}

void Publishers::complete(PublisherId publisher, std::uint64_t first_sequence) {
  const auto found = by_id_.find(publisher);
  if (found == by_id_.end()) return;
  Publisher& source = found->second;
  const auto frame = source.frames.extract(first_sequence);
  if (!frame) return;
  source.bytes -= frame.mapped().bytes;
  if (const protocol::Selection& duplicates = frame.mapped().duplicates; !duplicates.empty()) {
    refuse(source, first_sequence, duplicates, wire::RefusalCause::duplicate,
           "a message with its id has been published");
  }
  owe_acknowledgement(publisher, source, first_sequence);
}

void Publishers::owe_acknowledgement(PublisherId publisher, Publisher& source,
                                     std::uint64_t first_sequence) {
  if (source.to_acknowledge.empty()) owed_.push_back(publisher);
  source.to_acknowledge.push_back(first_sequence);
}

void Publishers::acknowledge() {
  if (std::exchange(failures_seen_, saves_.failures()) != saves_.failures()) refuse_bulky();
  while (!unsaved_.empty() && saves_.reached(unsaved_.begin()->first)) {
    const auto [publisher, first_sequence] = unsaved_.extract(unsaved_.begin()).mapped();
    complete(publisher, first_sequence);
  }
  for (const PublisherId publisher : std::exchange(held_, {})) {
    const auto found = by_id_.find(publisher);
    if (Session* session = found != by_id_.end() ? found->second.session : nullptr)
      session->listener->handle_held(*session, found->second.held.value().patterns());
  }
  for (const PublisherId publisher : owed_) {
    const auto found = by_id_.find(publisher);
    if (found == by_id_.end()) continue;
    Publisher& source = found->second;
    if (source.session != nullptr && !source.to_acknowledge.empty()) {
      source.session->listener->handle_acknowledged(*source.session, source.to_acknowledge);
    }
    source.to_acknowledge.clear();
  }
  owed_.clear();
}

}  // namespace plait::broker

#include "broker/clients/intake.hpp"

#include "broker/access/reserved_topics.hpp"
#include "protocol/topic.hpp"

namespace plait::broker {
namespace {

/// Keeps a Data header far below its limit.
constexpr std::size_t max_claims = 200'000;
constexpr std::size_t max_refusals = 4096;

bool is_bulky(const protocol::MessageView& message) {
  return message.payload.size() + message.attributes.size() + message.properties.size() >
         store::max_small_value / 2;
}

constexpr std::size_t empty_part_charge = sizeof(qos::Arrival) + sizeof(protocol::Batch);

std::size_t charge_for(const qos::Arrival& part) {
  return empty_part_charge + part.batch->size_of(part.wanted);
}

}  // namespace

Intake::Intake(const overlay::Self& self, qos::LaneTable& table,
               routing::RemoteSummaries& summaries, qos::Outbound& outbound, Dispatcher& dispatcher,
               Groups& groups, retained::Store& retained, overlay::Connections& connections,
               qos::LatencyBook& latencies, history::Journal& journal, queries::Marks& marks,
               const store::Storage& storage, qos::SavePoints& saves, qos::Counters& counters)
    : self_(self),
      table_(table),
      outbound_(outbound),
      dispatcher_(dispatcher),
      groups_(groups),
      retained_(retained),
      summaries_(summaries),
      connections_(connections),
      latencies_(latencies),
      journal_(journal),
      marks_(marks),
      storage_(storage),
      saves_(saves),
      counters_(counters),
      remote_(summaries.index()),
      trail_(std::make_shared<const std::vector<std::string>>(1, self.name)) {}

void Intake::Source::remember(std::uint64_t first_sequence, const Refused& refused) {
  log_stays.handle_refusal(first_sequence + protocol::end_of(refused.messages));
  refusals.emplace(first_sequence, refused);
  if (refusals.size() > max_refusals)
    unsure_through = std::max(unsure_through, refusals.extract(refusals.begin()).key());
}

Intake::Source& Intake::source_of(Session& session, PublisherId publisher) {
  Source& source = sources_[publisher];
  source.session = &session;
  source.ordered = source.ordered || session.returning;
  departed_.erase(std::exchange(source.departure, 0));
  return source;
}

std::vector<Refused> Intake::handle_publish(Session& session, const wire::PublishT& header,
                                            ByteView records, Now now) {
  const std::uint64_t first = header.first_sequence;
  if (header.count > protocol::max_batch_messages || first == 0 ||
      first > protocol::first_result / 2) {
    throw protocol::WireError("a batch has an impossible size or sequence");
  }
  Source& source = source_of(session, session.publisher);
  return first < source.next_sequence ? answer_again(source, session.publisher, header)
                                      : take(source, session.publisher, header, records, now);
}

std::vector<Refused> Intake::handle_repeat(Session& session, PublisherId former,
                                           std::uint64_t sequence, ByteView record, Now now) {
  Source& source = source_of(session, former);
  source.next_sequence = sequence;
  source.log_stays.handle_repeat(sequence);
  return take(source, former, {.first_sequence = sequence, .count = 1, .retry = true}, record, now);
}

/// The first answer may never have arrived, and the second has to be the same.
std::vector<Refused> Intake::answer_again(Source& source, PublisherId publisher,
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

std::vector<Refused> Intake::take(Source& source, PublisherId publisher,
                                  const wire::PublishT& header, ByteView records, Now now) {
  Session& session = *source.session;
  const std::uint64_t first = header.first_sequence;
  const protocol::Selection all(protocol::run_between(0, header.count));
  const wire::Provenance provenance(publisher, first, self_.id, self_.incarnation, next_offset_,
                                    now.wall.time_since_epoch().count());
  const auto batch = std::make_shared<protocol::Batch>(provenance, all, records);
  if (source.bytes > protocol::publish_window_total + protocol::max_body_size) {
    throw protocol::WireError("it publishes beyond its window");
  }
  if (waiting_ > max_waiting) {
    ++counters_.clients_cut_off;
    connections_.close(session.connection, wire::CloseCause::limit,
                       fmt::format("{} MiB of messages already wait here", max_waiting / MiB));
    return {};
  }

  if (first > source.next_sequence) {
    source.stay_first = first;
    source.stay_began = now.steady;
    source.returned = session.returning;
  }
  const qos::Stay stay{source.stay_first,
                       source.stay_first == 0 ? Duration{} : now.steady - source.stay_began,
                       header.retry};
  next_offset_ += header.count;
  source.next_sequence = first + header.count;

  const std::size_t reserved = reserved_;
  std::vector<Refused> refused = vet(session, *batch, now.steady);
  protocol::Selection barred;
  for (const Refused& each : refused) {
    barred.add(each.messages);
    source.remember(first, each);
  }
  counters_.publishes_refused += barred.size();
  const protocol::Selection taken = barred.empty() ? all : all.without(barred);
  if (taken.empty()) {
    owe_acknowledgement(publisher, source, first);
    return refused;
  }
  if (reserved_ > reserved)
    reservations_[provenance.first_offset()] = {taken.size(), reserved_ - reserved};
  if (batch->retains()) batch->set_time(retained_.stamp(*batch));
  enqueue({batch, taken, now.steady, trail_, stay});
  source.frames.emplace_hint(source.frames.end(), first, Unfinished{taken.size(), records.size()});
  source.bytes += records.size();
  return refused;
}

void Intake::publish_results(const protocol::Batch& results, std::uint64_t tenure, Published done,
                             Now now) {
  const wire::Provenance provenance(
      results.provenance().publisher(), results.provenance().first_sequence(), self_.id,
      self_.incarnation, next_offset_, now.wall.time_since_epoch().count());
  results_.emplace(next_offset_, Results{std::move(done)});
  next_offset_ += results.present().end();
  has_news_ = true;
  enqueue({results.relabelled(provenance), results.present(), now.steady, trail_, {tenure}});
}

void Intake::resend(std::vector<qos::Owed> owed, Instant now) {
  std::map<protocol::BatchPtr, protocol::BatchPtr> relabelled;
  for (auto& [destination, parcel] : owed) {
    protocol::BatchPtr& batch = relabelled[parcel.batch];
    if (!batch) {
      const wire::Provenance& old = parcel.batch->provenance();
      batch = parcel.batch->relabelled({old.publisher(), old.first_sequence(), self_.id,
                                        self_.incarnation, next_offset_, old.time_ns()});
      next_offset_ += batch->present().end();
    }
    parcel.batch = batch;
    for (qos::LanePart& part : table_.split(*batch, parcel.wanted)) {
      parcel.wanted = std::move(part.selection);
      outbound_.push_to(destination, part.lane, parcel, now);
      parcel.dropped_before = 0;
    }
  }
}

Intake::Record Intake::record_of(PublisherId publisher) const {
  const auto found = sources_.find(publisher);
  if (found == sources_.end()) return Record::silent;
  return found->second.stored ? Record::stored : Record::published;
}

void Intake::adopt(Session& session, std::uint64_t next_sequence) {
  if (next_sequence <= 1) return;
  Source& source = source_of(session, session.publisher);
  source.next_sequence = std::max(source.next_sequence, next_sequence);
  source.stay_first = 0;
}

bool Intake::has_room(const Session& session) const {
  const auto source = sources_.find(session.publisher);
  return waiting_ <= max_waiting &&
         (source == sources_.end() || source->second.bytes <= protocol::publish_window_total);
}

std::vector<Refused> Intake::vet(Session& session, const protocol::Batch& batch, Instant now) {
  std::vector<Refused> refused;
  const Rights& rights = *session.rights;
  BlockedTopics* blocked = session.blocked ? &*session.blocked : nullptr;
  if (rights.unrestricted() && !batch.retains() && !has_reserved_topic(batch) &&
      (blocked == nullptr || blocked->empty())) {
    return refused;
  }
  const auto refuse = [&](std::size_t index, wire::RefusalCause cause, const auto& explain) {
    if (blocked != nullptr && cause != wire::RefusalCause::not_authorized)
      blocked->block(batch, index);
    if (!refused.empty() && refused.back().cause == cause &&
        protocol::end_of(refused.back().messages) == index) {
      refused.back().messages = protocol::run_between(refused.back().messages.first(), index + 1);
    } else {
      refused.push_back({protocol::run_of(index), cause, explain()});
    }
  };
  std::string_view topic;
  bool allowed = false;

  batch.present().for_each([&](std::size_t index) {
    const protocol::MessageView message = batch.message(index);
    if (std::exchange(topic, message.topic) != message.topic) {
      allowed = rights.allows(Action::publish, topic);
    }
    if (!allowed) {
      refuse(index, wire::RefusalCause::not_authorized,
             [&] { return rights.denial(Action::publish, topic); });
    } else if (blocked != nullptr && blocked->blocks(batch, index)) {
      refuse(index, wire::RefusalCause::limit, [] { return BlockedTopics::reason; });
    } else if (message.retain && storage_.full() && is_bulky(message)) {
      refuse(index, wire::RefusalCause::storage, [&] { return store_failure(); });
    } else if (message.retain && !retained_.reserve(message, reserved_, now)) {
      refuse(index, wire::RefusalCause::limit, [&] {
        return fmt::format("the broker has its limit of {} KiB of retained messages",
                           retained_.limit() / KiB);
      });
    }
  });
  return refused;
}

void Intake::hand_back(qos::Arrival arrival, GroupId group) {
  arrival.claims = std::make_shared<const qos::Claims>(qos::Claims{{{group, arrival.wanted}}});
  hand_back(arrival);
}

/// They start again from here, under identities of their own, so that no filter of repeats drops
/// them.
void Intake::hand_back(const qos::Arrival& arrival) {
  for (const auto& [group, messages] : arrival.claims->groups) {
    const wire::Provenance provenance(PublisherId{static_cast<std::uint64_t>(self_.incarnation)},
                                      next_handed_back_, self_.id, self_.incarnation, next_offset_,
                                      arrival.batch->provenance().time_ns());
    Bytes records;
    arrival.batch->append_records(records, messages);
    const protocol::Selection all(protocol::run_between(0, messages.size()));
    enqueue({.batch = std::make_shared<const protocol::Batch>(provenance, all, records),
             .wanted = all,
             .born = arrival.born,
             .trail = trail_,
             .claims = std::make_shared<const qos::Claims>(qos::Claims{{{group, all}}, true})});
    next_handed_back_ += all.size();
    next_offset_ += all.size();
    counters_.handed_back += all.size();
  }
}

void Intake::enqueue(const qos::Arrival& arrival) {
  Source* source = storage_.present() ? find_source(arrival) : nullptr;
  for (qos::LanePart& part : table_.split(*arrival.batch, arrival.wanted)) {
    if (source != nullptr) {
      source->log_stays.handle_taken(
          table_.find(part.lane)->policy.pattern,
          arrival.batch->provenance().first_sequence() + part.selection.end());
    }
    qos::Arrival& queued = queues_[part.lane].emplace_back(arrival);
    queued.wanted = std::move(part.selection);
    waiting_ += charge_for(queued);
  }
}

void Intake::handle_table_change(std::span<const std::string> moved) {
  for (const qos::Policy& policy : table_.policies()) {
    const auto concerns = std::bind_front(protocol::overlap, std::string_view(policy.pattern));
    if (policy.delivery != qos::Delivery::durable || std::ranges::none_of(moved, concerns))
      continue;
    for (auto& [publisher, source] : sources_)
      source.log_stays.handle_move(policy.pattern, source.next_sequence);
  }
  std::map<std::uint64_t, qos::Arrival> by_offset;
  for (const auto& [lane, queue] : std::exchange(queues_, {})) {
    for (const qos::Arrival& part : queue) {
      waiting_ -= charge_for(part);
      const auto [at, fresh] = by_offset.try_emplace(part.batch->provenance().first_offset(), part);
      if (!fresh) at->second.wanted = at->second.wanted.united(part.wanted);
    }
  }
  for (const auto& [offset, arrival] : by_offset) enqueue(arrival);
}

void Intake::admit(Instant now) {
  for (const qos::Arrival& unclaimed : dispatcher_.take_unclaimed()) hand_back(unclaimed);
  take_journal_news(now);
  for (auto at = queues_.begin(); at != queues_.end();) {
    auto& [id, queue] = *at;
    const qos::LaneSpec& spec = *table_.find(id);
    const qos::Delivery delivery = spec.policy.delivery;
    const auto held = [&] {
      if (delivery == qos::Delivery::durable) return settling_;
      return delivery == qos::Delivery::reliable &&
             (dispatcher_.hold({self_.incarnation, spec.id}) ||
              outbound_.holds_publishers(spec.id));
    };
    qos::LatencyBook::Page* page = nullptr;
    for (; !queue.empty() && !held(); queue.pop_front()) {
      qos::Arrival& part = queue.front();
      if (delivery == qos::Delivery::durable && !part.for_groups_only()) {
        store(spec, part);
      } else {
        pass_on(spec, page, part, now);
        finish(part);
      }
    }
    at = queue.empty() ? queues_.erase(at) : std::next(at);
  }
}

void Intake::store(const qos::LaneSpec& spec, qos::Arrival& part) {
  bool behind_refusal = false;
  if (const BlockedTopics* blocked = blocked_topics_of(part);
      blocked != nullptr && !blocked->empty()) {
    part.wanted.for_each(
        [&](std::size_t index) { behind_refusal |= blocked->blocks(*part.batch, index); });
  }
  if (behind_refusal) return refuse_unstored(part, BlockedTopics::reason);
  const Source* source = find_source(part);
  if (source != nullptr) source->log_stays.complete(part.stay, spec.policy.pattern);
  journal_.append(spec.id, spec.policy.pattern, part, source != nullptr && source->ordered);
}

void Intake::take_journal_news(Instant now) {
  using enum history::Journal::News::Kind;
  for (auto& [kind, lane, part, reason] : journal_.take_news()) {
    if (kind == stored || kind == repeated) {
      // The run that stored a repeat may have died before a group got it, and groups read no log.
      if (kind == repeated)
        part.claims = std::make_shared<const qos::Claims>(qos::Claims{{}, true});
      qos::LatencyBook::Page* page = nullptr;
      pass_on(*table_.find(lane), page, part, now);
    } else if (kind == split) {
      waiting_ += empty_part_charge;
    } else if (kind == refused) {
      refuse_unstored(part, reason);
    } else {
      if (part.batch->retains()) retain_repeat(part, now);
      finish(part);
    }
  }
}

Intake::Source* Intake::find_source(const qos::Arrival& part) {
  const auto found = sources_.find(part.batch->provenance().publisher());
  return found != sources_.end() ? &found->second : nullptr;
}

BlockedTopics* Intake::blocked_topics_of(const qos::Arrival& part) {
  const Source* source = find_source(part);
  Session* session = source != nullptr ? source->session : nullptr;
  return session != nullptr && session->blocked ? &*session->blocked : nullptr;
}

void Intake::refuse_unstored(const qos::Arrival& part, const std::string& reason) {
  if (BlockedTopics* blocked = blocked_topics_of(part))
    part.wanted.for_each([&](std::size_t index) { blocked->block(*part.batch, index); });
  const wire::Provenance& provenance = part.batch->provenance();
  refuse_unstored(provenance.publisher(), provenance.first_sequence(), part.wanted, reason);
  finish(part, reason);
}

void Intake::refuse_unstored(PublisherId publisher, std::uint64_t first_sequence,
                             const protocol::Selection& messages, const std::string& reason) {
  counters_.publishes_refused += messages.size();
  const auto found = sources_.find(publisher);
  if (found == sources_.end()) return;
  Source& source = found->second;
  for (const wire::Run run : messages.runs()) {
    const Refused refused{run, wire::RefusalCause::storage, reason};
    if (source.session != nullptr)
      source.session->edge->handle_refused(*source.session, first_sequence, refused);
    source.remember(first_sequence, refused);
  }
}

std::string Intake::store_failure() const {
  return fmt::format("broker {} cannot write to its store: {}", self_.name, storage_.failure());
}

/// They are on their way and retained in memory, but the save that follows may not have them.
void Intake::refuse_bulky() {
  for (auto& [publisher, source] : sources_) {
    for (auto& [first_sequence, frame] : source.frames) {
      if (!saves_.reached(frame.saved_at))
        refuse_unstored(publisher, first_sequence, std::exchange(frame.bulky, {}), store_failure());
    }
  }
}

void Intake::pass_on(const qos::LaneSpec& spec, qos::LatencyBook::Page*& page, qos::Arrival& part,
                     Instant now) {
  part.terms = spec.terms_for(self_.id);
  // A publisher that is back after a restart here has not moved. Subscribers hear of whatever the
  // restart has lost before they get anything of this run.
  if (part.stay.first_sequence != 0 && !part.batch->durable()) {
    const Source* source = find_source(part);
    if (source != nullptr && source->returned) part.stay = {.retry = part.stay.retry};
  }
  bool wanted = false;
  const qos::SavePoint point =
      saves_.required_by([&] { wanted = route({self_.incarnation, spec.id}, part, now); });
  if (Unfinished* frame = point != qos::SavePoint::none ? frame_of(part) : nullptr)
    frame->saved_at = point;
  if (wanted) {
    if (page == nullptr) page = &latencies_.page({spec.policy.pattern, self_.name});
    page->add(part, now);
  }
  if (!part.for_groups_only()) marks_.observe(spec.id, part);
}

bool Intake::route(qos::LaneKey lane, qos::Arrival& part, Instant now) {
  if (part.wanted.size() > 1 && part.wanted.size() * summaries_.shares() > max_claims) {
    qos::Arrival early = part;
    qos::Arrival late = part;
    late.wanted = part.wanted.without_first(part.wanted.size() / 2);
    early.wanted = part.wanted.without(late.wanted);
    const bool wanted_early = route(lane, early, now);
    return route(lane, late, now) || wanted_early;
  }
  const std::span<const routing::Hit> local = dispatcher_.match(part, remote_);
  qos::ClaimsByBroker claims = groups_.assign(lane.lane, part, local, remote_.hits());
  const bool groups_only = part.for_groups_only();
  if (groups_only && !part.claims->groups.empty()) {
    counters_.dropped_for_group += part.wanted.size();
    for (const auto& [broker, claimed] : claims) {
      counters_.dropped_for_group -= claimed.groups.begin()->second.size();
    }
  }
  auto own = claims.extract(self_.id);
  if (own) part.claims = std::make_shared<const qos::Claims>(std::move(own.mapped()));
  if (own || !groups_only) dispatcher_.hand_out(lane, part, now);
  outbound_.push(lane.lane, part, remote_.hits(), claims, now);
  if (part.batch->retains() && !groups_only) retain(part, now);
  if (part.batch->holds_results()) {
    std::vector<BrokerId>& audience = results_.at(part.batch->provenance().first_offset()).audience;
    outbound_.append_destinations(audience);
    if (!local.empty()) audience.push_back(self_.id);
  }
  return !local.empty();
}

/// If a large one will be repeated, so must those behind it, or it would end up as the newest.
void Intake::note_if_bulky(const qos::Arrival& part, std::size_t index) {
  Unfinished* frame = frame_of(part);
  if (frame == nullptr) return;
  Source& source = sources_.at(part.batch->provenance().publisher());
  if (is_bulky(part.batch->message(index))) {
    source.last_bulky = part.batch->provenance().first_sequence();
  } else if (blocked_topics_of(part) == nullptr || !source.frames.contains(source.last_bulky)) {
    return;
  }
  frame->bulky = frame->bulky.united(protocol::Selection(protocol::run_of(index)));
}

void Intake::retain(const qos::Arrival& part, Instant now) {
  part.wanted.for_each([&](std::size_t index) {
    if (!part.batch->message(index).retain) return;
    note_if_bulky(part, index);
    saves_.require();
    retained::Entry entry = retained::Entry::of(part, index);
    entry.audience = outbound_.audience(index);
    if (retained_.merge(std::move(entry), now) == retained::Store::Outcome::no_room) {
      ++counters_.retained_dropped;
    }
  });
}

/// The log had the batch already, yet the broker may have died between storing it and retaining it.
void Intake::retain_repeat(const qos::Arrival& part, Instant now) {
  const wire::Provenance& provenance = part.batch->provenance();
  part.wanted.for_each([&](std::size_t index) {
    const protocol::MessageView message = part.batch->message(index);
    if (!message.retain) return;
    if (const retained::Entry* held = retained_.find(message.topic)) {
      const wire::Provenance& other = held->batch->provenance();
      if (other.publisher() == provenance.publisher()
              ? other.first_sequence() >= provenance.first_sequence() + index
              : other.time_ns() > provenance.time_ns())
        return;
    }
    retained_.merge_from_lane(retained::Entry::of(part, index), now);
    if (Unfinished* frame = frame_of(part)) frame->saved_at = saves_.require();
  });
}

void Intake::finish(const qos::Arrival& part, const std::string& refusal) {
  waiting_ -= charge_for(part);
  if (part.for_groups_only()) return;
  if (refusal.empty()) counters_.published += part.wanted.size();
  const wire::Provenance& provenance = part.batch->provenance();
  if (part.batch->holds_results()) {
    const auto results = results_.extract(provenance.first_offset());
    return results.mapped().done(results.mapped().audience, refusal);
  }
  had_publish_ = had_publish_ || refusal.empty();
  if (const auto held = reservations_.find(provenance.first_offset());
      held != reservations_.end()) {
    held->second.messages -= part.wanted.size();
    if (held->second.messages == 0) reserved_ -= reservations_.extract(held).mapped().bytes;
  }
  Unfinished* frame = frame_of(part);
  if (frame == nullptr) return;
  if (part.batch->durable()) sources_.at(provenance.publisher()).stored = true;
  frame->messages -= std::min(frame->messages, part.wanted.size());
  if (frame->messages > 0) return;
  if (saves_.reached(frame->saved_at)) {
    complete(provenance.publisher(), provenance.first_sequence());
  } else {
    unsaved_.emplace(frame->saved_at,
                     std::pair(provenance.publisher(), provenance.first_sequence()));
  }
}

Intake::Unfinished* Intake::frame_of(const qos::Arrival& part) {
  Source* source = find_source(part);
  if (source == nullptr) return nullptr;
  const auto frame = source->frames.find(part.batch->provenance().first_sequence());
  return frame == source->frames.end() ? nullptr : &frame->second;
}

void Intake::complete(PublisherId publisher, std::uint64_t first_sequence) {
  const auto found = sources_.find(publisher);
  if (found == sources_.end()) return;
  Source& source = found->second;
  const auto frame = source.frames.extract(first_sequence);
  if (!frame) return;
  source.bytes -= frame.mapped().bytes;
  owe_acknowledgement(publisher, source, first_sequence);
}

void Intake::owe_acknowledgement(PublisherId publisher, Source& source,
                                 std::uint64_t first_sequence) {
  if (source.to_acknowledge.empty()) owed_.push_back(publisher);
  source.to_acknowledge.push_back(first_sequence);
}

void Intake::acknowledge() {
  has_news_ = false;
  if (std::exchange(failures_seen_, saves_.failures()) != saves_.failures()) refuse_bulky();
  while (!unsaved_.empty() && saves_.reached(unsaved_.begin()->first)) {
    const auto [publisher, first_sequence] = unsaved_.extract(unsaved_.begin()).mapped();
    complete(publisher, first_sequence);
  }
  for (const PublisherId publisher : owed_) {
    const auto found = sources_.find(publisher);
    if (found == sources_.end()) continue;
    Source& source = found->second;
    if (source.session != nullptr && !source.to_acknowledge.empty()) {
      source.session->edge->handle_acknowledged(*source.session, source.to_acknowledge);
    }
    source.to_acknowledge.clear();
  }
  owed_.clear();
}

void Intake::handle_departure(PublisherId publisher, bool may_return) {
  const auto found = sources_.find(publisher);
  if (found == sources_.end()) return;
  departed_.erase(found->second.departure);
  if (!may_return) {
    sources_.erase(found);
    return;
  }
  found->second.session = nullptr;
  found->second.departure = ++departures_;
  departed_.emplace(departures_, publisher);
  if (departed_.size() > max_departed) {
    sources_.erase(departed_.extract(departed_.begin()).mapped());
  }
}

}  // namespace plait::broker

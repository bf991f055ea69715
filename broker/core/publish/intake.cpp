#include "broker/core/publish/intake.hpp"

namespace plait::broker {
namespace {

constexpr std::size_t part_overhead = sizeof(qos::Arrival) + sizeof(protocol::Batch);

qos::Arrival take_out(qos::Arrival& part, const protocol::Selection& messages) {
  qos::Arrival piece = part;
  piece.wanted = messages;
  part.wanted = part.wanted.without(messages);
  return piece;
}

}  // namespace

Intake::Intake(overlay::Overlay& overlay, qos::LaneTable& table, Distributor& distributor,
               Gate& gate, durable::LogWriter& log_writer, retained::Store& retained,
               store::Storage& storage, qos::SavePoints& saves, qos::Memory& memory,
               qos::Counters& counters)
    : self_(overlay.self()),
      connections_(overlay.connections()),
      table_(table),
      distributor_(distributor),
      gate_(gate),
      log_writer_(log_writer),
      retained_(retained),
      storage_(storage),
      clock_(storage.message_clock()),
      saves_(saves),
      memory_(memory),
      counters_(counters),
      conditions_(distributor, overlay.link_state(), memory),
      trail_(std::make_shared<const std::vector<std::string>>(1, self_.name)),
      parked_(gate, [this](const qos::Arrival& part, std::string_view topic) {
        if (!is_tracked(part)) return publishers_.handle_held(part, topic, now_);
        const Tracker& tracker = tracked(part).tracker;
        if (tracker.held) tracker.held(topic);
      }) {}

std::size_t Intake::waiting() const {
  return waiting_bytes_ + (queued_parts_ + parked_.size()) * part_overhead;
}

std::size_t Intake::waiting_with(const Session& session) const {
  if (parked_.has(qos::producer_of(session.publisher))) return waiting();
  return waiting_bytes_ - parked_.bytes() + queued_parts_ * part_overhead;
}

std::string Intake::why_full() const {
  return fmt::format("{} MiB of messages already wait here for consumers that are behind",
                     max_waiting() / MiB);
}

/// A client that only publishes is left unread instead, and one for which little waits is not the
/// cause.
bool Intake::has_room(const Session& session) const {
  const std::size_t bytes = publishers_.unacknowledged(session.publisher);
  return bytes <= protocol::publish_window_total &&
         (!session.listens() || bytes <= 2 * protocol::full_batch_size ||
          waiting_with(session) <= max_waiting());
}

std::vector<Refused> Intake::handle_publish(Session& session, const wire::PublishT& header,
                                            ByteView records, Now now, ByteView via) {
  const std::uint64_t first = header.first_sequence;
  if (header.count > protocol::max_batch_messages || first == 0 ||
      first > protocol::first_result / 2) {
    throw protocol::WireError("a batch has an impossible size or sequence");
  }
  Publisher& source = publishers_.attach(session, session.publisher);
  return first < source.next_sequence ? publishers_.answer_again(source, session.publisher, header)
                                      : take(source, session.publisher, header, records, via, now);
}

std::vector<Refused> Intake::handle_repeat(Session& session, PublisherId former,
                                           std::uint64_t sequence, ByteView record, Now now) {
  Publisher& source = publishers_.attach(session, former);
  source.next_sequence = sequence;
  source.epoch_labels.handle_repeat(sequence);
  return take(source, former, {.first_sequence = sequence, .count = 1, .retry = true}, record, {},
              now);
}

std::vector<Refused> Intake::take(Publisher& source, PublisherId publisher,
                                  const wire::PublishT& header, ByteView records, ByteView via,
                                  Now now) {
  Session& session = *source.session;
  const std::uint64_t first = header.first_sequence;
  const protocol::Selection all(protocol::run_between(0, header.count));
  const wire::Provenance provenance(publisher, first, self_.id, self_.incarnation, next_offset_, 0);
  auto batch = std::make_shared<protocol::Batch>(provenance, all, records, wire::Place(), via);
  const bool conditional = conditions_.handle_taken(*batch);
  if (conditional) {
    if (const auto owned =
            store::with_id_owner(*batch, store::id_owner(session.rights->login().user)))
      batch = std::make_shared<protocol::Batch>(provenance, all, *owned, wire::Place(), via);
  }
  if (source.bytes > protocol::publish_window_total + protocol::max_body_size) {
    throw protocol::WireError("it publishes beyond its window");
  }
  if (waiting() > max_waiting() && !has_room(session)) {
    ++counters_.clients_cut_off;
    connections_.close(session.connection, wire::CloseCause::limit, why_full());
    return {};
  }

  if (first > source.next_sequence) {
    source.epoch = {first, now.steady};
    source.returned = session.returning;
  }
  const qos::ProducerEpoch epoch{source.epoch.first, source.epoch.age(now.steady), header.retry};
  next_offset_ += header.count;
  source.next_sequence = first + header.count;

  std::vector<Refused> refused = vetting_.vet(session, *batch, conditional, now.steady);
  protocol::Selection barred;
  for (const Refused& each : refused) {
    barred.add(each.messages);
    source.remember(first, each);
  }
  counters_.publishes_refused += barred.size();
  const protocol::Selection taken = barred.empty() ? all : all.without(barred);
  if (taken.empty()) {
    publishers_.owe_acknowledgement(publisher, source, first);
    return refused;
  }
  stamp(*batch, now);
  enqueue({batch, taken, now.steady, trail_, epoch});
  source.frames.emplace_hint(source.frames.end(), first,
                             Publishers::Unfinished{taken.size(), records.size()});
  source.bytes += records.size();
  return refused;
}

void Intake::stamp(protocol::Batch& batch, Now now) {
  const WallTime at_least =
      batch.retains() ? retained_.time_to_replace(batch, clock_.read(now)) : WallTime();
  batch.set_time(clock_.take(batch.present().end(), now, at_least).time_since_epoch().count());
}

void Intake::enqueue(const qos::Arrival& arrival) {
  if (on_taken && !arrival.for_groups_only()) on_taken(arrival);
  Publisher* source = storage_.present() ? publishers_.publisher_of(arrival) : nullptr;
  // An edge's offer of a retained message is no new message for a log.
  for (qos::LanePart& part : arrival.latest_of > 0
                                 ? qos::LaneParts{{qos::LaneTable::plain_lane(), arrival.wanted}}
                                 : table_.split(*arrival.batch, arrival.wanted)) {
    if (source != nullptr) {
      source->epoch_labels.handle_taken(
          table_.find(part.lane)->policy.pattern,
          arrival.batch->provenance().first_sequence() + part.selection.end());
    }
    const bool durable = table_.find(part.lane)->policy.delivery == qos::Delivery::durable;
    const QueueKey key(part.lane, durable ? qos::Producer{} : qos::producer_of(*arrival.batch));
    const auto [queue, fresh] = queues_.try_emplace(key);
    if (fresh) fresh_.push_back(key);
    waiting_bytes_ += arrival.batch->size_of(part.selection);
    ++queued_parts_;
    queue->second.emplace_back(arrival).wanted = std::move(part.selection);
  }
}

void Intake::handle_table_change(std::span<const std::string> moved) {
  for (const qos::Policy& policy : table_.policies()) {
    const auto concerns = std::bind_front(protocol::overlap, std::string_view(policy.pattern));
    if (policy.delivery == qos::Delivery::durable && std::ranges::any_of(moved, concerns))
      publishers_.handle_move(policy.pattern);
  }
  std::vector<qos::Arrival> parts = parked_.take_all();
  for (auto& [key, queue] : std::exchange(queues_, {}))
    std::ranges::move(queue, std::back_inserter(parts));
  fresh_.clear();
  turns_.clear();
  queued_parts_ = 0;
  if (parts.empty()) lane_ends_.clear();
  std::map<std::uint64_t, qos::Arrival> by_offset;
  for (const qos::Arrival& part : parts) {
    if (part.wanted.empty()) continue;
    waiting_bytes_ -= part.batch->size_of(part.wanted);
    const auto [at, fresh] = by_offset.try_emplace(part.batch->provenance().first_offset(), part);
    if (!fresh) at->second.wanted = at->second.wanted.united(part.wanted);
  }
  for (const auto& [offset, arrival] : by_offset) enqueue(arrival);
}

bool Intake::must_wait(LaneId lane, const qos::Arrival& part) const {
  const qos::Delivery delivery = table_.find(lane)->policy.delivery;
  if (delivery == qos::Delivery::durable) return settling_;
  return delivery == qos::Delivery::reliable &&
         distributor_.holds(distributor_.split(lane, part).front().lane);
}

void Intake::admit(Now now) {
  now_ = now.steady;
  conditions_.advance(now.steady);
  for (const qos::Arrival& unclaimed : distributor_.take_unclaimed()) hand_back(unclaimed);
  take_log_news(now.steady);
  qos::Slice parked_slice;
  parked_.release([&](LaneId lane, qos::Arrival& part,
                      bool overtakes) { return offer(lane, part, overtakes, parked_slice, now); },
                  parked_slice, now.steady);

  qos::Slice slice;
  std::size_t waiting = 0;
  while (!slice.over() && waiting < fresh_.size() + turns_.size()) {
    std::deque<QueueKey>& line = fresh_.empty() ? turns_ : fresh_;
    const auto queue = queues_.find(line.front());
    line.pop_front();
    const LaneId lane = queue->first.first;
    if (overdraft_.defers(queue->first) || must_wait(lane, queue->second.front())) {
      ++waiting;
    } else {
      waiting = 0;
      const routing::Steps before = slice.spent();
      admit(lane, queue->second.front(), slice, now);
      overdraft_.note(queue->first, slice.spent() - before);
      if (queue->second.front().wanted.empty()) {
        queue->second.pop_front();
        --queued_parts_;
      }
    }
    if (queue->second.empty()) {
      queues_.erase(queue);
    } else {
      turns_.push_back(queue->first);
    }
  }
  unfinished_ = slice.over() || overdraft_.any();
  overdraft_.end_turn(slice);
  charge_ = qos::Memory::Charge(memory_, nullptr, this->waiting());
}

Instant Intake::next_deadline() const {
  if (has_news_ || unfinished_ || (settling_ && !log_writer_.storing())) return {};
  return parked_.next_deadline();
}

void Intake::admit(LaneId lane, qos::Arrival& part, qos::Slice& slice, Now now) {
  const qos::LaneSpec& spec = *table_.find(lane);
  if (spec.policy.delivery == qos::Delivery::durable && !part.for_groups_only()) {
    if (conditions_.may_concern(part))
      refuse_unheard(part, conditions_.unheard_among(*part.batch, part.wanted, slice));
    if (!part.wanted.empty()) store(spec, part);
    part.wanted = {};
    return;
  }
  parked_.divert(lane, part);
  if (part.wanted.empty()) return;
  const auto held = offer(lane, part, parked_.has(qos::producer_of(*part.batch)), slice, now);
  if (!held) return;
  // A query waits for its results, and the other two have been acknowledged to their publishers.
  if (waiting() <= max_waiting() + max_waiting() / 4 || is_tracked(part) || part.for_groups_only())
    return parked_.park(lane, part, *held);
  qos::Arrival refused = part;
  refused.wanted = held->messages;
  part.wanted = part.wanted.without(held->messages);
  // At QoS 0 no publisher takes a refusal as its cue to try again, so the message is lost.
  protocol::Selection lost;
  refused.wanted.for_each([&](std::size_t index) {
    if (part.batch->message(index).qos == protocol::Qos::at_most_once)
      lost.add(protocol::run_of(index));
  });
  distributor_.report_overflow(lane, refused, std::move(lost), now.steady);
  refuse_unstored(refused, why_full());
}

std::optional<Gate::Held> Intake::offer(LaneId lane, qos::Arrival& part, bool overtakes,
                                        qos::Slice& slice, Now now) {
  const qos::LaneSpec& spec = *table_.find(lane);
  qos::LaneParts sides = distributor_.split(lane, part);
  const LaneId side = sides.front().lane;
  protocol::Selection& messages = sides.front().selection;
  const bool conditional = conditions_.may_concern(part);
  if (conditional) messages = apply_conditions(part, messages, slice, now.steady);
  if (messages.empty()) return std::nullopt;
  Routed routed = distributor_.route(side, part, messages, slice);
  if (spec.policy.delivery == qos::Delivery::reliable) {
    if (auto held = gate_.check(side, part, routed, now.steady)) return held;
  }
  protocol::Selection rest = part.wanted.without(routed.local.messages);
  qos::Arrival piece = rest.empty() ? std::exchange(part, {}) : part;
  part.wanted = std::move(rest);
  piece.wanted = routed.local.messages;
  piece.epoch.overtakes = overtakes || sides.size() > 1;
  const std::uint64_t first_offset = piece.batch->provenance().first_offset();
  const qos::SavePoint saved_at = saves_.required_by([&] {
    pass_on(
        spec, side, piece, std::move(routed), [&](LaneId taken) { keep_order(taken, piece, now); },
        now.steady);
  });
  if (conditional) conditions_.handle_sent(piece, saved_at, now.steady);
  slice.spend(distributor_.take_work());
  finish(piece, first_offset);
  return std::nullopt;
}

protocol::Selection Intake::apply_conditions(qos::Arrival& part,
                                             const protocol::Selection& messages, qos::Slice& slice,
                                             Instant now) {
  Conditions::Sorted sorted = conditions_.sort(*part.batch, messages, slice, now);
  if (!sorted.duplicates.empty())
    leave_out_duplicates(take_out(part, sorted.duplicates), conditions_.saved_at());
  refuse_unheard(part, sorted.unheard);
  return std::move(sorted.passing);
}

void Intake::refuse_unheard(qos::Arrival& part, const protocol::Selection& requests) {
  if (requests.empty()) return;
  const qos::Arrival unheard = take_out(part, requests);
  publishers_.refuse_unheard(unheard);
  finish(unheard, unheard.batch->provenance().first_offset(), "nobody listens");
}

void Intake::leave_out_duplicates(const qos::Arrival& part, qos::SavePoint saved_at) {
  publishers_.note_duplicates(part, saved_at);
  finish(part, part.batch->provenance().first_offset(), "a duplicate");
}

void Intake::keep_order(LaneId lane, qos::Arrival& part, Now now) {
  // Results are known by their sequences.
  if (part.batch->holds_results()) return;
  std::uint64_t& end = lane_ends_[lane];
  if (const wire::Provenance old = part.batch->provenance();
      old.first_offset() + part.wanted.first() <
      std::max(end, part.batch->retains() ? retained_end_ : 0)) {
    if (part.batch.use_count() > 1) part.batch = part.batch->part(part.wanted, {});
    // Nobody else has it.
    const auto batch = std::const_pointer_cast<protocol::Batch>(part.batch);
    batch->set_provenance({old.publisher(), old.first_sequence(), self_.id, self_.incarnation,
                           next_offset_, old.time_ns()});
    if (!part.for_groups_only()) stamp(*batch, now);
    next_offset_ += part.wanted.end();
  }
  end = part.batch->provenance().first_offset() + part.wanted.end();
  if (part.batch->retains()) retained_end_ = end;
}

void Intake::pass_on(const qos::LaneSpec& spec, LaneId lane, qos::Arrival& part, Routed routed,
                     const std::function<void(LaneId)>& prepare, Instant now) {
  // A publisher that is back after a restart here has not moved. Subscribers hear of whatever the
  // restart has lost before they get anything of this incarnation.
  if (part.epoch.first_sequence != 0 && !part.batch->durable()) {
    const Publisher* source = publishers_.publisher_of(part);
    if (source != nullptr && source->returned)
      part.epoch = {.retry = part.epoch.retry, .overtakes = part.epoch.overtakes};
  }
  if (part.batch->retains() && !part.for_groups_only()) {
    part.wanted.for_each([&](std::size_t index) {
      if (part.batch->message(index).retain) publishers_.note_if_bulky(part, index);
    });
  }
  const std::uint64_t first_offset = part.batch->provenance().first_offset();
  const Distributor::Sent sent =
      distributor_.send(spec, lane, part, std::move(routed), prepare, now);
  if (Publishers::Unfinished* frame =
          sent.saved_at != qos::SavePoint::none ? publishers_.frame_of(part) : nullptr)
    frame->saved_at = sent.saved_at;
  if (!is_tracked(part)) return;
  Distributor::Sent& all = tracked_.at(first_offset).outcome.sent;
  all.saved_at = std::max(all.saved_at, sent.saved_at);
  std::ranges::copy(sent.audience, std::back_inserter(all.audience));
  std::ranges::copy(sent.fence, std::back_inserter(all.fence));
}

void Intake::finish(const qos::Arrival& part, std::uint64_t first_offset,
                    const std::string& refusal) {
  waiting_bytes_ -= part.batch->size_of(part.wanted);
  if (part.for_groups_only()) return;
  if (refusal.empty()) counters_.published += part.wanted.size();
  const bool own_results = part.batch->holds_results() && part.batch->edge().empty();
  had_publish_ = had_publish_ || (refusal.empty() && !own_results);
  vetting_.release(first_offset, part.wanted.size());
  if (!is_tracked(part)) return publishers_.finish(part);
  Tracked& tracked = tracked_.at(first_offset);
  if (!refusal.empty()) tracked.outcome.refusal = refusal;
  if ((tracked.messages -= part.wanted.size()) > 0) return;
  const auto over = tracked_.extract(first_offset);
  over.mapped().tracker.done(over.mapped().outcome);
}

std::uint64_t Intake::policies_digest() const {
  std::string text;
  for (const qos::Policy& policy : table_.policies()) {
    const bool stores = policy.delivery == qos::Delivery::durable && storage_.present();
    text += fmt::format("{}#{} {} {} {} {} {};", policy.pattern, to_string(policy.routing),
                        to_string(policy.delivery), policy.budget.value_or(0s).count(),
                        policy.path_count(), policy.copies, stores);
  }
  return protocol::stable_hash(text) | 1U;
}

}  // namespace plait::broker

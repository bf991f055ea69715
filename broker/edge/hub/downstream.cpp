// What a Downstream does while its hub serves the edge. standing_by.cpp has the marks.
#include "broker/edge/hub/downstream.hpp"

#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

/// A lane with less than this always has room, so a light flow waits for no other.
constexpr std::size_t light_lane = 32 * KiB;
/// Of all the lanes to one edge.
constexpr std::size_t lanes_window = 4 * qos::edge_lane_window;
constexpr Duration origin_memory = 1min;
constexpr std::size_t claims_remembered = 100'000;
constexpr std::size_t max_marks = 1024;

}  // namespace

Downstream::Lanes::Lanes(Downstream& owner, const LinkSettings& settings)
    : outbound(settings.qos, owner.link_.overlay.self(), owner.table_, owner.link_.router,
               owner.destination_, owner.link_.forwarder, settings.meter, owner.memory_,
               owner.counters_),
      side_lanes(settings.qos, outbound) {
  outbound.take_budgets_of(owner.hub_, owner.link_.hop);
}

Downstream::Downstream(EdgeLink& link, const LinkSettings& settings, BrokerId hub, Session& session,
                       Subscriptions& subscriptions, qos::LaneTable& table, qos::Memory& memory,
                       qos::Counters& counters, CoverCheck::Core core, std::uint64_t salt)
    : link_(link),
      settings_(settings),
      hub_(hub),
      session_(session),
      subscriptions_(subscriptions),
      table_(table),
      memory_(memory),
      counters_(counters),
      core_(core),
      salt_(salt),
      claimed_(claims_remembered) {
  destination_.apply({.broker = link.id});
}

void Downstream::handle_restart(Incarnation incarnation, std::uint64_t store, Instant now) {
  Outbox& outbox = session_.outbox;
  destination_.pass_on(link_.id, incarnation);
  incarnation_ = incarnation;
  if (lanes_) lanes_->outbound.handle_restart(link_.id, incarnation);
  inherited_until_ = outbox.last_number();
  restarted_at_ = now;
  if (Bytes via = protocol::Via{store, link_.name}.encode(); std::exchange(via_, via) == via)
    return;
  resting_.reset();
  outbox.withdraw([](const QueuedDelivery& queued) { return !queued.grouped; }, now);
}

std::vector<qos::Parcel> Downstream::serve() {
  std::vector<qos::Parcel> claimed = stand_by();
  lanes_ = resting_ ? std::move(resting_) : std::make_unique<Lanes>(*this, settings_);
  lanes_->outbound.handle_restart(link_.id, incarnation_);
  lanes_->queries.clear();
  inherited_until_ = session_.outbox.last_number();
  passed_.clear();
  return claimed;
}

std::vector<qos::Parcel> Downstream::stand_by() {
  std::vector<qos::Parcel> claimed = handle_away();
  if (lanes_) rest();
  asking_ = false;
  ask_at_ = never;
  return claimed;
}

std::vector<qos::Parcel> Downstream::handle_away() {
  if (!lanes_) return {};
  std::vector<qos::Parcel> claimed;
  for (qos::LaneSender* sender : lanes_->outbound.senders_to(link_.id))
    std::ranges::move(sender->withdraw_claims(), std::back_inserter(claimed));
  return claimed;
}

void Downstream::handle_table_change(std::span<const std::string> moved) {
  Lanes* lanes = lanes_ ? lanes_.get() : resting_.get();
  if (lanes == nullptr) return;
  lanes->outbound.take_budgets_of(hub_, link_.hop);
  lanes->outbound.handle_table_change(moved);
  if (!lanes->outbound.idle()) link_.stir();
}

void Downstream::handle(const wire::AckT& ack, Instant now) {
  if (!lanes_) return;
  const std::size_t before = backlog();
  lanes_->outbound.handle_ack(link_.id, ack, now);
  // The outbox may wait for one lane, while the edge takes what that has to follow in another.
  if (backlog() < before) session_.outbox.handle_progress(now);
}

bool Downstream::is_behind(LaneId lane, const protocol::Batch& batch) const {
  const Outbox& outbox = session_.outbox;
  if (!outbox.has_unwritten()) return false;
  const auto found = behind_.find({qos::producer_of(batch), lane});
  const std::uint64_t until =
      table_version_ != table_.version() ? outbox.last_number() : in_order_until_;
  return std::max(until, found != behind_.end() ? found->second : 0) > outbox.written_number();
}

bool Downstream::has_room(LaneId lane, bool latest) const {
  const qos::LaneSender* sender = lanes_->outbound.owing(lane, link_.id);
  if (sender == nullptr || sender->bytes() < light_lane) return true;
  const qos::Backlog& all = *lanes_->outbound.backlog_of(link_.id);
  return !latest && !memory_.tight() && sender->bytes() < qos::edge_lane_window &&
         (sender->plan().terms.budgeted() || all.bytes() < lanes_window);
}

bool Downstream::has_room(const QueuedDelivery& queued, const qos::LaneParts& parts) const {
  return std::ranges::all_of(parts, [&](const qos::LanePart& part) {
    const qos::LaneParts sides =
        lanes_->side_lanes.split(part.lane, *queued.arrival.batch, part.selection);
    return std::ranges::all_of(
        sides, [&](const qos::LanePart& side) { return has_room(side.lane, queued.latest); });
  });
}

bool Downstream::take(QueuedDelivery queued, Instant now) {
  Outbox& outbox = session_.outbox;
  link_.stir();
  const protocol::BatchPtr batch = queued.arrival.batch;
  const wire::Provenance& provenance = batch->provenance();
  const qos::LaneParts parts = table_.split(*batch, queued.arrival.wanted);
  // The edge fetches whatever durable messages it has missed.
  if (batch->durable()) {
    if (lanes_ && link_.link() != nullptr) send_durable(queued, parts, now);
    return true;
  }
  if (marks_.size() >= max_marks) marks_.clear();
  if (!queued.grouped)
    marks_[{provenance.incarnation(), queued.lane}] =
        provenance.first_offset() + queued.arrival.wanted.end();
  if (lanes_) {
    if (outbox.has_unwritten()) drain(now);
    const auto waits = [&](const qos::LanePart& part) { return is_behind(part.lane, *batch); };
    if (std::ranges::none_of(parts, waits) && has_room(queued, parts)) {
      send(queued, parts, false, now);
      return true;
    }
  }
  if (std::exchange(table_version_, table_.version()) != table_.version())
    in_order_until_ = outbox.last_number();
  if (behind_.size() > (2 * outbox.slots().size()) + 64) {
    const std::uint64_t first = outbox.slots().empty() ? UINT64_MAX : outbox.slots().front().number;
    std::erase_if(behind_, [&](const auto& flow) { return flow.second < first; });
  }
  const bool kept = outbox.add(std::move(queued), now);
  for (const qos::LanePart& part : parts)
    behind_[{qos::producer_of(*batch), part.lane}] = outbox.last_number();
  return kept;
}

void Downstream::send(const QueuedDelivery& queued, const qos::LaneParts& parts, bool inherited,
                      Instant now) {
  const protocol::Batch& batch = *queued.arrival.batch;
  const Subscription* member = subscriptions_.find(session_, queued.targets.front().subscription());
  // The messages of members that have left have been handed back.
  if (queued.grouped ? member == nullptr : session_.subscriptions.empty()) return;
  origins_[batch.provenance().origin()] = now;
  const protocol::BatchPtr sent =
      session_.has_published(batch) ? as_returned(batch) : queued.arrival.batch;
  for (const qos::LanePart& part : parts) {
    for (qos::LanePart& side : lanes_->side_lanes.split(part.lane, batch, part.selection)) {
      // This broker has told the edge if a publisher's move may have lost anything.
      qos::Arrival piece{
          .batch = sent,
          .wanted = std::move(side.selection),
          .born = queued.arrival.born,
          .trail = queued.arrival.trail,
          .inherited = inherited || queued.arrival.inherited || queued.arrival.born < restarted_at_,
          .latest_of = queued.arrival.latest_of};
      qos::ClaimsByBroker claims;
      if (queued.grouped) {
        claims[link_.id] = {{{member->group, piece.wanted}}, true};
        piece.wanted.for_each(
            [&](std::size_t index) { ++claimed_[digest_of(batch, index, member->group)]; });
      }
      const LaneId lane =
          lanes_->side_lanes.enter(part.lane, side.lane, piece, batch.size_of(piece.wanted), now);
      lanes_->outbound.push(lane, piece, {{link_.id, piece.wanted}}, claims, now);
    }
  }
}

/// The site's own member may have had later messages of that publisher, and the edge would then
/// take these for repeats.
protocol::BatchPtr Downstream::as_returned(const protocol::Batch& batch) {
  const wire::Provenance& old = batch.provenance();
  return batch.relabelled({session_.publisher,
                           std::exchange(next_returned_, next_returned_ + batch.present().end()),
                           old.origin(), old.incarnation(), old.first_offset(), old.time_ns()});
}

void Downstream::send_durable(const QueuedDelivery& queued, const qos::LaneParts& parts,
                              Instant now) {
  // A log is one ordered stream, whatever this broker's policies make of its topics.
  const LaneId lane = parts.front().lane;
  tell_skipped(now);
  if (!lanes_->skipped.contains(lane) && has_room(lane, false)) {
    lanes_->outbound.push(lane, queued.arrival, {{link_.id, queued.arrival.wanted}}, {}, now);
  } else {
    lanes_->skipped.insert(lane);
  }
}

void Downstream::tell_skipped(Instant now) {
  std::erase_if(lanes_->skipped, [&](LaneId lane) {
    const bool gone = table_.find(lane) == nullptr;
    if (!gone && !has_room(lane, true)) return false;
    const qos::Loss loss{gone ? std::string_view() : table_.find(lane)->policy.pattern,
                         protocol::hubs_name, wire::GapCause::origin_overflow, 0, true};
    lanes_->outbound.send_loss(link_.id, gone ? qos::LaneTable::plain_lane() : lane,
                               qos::to_wire(loss, now), false, now);
    return true;
  });
}

bool Downstream::tell(const qos::Loss& loss, Instant now) {
  // An edge resets its cursors whenever a hub begins to serve it.
  if (!lanes_ || (link_.link() == nullptr && loss.durable)) return loss.durable;
  if (!has_room(qos::Outbound::notice_lane(), false)) return false;
  wire::LossT notice = qos::to_wire(loss, now);
  for (std::vector<std::string>* patterns : {&notice.patterns, &notice.told}) {
    std::erase_if(*patterns, [&](const std::string& pattern) {
      return !session_.rights->allows_part(Action::subscribe, pattern);
    });
  }
  send_loss(notice, now);
  link_.stir();
  return loss.durable || !session_.outbox.has_unwritten();
}

void Downstream::send_gap(const wire::GapT& gap, Instant now) {
  const Subscription* subscription = subscriptions_.find(session_, gap.subscription);
  send_loss(qos::to_wire({subscription != nullptr ? subscription->pattern : std::string_view(),
                          gap.origin, gap.cause, gap.count},
                         now),
            now);
}

/// No later message overtakes the notice, and it follows the earlier ones in their lanes too.
void Downstream::send_loss(const wire::LossT& loss, Instant now) {
  qos::Outbound& outbound = lanes_->outbound;
  const LaneId own_lane = qos::Outbound::notice_lane();
  const qos::Loss read = qos::from_wire(loss, now);
  std::vector<LaneId> busy;
  for (const qos::LaneSpec* lane : outbound.lanes_owing(link_.id)) {
    const bool concerned = read.any_pattern(std::bind_front(&qos::LaneSpec::may_carry, lane));
    if (concerned && lane->id != own_lane && lane->policy.delivery == qos::Delivery::reliable &&
        !has_room(lane->id, true) && !loss.durable)
      busy.push_back(lane->id);
  }
  for (const LaneId lane : busy) outbound.send_loss(link_.id, lane, loss, false, now);
  outbound.send_loss(link_.id, own_lane, loss, true, now);
}

void Downstream::drain(Instant now) {
  Outbox& outbox = session_.outbox;
  unfinished_ = false;
  for (qos::Slice slice; outbox.has_unwritten(); slice.spend(qos::Slice::per_batch)) {
    unfinished_ = slice.over();
    if (unfinished_) return;
    const auto* next = std::get_if<QueuedDelivery>(&outbox.at(outbox.written() + 1));
    if (next != nullptr ? !has_room(*next, table_.split(*next->arrival.batch, next->arrival.wanted))
                        : !has_room(qos::Outbound::notice_lane(), false))
      return;
    const Outbox::Item* item = outbox.take(now);
    if (item == nullptr) return;
    if (const auto* gap = std::get_if<wire::GapT>(item)) send_gap(*gap, now);
    if (const auto* queued = std::get_if<QueuedDelivery>(item);
        queued != nullptr && queued->retained) {
      const qos::Arrival& arrival = queued->arrival;
      Bytes record;
      const wire::RecalledT missed{
          .entries = {
              retained::Entry{arrival.batch, arrival.born, arrival.trail}.to_wire(record, now)}};
      link_.send_bulk(missed, record);
    } else if (queued != nullptr) {
      send(*queued, table_.split(*queued->arrival.batch, queued->arrival.wanted),
           outbox.written_number() <= inherited_until_, now);
    }
    outbox.consume(outbox.written(), now);
  }
  outbox.handle_drained(now);
  behind_.clear();
}

void Downstream::advance(Instant now, bool subscribed) {
  if (!lanes_) {
    prune(now);
    return ask_if_due(subscribed, now);
  }
  tell_skipped(now);
  drain(now);
  answer_queries(now);
  if (stopping_ || !lanes_->queries.empty()) lanes_->outbound.hurry(now);
  lanes_->outbound.advance(now);
}

Instant Downstream::next_deadline() const {
  if (!lanes_) return ask_at_;
  Instant deadline = unfinished_ ? Instant() : lanes_->outbound.next_deadline();
  for (const Query& query : lanes_->queries) {
    if (query.check) deadline = std::min(deadline, query.check->next_deadline());
  }
  return deadline;
}

std::set<BrokerId> Downstream::origins(Instant now) const {
  std::set<BrokerId> recent;
  for (const auto& [broker, heard] : origins_) {
    if (now < heard + origin_memory) recent.insert(broker);
  }
  return recent;
}

std::uint64_t Downstream::digest_of(const protocol::Batch& batch, std::size_t index,
                                    GroupId group) const {
  Bytes text;
  protocol::store(text, salt_);
  protocol::store(text, group);
  protocol::store(text, batch.provenance().time_ns());
  protocol::append_record(text, batch.message(index));
  return protocol::stable_hash(text);
}

bool Downstream::take_back(const protocol::Batch& batch, std::size_t index, GroupId group) {
  std::uint32_t& sent = claimed_[digest_of(batch, index, group)];
  if (sent == 0) return false;
  --sent;
  return true;
}

std::size_t Downstream::backlog() {
  const qos::Backlog* in_lanes = lanes_ ? lanes_->outbound.backlog_of(link_.id) : nullptr;
  return session_.outbox.backlog().bytes() + (in_lanes != nullptr ? in_lanes->bytes() : 0);
}

}  // namespace plait::broker::edge

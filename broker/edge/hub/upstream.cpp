#include "broker/edge/hub/upstream.hpp"

#include "protocol/properties.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t publishers_remembered = 4096;
/// Unsettled, of all the lanes of one edge. A lane with less than `light_custody` may go further.
constexpr std::size_t custody_limit = 4 * qos::edge_lane_window;
constexpr std::size_t light_custody = 32 * KiB;
/// A broker that is slower than this has its messages from the hub alone, as from any origin.
constexpr Duration longest_custody = 3s;
constexpr std::size_t max_done_groups = 32;
constexpr Duration store_retry = 5s;

}  // namespace

Upstream::Term::Term(Upstream& owner)
    : inbound(owner.settings_.qos, owner.settings_.overlay.forget_after, owner.link_.overlay, owner,
              nullptr, owner.outlet_.saves, owner.memory_, owner.counters_),
      arrears(owner.link_, owner.outlet_.outbound),
      held(owner.link_),
      publishers(publishers_remembered) {}

void Upstream::begin_term(bool serves) {
  term_ = serves ? std::make_unique<Term>(*this) : nullptr;
  check_at_ = never;
  failure_.clear();
}

void Upstream::handle_data(overlay::Link& link, protocol::Frame& frame, Instant now) {
  wire::DataT& header = *frame.content.AsData();
  if (header.destinations.size() != 1 || header.destinations.front().path.size() != 1 ||
      header.stripe.count() > 0 || qos::lane_of(header).origin != link.incarnation ||
      header.provenance.first_sequence() >= 2 * protocol::first_result)
    throw protocol::WireError("an edge sends only its own lanes, and only to its hub");
  header.owner = link.incarnation;
  if (const std::optional<qos::Transit> transit = link_.forwarder.receive(link, frame, now);
      transit && term_ && !stopping_)
    term_->inbound.handle_data(*transit, now);
}

/// A subscription that the edge knew nothing of may be owed one.
bool Upstream::awaits_gap(qos::LaneKey key, const qos::Arrival& next) const {
  // The edge keeps a notice that this hub could only hold in memory.
  if (qos::is_loss_notice(*next.batch)) return !losses_.ready();
  if (next.batch->durable()) return false;
  const auto& [incarnation, notices] = term_->notices;
  return view_.may_have_omitted_before(next) ||
         (notices.until() > 0 && key.origin == incarnation &&
          !term_->inbound.delivered({incarnation, notices.lane()}, notices.stream(),
                                    notices.until()));
}

bool Upstream::hold(qos::LaneKey key) const {
  if (*in_intake_ >= 4 * custody_limit) return true;
  const auto lane = term_->lanes.find(key);
  if (lane == term_->lanes.end() || lane->second.passages.empty())
    return term_->bytes >= 4 * custody_limit;
  const std::size_t bytes = lane->second.bytes;
  return lane->second.refused || bytes >= qos::edge_lane_custody ||
         term_->bytes >= (bytes < light_custody ? 2 : 1) * custody_limit ||
         outlet_.intake.crowded();
}

qos::Subscribers::Custody Upstream::custody(qos::LaneKey key) const {
  const auto lane = term_->lanes.find(key);
  return lane != term_->lanes.end() ? lane->second.custody : Custody{UINT64_MAX, UINT64_MAX};
}

protocol::Selection Upstream::deliver(qos::LaneKey key, const qos::Arrival& arrival,
                                      qos::Slice& slice, Instant now) {
  slice.spend(qos::Slice::per_batch + (2 * arrival.wanted.size()));
  if (now > arrival.expiry()) {
    counters_.expired += arrival.wanted.size();
    const std::string_view topic = arrival.batch->message(arrival.wanted.first()).topic;
    report({arrival.batch->single_topic() ? topic : "",
            {},
            wire::GapCause::expired,
            arrival.wanted.size()},
           now);
  } else if (arrival.for_groups_only()) {
    hand_back(arrival);
  } else if (qos::Arrival own = translate(key, arrival); own.batch) {
    Lane& lane = term_->lanes[key];
    const std::size_t bytes = own.batch->footprint();
    ++lane.custody.taken;
    lane.bytes += bytes;
    term_->bytes += bytes;
    publish(lane.passages.emplace_back(std::make_shared<Passage>(
        Passage{std::move(own), bytes, key, arrival.batch->provenance().publisher()})));
  }
  return arrival.wanted;
}

void Upstream::report(const qos::Loss& loss, Instant now) {
  losses_.report(loss, now);
}

/// A member needs no right to publish, so the edge may give back only what it was given.
void Upstream::hand_back(const qos::Arrival& arrival) {
  const protocol::Batch& batch = *arrival.batch;
  for (const auto& [group, claimed] : arrival.claims->groups) {
    protocol::Selection given;
    protocol::Selection own;
    claimed.shared_with(arrival.wanted).for_each([&, id = group](std::size_t index) {
      if (downstream_.take_back(batch, index, id)) {
        given.add(protocol::run_of(index));
      } else if (session_.rights->allows(Action::publish, batch.message(index).topic)) {
        own.add(protocol::run_of(index));
      }
    });
    link_.spend((1us * static_cast<int>(1 + claimed.size())) +
                (1ns * static_cast<int>(batch.footprint())));
    if (!own.empty() && outlet_.intake.crowded())
      report({{}, {}, wire::GapCause::origin_overflow, std::exchange(own, {}).size()}, now_.steady);
    for (const auto& [messages, time, via] : {std::tuple(&given, batch.taken(), ByteView()),
                                              std::tuple(&own, now_.wall, downstream_.own_via())}) {
      if (messages->empty()) continue;
      Bytes records;
      batch.append_records(records, *messages);
      const wire::Provenance provenance({}, 0, {}, {}, 0, time.time_since_epoch().count());
      outlet_.intake.hand_back({.batch = std::make_shared<const protocol::Batch>(
                                    provenance, *messages, records, wire::Place(), via),
                                .wanted = *messages,
                                .born = arrival.born},
                               group);
    }
  }
}

bool Upstream::may_retain(const qos::Arrival& arrival, std::size_t index) {
  const protocol::MessageView message = arrival.batch->message(index);
  const wire::Provenance& provenance = arrival.batch->provenance();
  const Retained ours{provenance.incarnation(), provenance.first_offset() + index, arrival.born};
  // An offer takes another lane than the site's later messages may, and those may not be stored
  // yet. Times of birth are estimates, so offsets decide where they can.
  Retained& newest = newest_retained_[protocol::stable_hash(message.topic)];
  const bool comparable = newest.incarnation == ours.incarnation;
  if (comparable ? ours.offset < newest.offset : arrival.latest_of > 0 && ours.born < newest.born)
    return false;
  const bool follows = comparable && ours.offset > newest.offset;
  newest = ours;
  const retained::Entry* held = outlet_.retained.find(message.topic);
  if (held == nullptr) return true;
  if (!session_.has_published(*held->batch)) return held->born <= arrival.born + qos::age_error;
  const bool is_repeat = arrival.latest_of > 0 && held->message().payload == message.payload &&
                         held->born > arrival.born - qos::age_error;
  return follows || !is_repeat;
}

Bytes Upstream::added_properties(const protocol::MessageView& message, const qos::Arrival& arrival,
                                 std::size_t index) const {
  protocol::Properties added;
  // Ids count for one user of one edge.
  if (const protocol::Properties given = protocol::decode_properties(message.properties); given.id)
    added.id_owner =
        protocol::stable_hash(fmt::format("{}/{}", link_.name, given.id_owner.value_or(0)));
  Bytes groups;
  if (arrival.claims && arrival.batch->durable() &&
      arrival.claims->groups.size() <= max_done_groups &&
      session_.rights->allows(Action::subscribe, message.topic)) {
    for (const auto& [group, done] : arrival.claims->groups) {
      if (done.contains(protocol::Selection(protocol::run_of(index))))
        protocol::store(groups, group);
    }
  }
  if (!groups.empty()) added.done_by = groups;
  return protocol::encode_properties(added);
}

PublisherId Upstream::id_of(std::uint64_t secret, bool results) {
  if (results && !std::exchange(result_publishers_[secret], true)) link_.spend(2ms);
  return protocol::publisher_with(secret);
}

qos::Arrival Upstream::translate(qos::LaneKey key, const qos::Arrival& arrival) {
  const protocol::Batch& batch = *arrival.batch;
  const wire::Provenance& claimed = batch.provenance();
  const std::uint64_t proof = protocol::Via::decode(batch.via()).token;
  const std::uint64_t secret = proof != 0 ? proof : static_cast<std::uint64_t>(claimed.publisher());
  Publisher& publisher = term_->publishers[secret];
  if (publisher.id == PublisherId::none || batch.holds_results())
    publisher.id = id_of(secret, batch.holds_results());

  qos::Arrival own{.wanted = arrival.wanted,
                   .born = arrival.born,
                   .epoch = arrival.epoch,
                   .latest_of = arrival.latest_of};
  own.epoch.retry = own.epoch.retry || arrival.inherited || batch.durable();
  if (arrival.claims && arrival.claims->served && !batch.durable()) own.claims = arrival.claims;
  protocol::Via via = protocol::Via::decode(downstream_.own_via());
  const std::string_view first_topic = batch.message(arrival.wanted.first()).topic;
  if (arrival.latest_of == 0 &&
      outlet_.table.lane_of(first_topic).policy.delivery == qos::Delivery::durable) {
    // Another hub's log may have what lies before, so each term is a producer epoch to readers.
    if (std::exchange(publisher.edge_epoch, arrival.epoch.first_sequence) !=
            arrival.epoch.first_sequence ||
        publisher.epoch == 0)
      publisher.epoch = claimed.first_sequence() + arrival.wanted.first();
    own.epoch.first_sequence = publisher.epoch;
    if (!batch.durable()) via.token ^= protocol::Via::unlogged;
  } else if (arrival.latest_of == 0) {
    const auto source = static_cast<std::uint64_t>(link_.overlay.self().incarnation) +
                        static_cast<std::uint64_t>(key.origin) + arrival.epoch.first_sequence;
    own.wanted = passed_.sort(batch, arrival.wanted, {source, true}).fresh;
    // The edge has retained a publisher's retry, though it may have offered an older value since
    // the first try. Other brokers know it for a repeat.
    if (arrival.epoch.retry && batch.retains()) {
      arrival.wanted.for_each([&](std::size_t index) {
        if (batch.message(index).retain)
          own.wanted = own.wanted.united(protocol::Selection(protocol::run_of(index)));
      });
    }
    counters_.duplicates += arrival.wanted.size() - own.wanted.size();
  }

  Bytes records;
  Bytes properties;
  std::exchange(own.wanted, {}).for_each([&](std::size_t index) {
    protocol::MessageView message = batch.message(index);
    if (message.retain && !may_retain(arrival, index)) {
      if (arrival.latest_of > 0) return;
      message.retain = false;
    }
    // The last of a property counts.
    if (const Bytes added = added_properties(message, arrival, index); !added.empty()) {
      properties.assign(message.properties).append(added);
      if (properties.size() > protocol::max_attributes_size) return;
      message.properties = properties;
    }
    protocol::append_record(records, message);
    own.wanted.add(protocol::run_of(index));
  });
  if (own.wanted.empty() || records.size() > protocol::max_body_size) return {};
  own.batch = std::make_shared<protocol::Batch>(
      wire::Provenance(publisher.id, claimed.first_sequence(), {}, {}, 0, 0), own.wanted, records,
      wire::Place(), via.encode());
  return own;
}

void Upstream::publish(const std::shared_ptr<Passage>& passage) {
  const auto done = [this, weak = std::weak_ptr(passage), count = in_intake_,
                     bytes = passage->bytes](const Intake::Outcome& outcome) {
    *count -= bytes;
    const std::shared_ptr<Passage> alive = weak.lock();
    if (!alive) return;
    alive->outcome = outcome;
    Lane& lane = term_->lanes.at(alive->lane);
    lane.waiting -= bytes;
    lane.refused = lane.refused || !outcome.unstored.empty();
    link_.stir();
  };
  const auto held = [this, weak = std::weak_ptr(passage)](std::string_view topic) {
    if (const std::shared_ptr<Passage> alive = weak.lock())
      term_->held.add(alive->lane, alive->publisher, topic);
  };
  const auto blocked = [this, weak = std::weak_ptr(passage)] {
    const std::shared_ptr<Passage> alive = weak.lock();
    return !alive || term_->lanes.at(alive->lane).refused;
  };
  term_->lanes.at(passage->lane).waiting += passage->bytes;
  *in_intake_ += passage->bytes;
  // Nobody else has it yet.
  const auto batch = std::const_pointer_cast<protocol::Batch>(passage->arrival.batch);
  for (const Refused& refused :
       outlet_.intake.relay(session_, batch, passage->arrival, {done, held, blocked}, now_)) {
    if (!std::exchange(told_of_denial_, true))
      link_.overlay.effects().log(overlay::Severity::warning, "refused messages of edge {}: {}",
                                  link_.name, refused.reason);
    if (refused.cause != wire::RefusalCause::not_authorized)
      report(
          {batch->message(refused.messages.first()).topic, {}, wire::GapCause::origin_overflow, 0},
          now_.steady);
  }
}

bool Upstream::is_settled(const Passage& passage) {
  const Distributor::Sent& sent = passage.outcome.value().sent;
  const bool overdue = now_.steady >= passage.since + longest_custody;
  const auto has_arrived = [&](const qos::Outbound::Stretch& stretch) {
    return outlet_.outbound.consumed(stretch) ||
           ((overdue || !outlet_.link_state.reachable(stretch.destination)) &&
            term_->arrears.take_over(stretch));
  };
  return std::ranges::count_if(sent.fence, has_arrived) == std::ssize(sent.fence) &&
         (outlet_.saves.reached(sent.saved_at) || outlet_.saves.failing());
}

void Upstream::settle(Lane& lane) {
  const Instant now = now_.steady;
  for (; !lane.passages.empty() && lane.passages.front()->outcome; lane.passages.pop_front()) {
    Passage& first = *lane.passages.front();
    if (const Intake::Outcome& outcome = first.outcome.value(); !outcome.unstored.empty()) {
      if (std::exchange(failure_, outcome.refusal) != outcome.refusal)
        link_.overlay.effects().log(overlay::Severity::warning,
                                    "edge {} keeps its durable messages for now: {}", link_.name,
                                    failure_);
      lane.retry_at = std::min(lane.retry_at, now + store_retry);
      break;
    }
    if (first.since == Instant()) {
      for (const std::shared_ptr<Passage>& each : lane.passages) {
        if (each->outcome && each->since == Instant()) each->since = now;
      }
    }
    if (!is_settled(first)) {
      check_at_ = std::min(check_at_, now + std::clamp<Duration>((now - first.since) / 4, 2ms, 1s));
      break;
    }
    if (first.retried) failure_.clear();
    ++lane.custody.settled;
    lane.bytes -= first.bytes;
    term_->bytes -= first.bytes;
  }
  if (now >= lane.retry_at) {
    lane.retry_at = never;
    lane.refused = false;
    for (const std::shared_ptr<Passage>& passage : lane.passages) {
      if (!passage->outcome || passage->outcome->unstored.empty()) continue;
      qos::Arrival& arrival = passage->arrival;
      arrival.batch = arrival.batch->part(std::exchange(passage->outcome, {}).value().unstored, {});
      arrival.epoch.retry = passage->retried = true;
      publish(passage);
    }
  }
  check_at_ = std::min(check_at_, lane.retry_at);
}

void Upstream::advance(Now now) {
  now_ = now;
  if (!term_) return;
  check_at_ = never;
  for (auto& [key, lane] : term_->lanes) settle(lane);
  if (*in_intake_ >= 4 * custody_limit) check_at_ = std::min(check_at_, now.steady + 100ms);
  term_->arrears.advance(now.steady);
  term_->inbound.advance(now.steady);
  const auto waiting = [this](qos::LaneKey key) {
    const auto lane = term_->lanes.find(key);
    return lane != term_->lanes.end() ? lane->second.waiting : 0;
  };
  term_->held.advance(waiting, now.steady);
  // A lane that is not here counts as settled.
  std::erase_if(term_->lanes, [](const auto& entry) { return entry.second.passages.empty(); });
}

Instant Upstream::next_deadline() const {
  return term_ ? std::min({check_at_, term_->arrears.next_deadline(), term_->held.next_deadline(),
                           term_->inbound.next_deadline()})
               : never;
}

}  // namespace plait::broker::edge

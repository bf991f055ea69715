#include "qos/lanes/inbound.hpp"

#include <boost/container_hash/hash.hpp>

#include "protocol/topic.hpp"
#include "protocol/wire/header_check.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::qos {
namespace {

/// Early enough for the message behind the hole to be delivered fresh.
Instant give_up_hole_at(const Arrival& behind) {
  return behind.terms.timely ? behind.born + behind.terms.shelf_life() * 4 / 5 : never;
}

}  // namespace

void Inbound::handle_data(const Transit& transit, Instant now) {
  // Sequences count messages from zero, so the upper half of their range is never reached.
  constexpr std::uint64_t max_sequence = std::uint64_t{1} << 62;
  for (const wire::DestinationT& destination : transit.header.destinations) {
    const auto envelope = protocol::unpack_checked<wire::EnvelopeT>(destination.envelope);
    if (envelope.sequence > max_sequence || envelope.floor > max_sequence)
      throw protocol::WireError("a frame has an impossible sequence");
    Lane* lane = lane_for(transit, envelope, now);
    if (lane == nullptr) continue;
    if (envelope.transmission > lane->transmission) {
      lane->transmission = envelope.transmission;
      lane->answer_by(destination.path);
      lane->kept_from_others = 0;

      lane->ack_owed = true;
    }
    lane->ack_wait_us = envelope.ack_wait_us;
    lane->ended = lane->ended || envelope.ended;
    lane->timely = transit.header.timely;
    lane->receiver.raise_floor(envelope.floor);
    if (!destination.wanted.empty()) accept(*lane, transit, destination, envelope);
    lane->stripes.forget_below(lane->receiver.received());
  }
}

void Inbound::accept(Lane& lane, const Transit& transit, const wire::DestinationT& destination,
                     const wire::EnvelopeT& envelope) {
  const wire::DataT& header = transit.header;
  auto wanted = protocol::Selection::from_wire(destination.wanted);
  protocol::BatchPtr batch = header.stripe.count() > 0 ? lane.stripes.add(envelope.sequence, header,
                                                                          wanted, transit.stripe)
                                                       : transit.batch;
  if (!batch) return;
  if (is_over_limit(2)) {
    ++counters_.frames_dropped;
    return;
  }
  at_most_ += batch->footprint() + (envelope.barriers.size() * sizeof(wire::LaneBarrier));
  if (is_loss_notice(*batch)) {
    read_loss_notice(*batch);
  } else {
    lane.durable = batch->durable();
  }

  const std::size_t count = wanted.size();
  Arrival arrival{std::move(batch),
                  std::move(wanted),
                  transit.born,
                  trail_of(lane, destination.path, envelope),
                  {envelope.epoch_first, protocol::from_micros(envelope.epoch_age_us),
                   envelope.retry, envelope.hole_end, envelope.overtakes},
                  terms_of(header, destination),
                  Claims::from_wire(envelope),
                  envelope.inherited,
                  envelope.latest_of};
  switch (lane.receiver.accept(envelope.sequence, {std::move(arrival), envelope.barriers},
                               (memory_.overdrawn() && lane.waits) || is_over_limit(1))) {
    case LaneReceiver::Verdict::kept:
      // While the first path is silent, answers by it would be lost too.
      if (envelope.transmission == 0 && ++lane.kept_from_others > 1)
        lane.answer_by(destination.path);
      break;
    case LaneReceiver::Verdict::duplicate:
      counters_.duplicates += count;
      break;
    case LaneReceiver::Verdict::no_room:
      ++counters_.frames_dropped;
      break;
  }
}

bool Inbound::is_over_limit(std::size_t times) {
  if (at_most_ < times * options_.inbound_bytes) return false;
  at_most_ = 0;
  for (const auto& [key, lane] : lanes_) at_most_ += lane.receiver.bytes();
  return at_most_ >= times * options_.inbound_bytes;
}

Inbound::Lane* Inbound::lane_for(const Transit& transit, const wire::EnvelopeT& envelope,
                                 Instant now) {
  if (envelope.incarnation != overlay_.self().incarnation) return nullptr;
  const LaneKey key = lane_of(transit.header);
  forget_ended(now);
  if (envelope.abandoned > 0) abandon(key.origin, envelope.abandoned, now);
  const auto abandoned = abandoned_.find(key.origin);
  if (abandoned != abandoned_.end() && envelope.stream <= abandoned->second) return nullptr;
  auto found = lanes_.find(key);
  if (found != lanes_.end() && envelope.stream < found->second.stream) return nullptr;
  if (found == lanes_.end() || envelope.stream > found->second.stream) {
    if (lanes_.size() >= options_.inbound_lanes)
      throw protocol::WireError(fmt::format("over {} lanes end here", options_.inbound_lanes));
    if (!envelope.pattern.empty())
      protocol::check_received([&] { protocol::check_pattern(envelope.pattern); });
    LatencyBook::Page* page =
        latencies_ == nullptr
            ? nullptr
            : &latencies_->page({envelope.pattern, overlay_.link_state().name_of(transit.sender)});
    found = lanes_
                .insert_or_assign(key, Lane{transit.sender, envelope.stream, envelope.pattern,
                                            LaneReceiver(buffer_, start_of(key, envelope)),
                                            StripeAssembler(buffer_), page})
                .first;
  }
  found->second.last_heard = now;
  busy_.insert(key);
  return &found->second;
}

std::uint64_t Inbound::start_of(LaneKey key, const wire::EnvelopeT& envelope) const {
  const auto saved = saved_.find(key);
  const bool resumes = saved != saved_.end() && saved->second.stream == envelope.stream;
  return std::max(envelope.acknowledged, resumes ? saved->second.consumed : 0);
}

std::map<LaneKey, std::optional<Inbound::Position>> Inbound::take_unsaved() {
  std::map<LaneKey, std::optional<Position>> changes;
  for (const LaneKey key : std::exchange(unsaved_, {})) {
    std::optional<Position>& change = changes[key];
    if (const auto found = lanes_.find(key); found != lanes_.end()) {
      const Lane& lane = found->second;
      change = saved_[key] = {lane.origin, lane.stream, lane.receiver.consumed()};
    } else {
      saved_.erase(key);
    }
  }
  return changes;
}

/// The new streams have no barriers for the old, so what still waits could come out of order.
void Inbound::abandon(Incarnation origin, std::uint32_t last_stream, Instant now) {
  std::uint32_t& known = abandoned_[origin];
  if (last_stream <= known) return;
  known = last_stream;
  for (auto at = lanes_.lower_bound({origin, {}}); at != lanes_.end() && at->first.origin == origin;
       ++at) {
    Lane& lane = at->second;
    if (lane.stream > last_stream || !lane.receiver.discard()) continue;
    subscribers_.report({lane.pattern, overlay_.link_state().name_of(lane.origin),
                         wire::GapCause::origin_lost, 0, lane.durable},
                        now);
  }
}

Trail Inbound::trail_of(Lane& lane, const std::vector<BrokerId>& path,
                        const wire::EnvelopeT& envelope) {
  if (const std::vector<std::string>& before = envelope.trail;
      !before.empty() && overlay_.is_edge()) {
    if (lane.trail &&
        std::ranges::equal(before, std::span(*lane.trail).first(lane.trail->size() - 1)))
      return lane.trail;
    std::vector<std::string> names = before;
    names.push_back(overlay_.self().name);
    lane.trail_path.clear();
    return lane.trail = std::make_shared<const std::vector<std::string>>(std::move(names));
  }
  if (path == lane.trail_path) return lane.trail;
  const overlay::LinkStateDatabase& link_state = overlay_.link_state();
  std::vector<std::string> names = {link_state.name_of(lane.origin)};
  for (const BrokerId broker : path) names.push_back(link_state.name_of(broker));
  lane.trail_path = path;
  lane.trail = std::make_shared<const std::vector<std::string>>(std::move(names));
  return lane.trail;
}

void Inbound::advance(Instant now) {
  // The lane that used up the last slice goes last. Lanes of an origin's earlier incarnations go
  // first, as their messages are older.
  in_turn_.assign(busy_.upper_bound(last_served_), busy_.end());
  in_turn_.insert(in_turn_.end(), busy_.begin(), busy_.upper_bound(last_served_));
  Slice slice;
  if (in_turn_.size() > 1)
    std::ranges::stable_partition(in_turn_, [&](LaneKey key) {
      const wire::LinkStateT* record = overlay_.link_state().find(lanes_.at(key).origin);
      return record != nullptr && record->incarnation != key.origin;
    });
  // A lane that moves may lift another's barrier.
  for (bool moved = true; moved;) {
    moved = false;
    held_.clear();
    for (const LaneKey key : in_turn_) {
      if (slice.over()) break;
      Lane& lane = lanes_.at(key);
      if (overdraft_.defers(key)) {
        held_.emplace(std::pair(lane.origin, family_of(key.lane)), key.origin);
        continue;
      }
      last_served_ = key;
      const routing::Steps before = slice.spent();
      const std::uint64_t from = lane.receiver.consumed();
      const SavePoint point =
          saves_.required_by([&] { moved = drain(key, lane, slice, now) || moved; });
      overdraft_.note(key, slice.spent() - before);
      if (point == SavePoint::none) continue;
      unsaved_.insert(key);
      if (lane.unsaved.empty() || lane.unsaved.back().first != point)
        lane.unsaved.emplace_back(point, from);
    }
  }
  wake_at_ = slice.over() || overdraft_.any() ? now : never;
  overdraft_.end_turn(slice);
  std::erase_if(busy_, [&](LaneKey key) {
    Lane& lane = lanes_.at(key);
    acknowledge(key, lane, now);
    const Instant timeout = timeout_at(lane);
    wake_at_ = std::min(wake_at_, timeout);
    return lane.receiver.consumed() == lane.receiver.received() && timeout == never &&
           lane.unsaved.empty() && lane.unsettled.empty();
  });
}

Instant Inbound::timeout_at(const Lane& lane) {
  const LaneReceiver::Waiting* next = lane.receiver.next();
  const auto* behind = lane.receiver.behind_hole();
  return std::min(
      next != nullptr && next->arrival.terms.timely ? next->arrival.expiry() + 1us : never,
      behind != nullptr ? give_up_hole_at(behind->second.arrival) : never);
}

bool Inbound::drain(LaneKey key, Lane& lane, Slice& slice, Instant now) {
  const std::uint64_t before = lane.receiver.consumed();
  for (const auto* behind = lane.receiver.behind_hole();
       behind != nullptr && now >= give_up_hole_at(behind->second.arrival);
       behind = lane.receiver.behind_hole()) {
    lane.receiver.raise_floor(behind->first);
  }
  const auto is_passed = [&](const wire::LaneBarrier& barrier) {
    return passed(key, lane, barrier);
  };
  lane.waits = false;
  while (!slice.over()) {
    report_lost(lane, now);
    const LaneReceiver::Waiting* next = lane.receiver.next();
    if (next == nullptr) break;
    const Arrival& arrival = next->arrival;
    // A hub must not take an edge's word that a lane slows nobody.
    const bool may_wait =
        arrival.terms.slows_publishers() || overlay_.self().id == protocol::hubs_id();
    const bool held = may_wait && (subscribers_.hold(key) || is_held_before(key, lane));
    if (held) held_.emplace(std::pair(lane.origin, family_of(key.lane)), key.origin);
    lane.waits = held || subscribers_.awaits_gap(key, arrival) ||
                 !std::ranges::all_of(next->barriers, is_passed);
    // What has expired becomes a gap, which has nothing to wait for.
    if (lane.waits && now <= arrival.expiry()) break;
    lane.receiver.pop(deliver(key, lane, arrival, slice, now));
  }
  const bool moved = lane.receiver.consumed() != before;
  lane.ack_owed = lane.ack_owed || moved;
  return moved;
}

std::size_t Inbound::deliver(LaneKey key, Lane& lane, const Arrival& arrival, Slice& slice,
                             Instant now) {
  if (is_loss_notice(*arrival.batch)) {
    subscribers_.report(from_wire(read_loss_notice(*arrival.batch), arrival.born), now);
    slice.spend(Slice::length / 16);
    return arrival.wanted.size();
  }
  const std::size_t count = subscribers_.deliver(key, arrival, slice, now).size();
  if (lane.page != nullptr) lane.page->add(arrival, count, now);
  if (const auto [taken, settled] = subscribers_.custody(key); settled < taken)
    lane.unsettled.emplace_back(taken, lane.receiver.consumed());
  return count;
}

bool Inbound::is_held_before(LaneKey key, const Lane& lane) const {
  const auto held = held_.find({lane.origin, family_of(key.lane)});
  return held != held_.end() && held->second != key.origin;
}

void Inbound::report_lost(Lane& lane, Instant now) {
  const std::uint64_t lost = lane.receiver.skip_lost();
  if (lost == 0) return;
  if (!lane.durable) counters_.gap_messages += lost;
  if (lane.timely && lane.page != nullptr) lane.page->add_missed(lost, now);
  subscribers_.report(
      {lane.pattern, overlay_.link_state().name_of(lane.origin),
       lane.timely ? wire::GapCause::expired : wire::GapCause::origin_overflow, lost, lane.durable},
      now);
}

bool Inbound::passed(LaneKey key, const Lane& lane, const wire::LaneBarrier& barrier) const {
  return lane.receiver.consumed() < barrier.from() ||
         delivered({key.origin, barrier.lane()}, barrier.stream(), barrier.until());
}

bool Inbound::delivered(LaneKey key, std::uint32_t stream, std::uint64_t sequence) const {
  const auto found = lanes_.find(key);
  return found != lanes_.end() &&
         std::pair(found->second.stream, found->second.receiver.consumed()) >=
             std::pair(stream, sequence);
}

void Inbound::acknowledge(LaneKey key, Lane& lane, Instant now) {
  // A broken disk must not stop the lane's other subscribers. The broker's link-state record runs
  // ahead of its store meanwhile, so its stored sessions get a gap if it has to start again.
  const auto released = [&](const auto& wait) {
    return saves_.reached(wait.first) || saves_.failing();
  };
  lane.ack_owed = std::erase_if(lane.unsaved, released) > 0 || lane.ack_owed;
  const std::uint64_t settled = lane.unsettled.empty() ? 0 : subscribers_.custody(key).settled;
  for (; !lane.unsettled.empty() && lane.unsettled.front().first <= settled; lane.ack_owed = true)
    lane.unsettled.pop_front();
  if (!std::exchange(lane.ack_owed, false) || lane.way_back.empty()) return;
  std::uint64_t consumed =
      lane.unsaved.empty() ? lane.receiver.consumed() : lane.unsaved.front().second;
  if (!lane.unsettled.empty()) consumed = std::min(consumed, lane.unsettled.front().second);
  wire::RoutedT routed{
      .path = lane.way_back,
      .series = boost::hash_value(std::tuple(key.origin, key.lane, overlay_.self().id)),
      .wait_us =
          options_.edge_lanes && lane.receiver.behind_hole() != nullptr ? 1 : lane.ack_wait_us};
  // Waiting at a barrier is excused too: the lane that it waits for has a timeout of its own.
  routed.note.Set(
      wire::AckT{.incarnation = key.origin,
                 .lane = key.lane,
                 .stream = lane.stream,
                 .transmission = lane.transmission,
                 .received = lane.receiver.received(),
                 .consumed = consumed,
                 .held = (lane.waits && lane.receiver.next() != nullptr) || !lane.unsettled.empty(),
                 .saved_ns = saved_.contains(key) ? saves_.time().count() : 0});
  overlay_.links().pass_on(routed, protocol::encode_frame(routed), now);
}

/// A lane that its origin may still use is never forgotten: it would deliver everything again. One
/// that has ended stays until no late copy and no barrier can name it.
void Inbound::forget_ended(Instant now) {
  if (now < next_sweep_) return;
  const Duration keep = std::max<Duration>(forget_after_, 10min);
  next_sweep_ = now + 1min;
  std::erase_if(lanes_, [&](const auto& entry) {
    const auto& [key, lane] = entry;
    const wire::LinkStateT* record = overlay_.link_state().find(lane.origin);
    const bool ended =
        lane.ended || record == nullptr || record->left || record->incarnation != key.origin;
    if (!ended || now - lane.last_heard < keep) return false;
    if (saved_.contains(key)) unsaved_.insert(key);
    busy_.erase(key);
    return true;
  });
  for (const auto& [key, position] : saved_) {
    // An incarnation that we have not heard of may still be alive, even if an older record came.
    const wire::LinkStateT* record = overlay_.link_state().find(position.origin);
    const bool over = record != nullptr && (record->left || record->incarnation != key.origin);
    if (!over || lanes_.contains(key) || now - overlay_.self().started.steady < keep) continue;
    unsaved_.insert(key);
    saves_.suggest();
  }
  std::erase_if(abandoned_, [&](const auto& entry) {
    const auto lane = lanes_.lower_bound({entry.first, {}});
    return lane == lanes_.end() || lane->first.origin != entry.first;
  });
}

}  // namespace plait::qos

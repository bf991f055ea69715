#include "qos/lanes/outbound.hpp"

#include "protocol/topic.hpp"

namespace plait::qos {
namespace {

bool has_topic_under(const protocol::Batch& batch, const protocol::Selection& selection,
                     std::span<const std::string> patterns) {
  for (const wire::Run run : selection.runs()) {
    for (std::size_t i = run.first(); i < protocol::end_of(run); ++i) {
      const auto under = [&](const std::string& pattern) {
        return protocol::matches(pattern, batch.message(i).topic);
      };
      if (std::ranges::any_of(patterns, under)) return true;
      if (batch.single_topic()) return false;
    }
  }
  return false;
}

}  // namespace

const LaneSender* Outbound::owing(LaneId lane, BrokerId destination) const {
  const auto found = lanes_.find(lane);
  if (found == lanes_.end()) return nullptr;
  const auto sender = found->second.senders.find(destination);
  return sender == found->second.senders.end() || sender->second.idle() ? nullptr : &sender->second;
}

void Outbound::extend(Fence& fence, BrokerId destination, LaneId id) const {
  if (const LaneSender* sender = owing(id, destination))
    fence.push_back({destination, id, sender->stream(), sender->next_sequence()});
}

void Outbound::extend(Fence& fence, BrokerId destination) const {
  for (const auto& [id, lane] : lanes_) extend(fence, destination, id);
}

Outbound::Fence Outbound::fence_of(LaneId id) const {
  Fence fence;
  const auto lane = lanes_.find(id);
  if (lane == lanes_.end()) return fence;
  for (const auto& [destination, sender] : lane->second.senders) {
    if (!sender.idle()) fence.push_back({destination, id, sender.stream(), sender.next_sequence()});
  }
  return fence;
}

void Outbound::chain(LaneId last, LaneId next, Instant now) {
  for (const Stretch& stretch : fence_of(last)) {
    // A broker whose summary has been dropped is sent nothing until that is back.
    if (!summaries_.all().contains(stretch.destination)) {
      add_leftover(stretch);
      if (!lanes_.contains(next) || !lanes_.at(next).senders.contains(stretch.destination))
        continue;
    }
    Lane& lane = open(next);
    wait_for(stretch, lane, sender_for(lane, stretch.destination, now));
  }
}

bool Outbound::passed(const Fence& fence) const {
  return std::ranges::all_of(fence, [&](const Stretch& stretch) {
    return away_.contains(stretch.destination) || consumed(stretch);
  });
}

bool Outbound::consumed(const Stretch& stretch) const {
  const LaneSender* sender = owing(stretch.lane, stretch.destination);
  return sender == nullptr || sender->stream() != stretch.stream ||
         sender->consumed() >= stretch.until;
}

Outbound::Recipients Outbound::recipients_of(const Arrival& arrival,
                                             std::span<const routing::Hit> hits,
                                             const ClaimsByBroker& claims) const {
  Recipients recipients;
  const auto wanted_by = [&](BrokerId broker) -> protocol::Selection& {
    auto at = std::ranges::lower_bound(recipients, broker, {}, &Recipients::value_type::first);
    if (at == recipients.end() || at->first != broker) at = recipients.insert(at, {broker, {}});
    return at->second;
  };
  for (const routing::Hit& hit : hits) {
    const routing::RemoteSummaries::Owner& owner = summaries_.owner(hit.id);
    if (owner.group != GroupId::none || arrival.for_groups_only()) continue;
    wanted_by(owner.broker).add(hit.run);
  }
  for (const auto& [broker, claimed] : claims) {
    protocol::Selection& wanted = wanted_by(broker);
    for (const auto& [group, messages] : claimed.groups) wanted = wanted.united(messages);
  }
  return recipients;
}

void Outbound::push(LaneId id, const Arrival& arrival, const Recipients& recipients,
                    const ClaimsByBroker& claims, Instant now) {
  protocol::Selection anybody;
  for (const auto& [destination, selection] : recipients)
    anybody = anybody.empty() ? selection : anybody.united(selection);
  if (anybody.empty()) return;

  Lane& lane = open(id);
  const protocol::BatchPtr kept = protocol::Batch::trimmed(arrival.batch, anybody);
  ++parcels_;
  const std::size_t size = kept->size_of(anybody);
  lane.bytes.add(static_cast<float>(size + FlowMeter::frame_overhead), meter_.period());
  lane.cost.add(FlowMeter::price(Use::relay, anybody.size(), size), meter_.period());
  lane.usual_size += (static_cast<double>(size) - lane.usual_size) / (lane.usual_size > 0 ? 16 : 1);
  if (const double size_now = std::max<double>(lane.usual_size, protocol::max_packet_size / 2.0);
      size_now > 2 * lane.planned_size || 2 * size_now < lane.planned_size) {
    lane.planned_size = size_now;
    lane.planned.clear();
  }
  bool for_absent = false;
  for (const auto& [destination, selection] : recipients) {
    if (selection.empty()) continue;
    LaneSender& sender = sender_for(lane, destination, now);
    Parcel parcel{parcels_, kept, selection, arrival.born, arrival.epoch};
    parcel.latest_of = arrival.latest_of;
    if (budgets_of_ != BrokerId::none) {
      parcel.trail = arrival.trail;
      parcel.inherited = arrival.inherited;
    }
    if (const auto claimed = claims.find(destination); claimed != claims.end()) {
      parcel.claims = std::make_shared<const Claims>(claimed->second);
    }
    if (on_owed) on_owed(destination, parcel);
    sender.push(std::move(parcel), now);
    const Backlog& site = sites_.at(destination);
    const bool away = away_.contains(destination);
    for_absent = for_absent || away;
    if (wants_to_spill(destination)) {
      large_.insert(destination);
      spilling_.insert(destination);
    }
    if (!away && site.slows_publishers()) {
      slow_.insert(destination);
    } else if ((away ? site.spilled() > 0 : site.stuck()) && site.bytes() > site.capacity()) {
      trim(destination, site.bytes() - site.capacity(), now);
    }
  }
  if (for_absent) enforce_shared_buffer(*kept, now);
  touch(lane);
}

void Outbound::push_to(BrokerId destination, LaneId id, Parcel parcel, Instant now) {
  Lane& lane = open(id);
  parcel.order = ++parcels_;
  if (!parcel.batch) large_.insert(destination);
  if (on_owed) on_owed(destination, parcel);
  sender_for(lane, destination, now).push(std::move(parcel), now);
  absent_.handle_newcomer();
  touch(lane);
}

Outbound::Lane& Outbound::open(LaneId id) {
  const auto [found, fresh] = lanes_.try_emplace(id);
  Lane& lane = found->second;
  if (std::exchange(lane.retired, false) || fresh) {
    lane.spec = *table_.find(id);
    lane.spec.id = id;
    lane.planned.clear();
  }
  return lane;
}

LaneSender& Outbound::sender_for(Lane& lane, BrokerId destination, Instant now) {
  if (const auto found = lane.senders.find(destination); found != lane.senders.end()) {
    return found->second;
  }
  const Incarnation incarnation = summaries_.all().at(destination).incarnation;
  Backlog& site = sites_
                      .try_emplace(destination, options_.lane_window, options_.destination_buffer,
                                   options_, memory_)
                      .first->second;
  LaneSender& sender =
      lane.senders
          .try_emplace(destination, options_, incarnation, ++streams_, site, memory_, counters_)
          .first->second;
  // What is cheapest for one destination alone may not be for two.
  if (lane.senders.size() == 2) lane.planned.clear();
  lane.planned.erase(destination);
  update_plan(lane, destination, sender, now);
  for (const Leftover& leftover : leftovers_) {
    if (leftover.destination == destination) wait_for(leftover, lane, sender);
  }
  return sender;
}

void Outbound::update_plan(Lane& lane, BrokerId destination, LaneSender& sender, Instant now) {
  constexpr std::size_t reroutes_kept = 20;
  if (!lane.planned.insert(destination).second) return;
  Plan plan = plan_for(lane.spec, destination);
  if (const routing::Path& old = sender.plan().path(0);
      !old.empty() && !plan.routes.empty() && plan.path(0) != old) {
    if (reroutes_.size() == reroutes_kept) reroutes_.pop_front();
    reroutes_.push_back({now, lane.spec.policy.pattern, old, plan.path(0), router_.measure(old),
                         plan.terms.aim(), plan.reason});
  }
  sender.set_plan(std::move(plan), now);
}

Plan Outbound::plan_for(const LaneSpec& spec, BrokerId destination) {
  const Plan none;
  const Plan* current = &none;
  routing::Path detour;
  std::size_t usual_size = 0;
  if (const auto lane = lanes_.find(spec.id); lane != lanes_.end()) {
    const auto sender = lane->second.senders.find(destination);
    if (sender != lane->second.senders.end()) current = &sender->second.plan();
    const auto found = lane->second.detours.find(destination);
    if (found != lane->second.detours.end()) detour = found->second;
    if (lane->second.senders.size() == 1)
      usual_size = static_cast<std::size_t>(lane->second.planned_size);
  }
  const Terms terms =
      spec.terms_for(budgets_of_ != BrokerId::none ? budgets_of_ : destination, hop_);
  return make_plan(router_, spec.policy, terms, destination, *current, detour, usual_size);
}

Outbound::Traffic Outbound::traffic_of(LaneId id) const {
  const auto found = lanes_.find(id);
  if (found == lanes_.end()) return {};
  const Lane& lane = found->second;
  Traffic traffic{meter_.rate_of(lane.bytes), meter_.rate_of(lane.cost) / 1e9};
  if (lane.spec.policy.routing == RoutingMode::direct) return traffic;
  for (const auto& [destination, sender] : lane.senders)
    traffic.plans[destination] = &sender.plan();
  return traffic;
}

std::vector<BrokerId> Outbound::destinations_of(LaneId id) const {
  const auto lane = lanes_.find(id);
  if (lane == lanes_.end()) return {};
  const auto brokers = std::views::keys(lane->second.senders);
  return {brokers.begin(), brokers.end()};
}

void Outbound::set_detour(LaneId id, BrokerId destination, routing::Path path) {
  const auto found = lanes_.find(id);
  if (found == lanes_.end()) return;
  Lane& lane = found->second;
  if (path.empty()) {
    lane.detours.erase(destination);
  } else {
    lane.detours[destination] = std::move(path);
  }
  lane.planned.erase(destination);
  touch(lane);
}

void Outbound::wake(BrokerId destination) {
  for (auto& [id, lane] : lanes_) {
    if (lane.senders.contains(destination)) touch(lane);
  }
}

void Outbound::put_first(LaneId id, BrokerId destination) {
  const LaneSender& sender = lanes_.at(id).senders.at(destination);
  add_leftover({destination, id, sender.stream(), sender.next_sequence()});
}

void Outbound::handle_ack(BrokerId from, const wire::AckT& ack, Instant now) {
  const auto lane = lanes_.find(ack.lane);
  if (ack.incarnation != self_.incarnation || lane == lanes_.end()) return;
  if (const auto sender = lane->second.senders.find(from); sender != lane->second.senders.end()) {
    if (sender->second.handle_ack(ack, now) && ack.saved_ns != 0)
      saved_times_[from] = std::max(saved_times_[from], ack.saved_ns);
    touch(lane->second);
  }
}

std::int64_t Outbound::take_saved_time(BrokerId broker) {
  const auto time = saved_times_.extract(broker);
  return time ? time.mapped() : 0;
}

void Outbound::handle_restart(BrokerId broker, Incarnation incarnation) {
  away_.erase(broker);
  for (auto& [id, lane] : lanes_) {
    const auto sender = lane.senders.find(broker);
    if (sender == lane.senders.end()) continue;
    sender->second.handle_restart(incarnation);
    touch(lane);
  }
}

std::vector<Parcel> Outbound::handle_away(BrokerId broker) {
  away_.insert(broker);
  absent_.handle_newcomer();
  if (const auto site = sites_.find(broker); site != sites_.end()) site->second.give_up();
  std::vector<Parcel> claimed;
  for (auto& [id, lane] : lanes_) {
    const auto sender = lane.senders.find(broker);
    if (sender == lane.senders.end()) continue;
    std::ranges::move(sender->second.withdraw_claims(), std::back_inserter(claimed));
  }
  return claimed;
}

std::vector<Parcel> Outbound::handle_gone(BrokerId broker) {
  std::vector<Parcel> claimed = handle_away(broker);
  away_.erase(broker);
  saved_times_.erase(broker);
  for (auto& [id, lane] : lanes_) {
    const auto sender = lane.senders.extract(broker);
    if (!sender || sender.mapped().idle()) continue;
    abandoned_[broker] = streams_;
    for (const Parcel& parcel : sender.mapped().parcels())
      counters_.dropped_for_broker += parcel.at_stake();
  }
  sites_.erase(broker);
  slow_.erase(broker);
  spilling_.erase(broker);
  return claimed;
}

std::map<BrokerId, Outbound::Debt> Outbound::debts() const {
  std::map<BrokerId, Debt> debts;
  for (const auto& [id, lane] : lanes_) {
    for (const auto& [broker, sender] : lane.senders) {
      if (sender.idle()) continue;
      Debt& debt = debts[broker];
      const Delivery delivery = lane.spec.policy.delivery;
      const std::size_t first = debt.parcels.size();
      std::ranges::copy_if(sender.parcels(), std::back_inserter(debt.parcels),
                           [](const Parcel& parcel) { return parcel.at_stake() > 0; });
      const std::uint64_t dropped =
          delivery == Delivery::reliable
              ? sender.floor() - std::min(sender.floor(), sender.consumed())
              : 0;
      const bool told = first < debt.parcels.size();
      if (told) debt.parcels[first].dropped_before = dropped;
      debt.whole = debt.whole && delivery != Delivery::timely && (told || dropped == 0);
    }
  }
  for (auto& [broker, debt] : debts) std::ranges::sort(debt.parcels, {}, &Parcel::order);
  return debts;
}

void Outbound::handle_table_change(std::span<const std::string> moved) {
  planned_ = 0;

  std::vector<Leftover> leftovers;
  const auto has_moved = [&](const auto& batch, const auto& wanted) {
    return has_topic_under(batch, wanted, moved);
  };
  for (auto& [id, lane] : lanes_) {
    const LaneSpec* spec = table_.find(id);
    lane.retired = spec == nullptr;
    if (spec != nullptr) lane.spec = *spec;
    lane.spec.id = id;
    if (moved.empty()) continue;
    for (const auto& [destination, sender] : lane.senders) {
      // The gap for what it has dropped comes first too.
      const std::uint64_t dropped = sender.consumed() < sender.floor() ? sender.floor() : 0;
      const Leftover leftover{destination, id, sender.stream(),
                              std::max(dropped, sender.end_of_last(has_moved))};
      if (leftover.until > 0) leftovers.push_back(leftover);
    }
  }

  for (auto& [id, lane] : lanes_) {
    const LaneSpec& spec = lane.spec;
    if (std::ranges::none_of(moved, [&](const auto& pattern) { return spec.may_carry(pattern); }))
      continue;
    for (const Leftover& leftover : leftovers) {
      const auto sender = lane.senders.find(leftover.destination);
      if (sender != lane.senders.end()) wait_for(leftover, lane, sender->second);
    }
  }
  for (const Leftover& leftover : leftovers) add_leftover(leftover);
}

void Outbound::wait_for(const Leftover& leftover, const Lane& lane, LaneSender& sender,
                        std::optional<std::uint64_t> from) {
  // Even earlier messages may come to wait for a loss notice, so that must wait for nothing.
  if (lane.spec.id == notice_lane() || leftover.lane == lane.spec.id) return;
  sender.add_barrier(
      {from.value_or(sender.next_sequence()), leftover.lane, leftover.until, leftover.stream});
}

void Outbound::add_leftover(const Leftover& leftover) {
  const auto same = std::ranges::find(leftovers_, leftover.stream, &Leftover::stream);
  if (same == leftovers_.end()) return leftovers_.push_back(leftover);
  same->until = std::max(same->until, leftover.until);
}

void Outbound::touch(Lane& lane) {
  if (!std::exchange(lane.touched, true)) touched_.push_back(lane.spec.id);
}

void Outbound::advance(Instant now) {
  std::erase_if(leftovers_, [&](const Leftover& leftover) { return consumed(leftover); });
  for (auto& [broker, site] : sites_) {
    if (memory_.crowded() || slow_.contains(broker)) site.advance(now);
  }
  std::erase_if(slow_, [&](BrokerId broker) { return !sites_.at(broker).slows_publishers(); });
  std::erase_if(spilling_, [&](BrokerId broker) { return !wants_to_spill(broker); });
  const bool replan = std::exchange(planned_, router_.version()) != router_.version();
  if (replan || now >= wake_at_) {
    wake_at_ = never;
    for (auto& [id, lane] : lanes_) {
      touch(lane);
      if (replan) lane.planned.clear();
    }
  }
  for (const LaneId id : touched_) {
    Lane& lane = lanes_.at(id);
    send(lane, now);
    if (lane.retired && lane.idle()) lanes_.erase(id);
  }
  touched_.clear();
}

Instant Outbound::next_deadline() const {
  // Sending may have raised an alert about a hop from here.
  Instant deadline = planned_ == router_.version() ? wake_at_ : Instant{};
  for (const BrokerId broker : slow_)
    deadline = std::min(deadline, sites_.at(broker).next_deadline());
  return deadline;
}

void Outbound::hurry(Instant now) {
  for (auto& [id, lane] : lanes_) {
    for (auto& [broker, sender] : lane.senders) {
      if (sender.hurry(now)) touch(lane);
    }
  }
}

bool Outbound::Lane::idle() const {
  return std::ranges::all_of(senders, [](const auto& to) { return to.second.idle(); });
}

bool Outbound::idle() const {
  return std::ranges::all_of(lanes_, [&](const auto& lane) {
    return std::ranges::all_of(lane.second.senders, [&](const auto& to) {
      return to.second.idle() || away_.contains(to.first);
    });
  });
}

}  // namespace plait::qos

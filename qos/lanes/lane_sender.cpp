#include "qos/lanes/lane_sender.hpp"

#include <iterator>

#include <boost/container_hash/hash.hpp>

namespace plait::qos {
namespace {

constexpr std::size_t smallest_window = 64 * KiB;
constexpr Duration longest_poll_interval = 1s;
constexpr Duration eager_time = 500ms;
/// A hedge's idle route gets an empty frame this often, which keeps its links' queues short.
constexpr Duration warm_interval = 10s;
/// A lane of an edge that has less than this unacknowledged lets its acknowledgement wait so long.
constexpr std::size_t thin_lane = 16 * KiB;
constexpr Duration lazy_ack_wait = 5s;

}  // namespace

LaneSender::LaneSender(const Options& options, Incarnation destination, std::uint32_t stream,
                       Backlog& site, Memory& memory, Counters& counters)
    : destination_(destination),
      stream_(stream),
      full_window_(options.lane_window),
      edge_lane_(options.edge_lanes),
      site_(site),
      memory_(memory),
      counters_(counters),
      window_(options.lane_window) {}

void LaneSender::push(Parcel parcel, Instant now) {
  const std::uint32_t bytes =
      parcel.batch ? static_cast<std::uint32_t>(parcel.batch->footprint()) : parcel.paged.footprint;
  next_sequence_ += std::exchange(parcel.dropped_before, 0);
  Memory::Charge charge(memory_, parcel.batch, sizeof(Kept));
  const bool counted = plan_.terms.slows_publishers();
  kept_.push_back(
      {std::move(parcel), next_sequence_, next_offset_, std::move(charge), bytes, counted});
  next_sequence_ = kept_.back().end();
  next_offset_ += bytes;
  bytes_ += bytes;
  site_.count_spilled(kept_.back().spilled(), 1);
  if (counted) site_.add(bytes, now);
  // Nobody waits for such a lane, so nothing else bounds it.
  const std::size_t limit = memory_.crowded() ? full_window_ / 8 : 2 * full_window_;
  while (!plan_.terms.slows_publishers() && !keeps_all() && bytes_ - bytes > limit)
    drop_oldest(now);
}

std::size_t LaneSender::pop_front() {
  const std::size_t bytes = kept_.front().bytes;
  site_.count_spilled(kept_.front().spilled(), -1);
  const bool counted = kept_.front().counted;
  bytes_ -= bytes;
  kept_.pop_front();
  for (std::size_t* index : {&unreceived_, &unsent_, &uncopied_}) *index -= *index > 0 ? 1 : 0;
  return counted ? bytes : 0;
}

void LaneSender::drop_oldest(Instant now) {
  counters_.dropped_for_broker += kept_.front().parcel.at_stake();
  site_.discard(pop_front(), now);
}

/// A stream's barriers ascend, so a later one stands for those that hold back no earlier message.
/// Otherwise the barriers for a broker that stays away would outgrow its messages.
void LaneSender::add_barrier(const wire::LaneBarrier& barrier) {
  const auto covers = [&](const wire::LaneBarrier& each) {
    return each.stream() == barrier.stream() && each.until() >= barrier.until() &&
           each.from() <= barrier.from();
  };
  if (std::ranges::any_of(barriers_, covers)) return;
  std::uint64_t kept_until = 0;
  for (const wire::LaneBarrier& each : barriers_) {
    if (each.stream() == barrier.stream() && each.from() <= floor()) kept_until = each.until();
  }
  std::erase_if(barriers_, [&](const wire::LaneBarrier& each) {
    return each.stream() == barrier.stream() && each.until() <= barrier.until() &&
           (each.until() < kept_until || std::max(each.from(), floor()) >= barrier.from());
  });
  barriers_.push_back(barrier);
}

void LaneSender::handle_restart(Incarnation destination) {
  // After a restart of this broker, the incarnation that it hears of may be the one that it knew.
  if (std::exchange(destination_, destination) == destination) return;
  inherited_sequences_ = next_sequence_;
  inherited_transmissions_ = transmissions_ + 1;
  unreceived_ = unsent_ = uncopied_ = 0;
  for (Kept& kept : kept_) kept.paths.clear();
  answered_ = false;
}

bool LaneSender::handle_ack(const wire::AckT& ack, Instant now) {
  if (ack.stream != stream_ || ack.received > next_sequence_ || ack.consumed > ack.received ||
      ack.transmission < inherited_transmissions_) {
    return false;
  }
  answered_ = true;

  const std::size_t unreceived_before = unreceived_;
  while (unreceived_ < kept_.size() && kept_[unreceived_].end() <= ack.received) ++unreceived_;
  unsent_ = std::max(unsent_, unreceived_);
  uncopied_ = std::max(uncopied_, unreceived_);
  bool progress = unreceived_ != unreceived_before || ack.consumed > consumed_;

  consumed_ = std::max(consumed_, ack.consumed);
  const std::size_t before = bytes_;
  std::size_t taken = 0;
  while (!kept_.empty() && kept_.front().end() <= consumed_) taken += pop_front();
  if (progress) site_.take(taken, now);
  if (ack.held) site_.excuse(now);

  window_ = std::min(full_window_, window_ + (before - bytes_) / 4);
  if (unreceived_ < unsent_ && kept_[unreceived_].transmission <= ack.transmission &&
      hole_is_loss(now)) {
    for (; unsent_ > unreceived_; --unsent_) kept_[unsent_ - 1].paths.clear();
    window_ = std::min(full_window_, std::max(smallest_window, window_ / 2));
    progress = true;
  }
  if (progress) {
    polls_unanswered_ = 0;
    poll_at_ = never;
  }
  return true;
}

bool LaneSender::hole_is_loss(Instant now) {
  if (!plan_.terms.budgeted() && plan_.stripes == 0) return true;
  if (const std::uint64_t hole = kept_[unreceived_].transmission;
      std::exchange(hole_, hole) != hole)
    hole_seen_ = now;
  Duration slowest{};
  for (const Route& route : plan_.routes) slowest = std::max(slowest, route.latency);
  // Time for three resendings on a hop.
  return now >= hole_seen_ + 6 * slowest + 100ms;
}

void LaneSender::set_plan(Plan plan, Instant now) {
  const bool switched = plan.path(0) != plan_.path(0);
  const bool changed =
      !std::ranges::equal(plan.routes, plan_.routes, {}, &Route::path, &Route::path);
  // Whatever is on the old path may be late or lost, and finding out takes longer than resending.
  if (plan_.stripes == 0
          ? switched
          : changed && plan_.routes.size() == plan_.stripes && plan.routes.size() <= plan_.stripes)
    unsent_ = unreceived_;
  if (switched && !plan_.routes.empty() && !plan.routes.empty()) ++counters_.route_switches;
  if (changed) {
    uncopied_ = unreceived_;
    warm_at_ = now;
  }
  plan_ = std::move(plan);
  // A link that has come back may have lost frames without the path ever changing.
  polls_unanswered_ = 0;
  poll_at_ = std::min(poll_at_, now + poll_interval());
}

void LaneSender::poll(std::vector<Sending>& out, Instant now) {
  drop_expired(now);
  if (idle() || plan_.routes.empty()) {
    poll_at_ = never;
    return;
  }
  send_originals(out, now);
  if (plan_.routes.size() > 1 && plan_.stripes == 0) send_copies(out, now);
  if (now >= poll_at_) {
    ++polls_unanswered_;
    out.push_back(sending(nullptr, 0));
    poll_at_ = never;
  }
  if (poll_at_ == never || edge_lane_) poll_at_ = std::min(poll_at_, now + poll_interval());
}

std::uint64_t LaneSender::next_order() const {
  return unsent_ < kept_.size() && kept_[unsent_].transmission == 0 ? kept_[unsent_].parcel.order
                                                                    : 0;
}

void LaneSender::end(std::vector<Sending>& out) {
  if (!plan_.routes.empty()) out.emplace_back(sending(nullptr, 0)).envelope.ended = true;
}

/// What is on its way stays until it is acknowledged, even if that takes longer than the budget.
/// Only a parcel that would have to be sent stale goes, and with it the older ones.
void LaneSender::drop_expired(Instant now) {
  while (unsent_ < kept_.size() && now > plan_.terms.expiry(kept_[unsent_].parcel.born)) {
    if (unsent_ == 0) counters_.expired += kept_.front().parcel.wanted.size();
    site_.discard(pop_front(), now);
  }
}

void LaneSender::send_originals(std::vector<Sending>& out, Instant now) {
  for (; unsent_ < kept_.size(); ++unsent_) {
    Kept& kept = kept_[unsent_];
    const bool follows = kept.transmission == 0 && kept.parcel.order <= followed_;
    if (!kept.parcel.batch || kept.offset - window_start() >= (follows ? 2 : 1) * window_ ||
        (edge_lane_ && kept.offset - kept_.front().offset >= edge_lane_custody))
      break;
    if (plan_.stripes > 0 && kept.transmission == 0) {
      for (std::size_t route = 0; route < plan_.routes.size(); ++route) {
        Sending& stripe = out.emplace_back(sending(&kept, route));
        stripe.stripes = static_cast<std::uint8_t>(plan_.stripes);
        stripe.stripe = static_cast<std::uint8_t>(route);
        if (route > 0) stripe.envelope.floor = 0;
      }
    } else if (put_on(kept, 0)) {
      if (kept.transmission != 0) counters_.resent += kept.parcel.wanted.size();
      out.push_back(sending(&kept, 0));
    } else {
      // The answer to a poll behind it shows whether it is still there.
      ++transmissions_;
      poll_at_ = now;
    }
    kept.transmission = transmissions_;
    kept.first_sent = std::min(kept.first_sent, now);
  }
}

void LaneSender::send_copies(std::vector<Sending>& out, Instant now) {
  if (now >= hedge_at()) eager_until_ = now + eager_time;
  if (plan_.hedge_after && now >= eager_until_) {
    if (now >= warm_at_) {
      out.push_back(sending(nullptr, 1));
      warm_at_ = now + warm_interval;
    }
    return;
  }
  for (; uncopied_ < unsent_; ++uncopied_) {
    for (std::size_t route = 1; route < plan_.routes.size(); ++route) {
      if (!put_on(kept_[uncopied_], route)) continue;
      counters_.copies += kept_[uncopied_].parcel.wanted.size();
      out.push_back(sending(&kept_[uncopied_], route));
    }
  }
}

bool LaneSender::put_on(Kept& kept, std::size_t route) const {
  const std::size_t path = boost::hash_value(plan_.path(route));
  if (std::ranges::find(kept.paths, path) != kept.paths.end()) return false;
  kept.paths.push_back(path);
  return true;
}

Sending LaneSender::sending(const Kept* kept, std::size_t route) {
  const Route& way = plan_.routes[route];
  wire::DestinationT destination{.path = way.path,
                                 .budget_us = protocol::to_micros(plan_.terms.budget),
                                 .requested_us = protocol::to_micros(plan_.terms.requested),
                                 .slack_us = protocol::to_micros(plan_.terms.aim() - way.latency),
                                 .duty = way.duty,
                                 .fastest_us = protocol::to_micros(plan_.terms.fastest)};
  std::ranges::transform(way.shares, std::back_inserter(destination.shares_us),
                         protocol::to_micros);
  wire::EnvelopeT envelope{.incarnation = destination_,
                           .stream = stream_,
                           .transmission = route == 0 ? ++transmissions_ : 0,
                           .floor = floor(),
                           .acknowledged = answered_ ? 0 : consumed_,
                           .ack_wait_us = protocol::to_micros(ack_wait())};
  if (kept == nullptr) return {nullptr, std::move(destination), std::move(envelope), !answered_};

  const Parcel& parcel = kept->parcel;
  destination.wanted = parcel.wanted.to_wire();
  envelope.sequence = kept->sequence;
  envelope.barriers = barriers_;
  envelope.inherited = parcel.inherited || kept->sequence < inherited_sequences_;
  if (parcel.trail) envelope.trail = *parcel.trail;
  envelope.claims_only = parcel.emptied;
  envelope.latest_of = parcel.latest_of;
  if (parcel.claims) parcel.claims->to_wire(envelope);
  envelope.epoch_first = parcel.epoch.first_sequence;
  envelope.epoch_age_us = protocol::to_micros(parcel.epoch.age);
  envelope.retry = parcel.epoch.retry;
  envelope.hole_end = parcel.epoch.hole_end;

  envelope.overtakes = parcel.epoch.overtakes;
  return {&parcel, std::move(destination), std::move(envelope), !answered_};
}

std::vector<Parcel> LaneSender::withdraw_claims() {
  std::vector<Parcel> claimed;
  for (Kept& kept : kept_) {
    if (!kept.parcel.claims || kept.parcel.claims->served) continue;
    claimed.push_back(kept.parcel);
    kept.parcel.emptied = std::exchange(kept.parcel.claims, nullptr)->exclusive;
  }
  return claimed;
}

Instant LaneSender::hedge_at() const {
  return plan_.hedge_after && uncopied_ < unsent_ ? kept_[uncopied_].first_sent + *plan_.hedge_after
                                                  : never;
}

/// A poll wants its answer at once, and the gap for what was dropped waits for one.
Duration LaneSender::ack_wait() const {
  const bool overtaken = unreceived_ < unsent_ && kept_[unreceived_].transmission == hole_;
  const bool thin = edge_lane_ && !plan_.awaited && consumed_ >= hurried_until_ && answered_ &&
                    bytes_ < thin_lane && polls_unanswered_ == 0 && !overtaken &&
                    consumed_ >= floor();
  return thin ? lazy_ack_wait : plan_.ack_wait;
}

Duration LaneSender::poll_interval() const {
  // The one hop repairs its own losses, so a budget does not depend on this.
  if (ack_wait() == lazy_ack_wait) return lazy_ack_wait + longest_poll_interval;
  const Duration first = 3 * (plan_.routes.empty() ? 0s : plan_.routes.front().latency) + 20ms +
                         std::ssize(plan_.path(0)) * plan_.ack_wait;
  return protocol::BackOff{first, longest_poll_interval}.at(polls_unanswered_);
}

Instant LaneSender::next_deadline() const {
  return std::min(poll_at_, hedge_at());
}

}  // namespace plait::qos

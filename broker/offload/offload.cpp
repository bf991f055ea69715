#include "broker/offload/offload.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration measuring_interval = 100ms;
constexpr Duration offload_review = 1s;
constexpr Duration announcement_spacing = 300ms;
/// A change by less than this share of a capacity is not announced.
constexpr double news_share = 0.1;
/// What a broker that limits lanes tries to give away, as a share of its capacity.
constexpr double shed_share = 0.3;
constexpr double spare_utilisation = 0.85;

bool differs(double announced, double now, double capacity) {
  return std::abs(announced - now) > news_share * capacity;
}

bool is_news(const wire::LinkStateT& record, const wire::Load& load,
             std::span<const wire::LinkLoad> links) {
  const wire::Load& old = record.load;
  const auto alike = [](const wire::LinkLoad& a, const wire::LinkLoad& b) {
    return a.peer() == b.peer() && !differs(a.used(), b.used(), b.capacity());
  };
  // The capacity of a broker that is nearly idle is a rough guess, and would never stop changing.
  const bool idle = load.used() < news_share * load.capacity();
  return old.calm() != load.calm() || differs(old.used(), load.used(), load.capacity()) ||
         differs(old.capacity(), load.capacity(),
                 (idle ? 4 : 2) * std::max(old.capacity(), load.capacity())) ||
         differs(old.workers(), load.workers(), 1) ||
         !std::ranges::equal(record.link_loads, links, alike);
}

}  // namespace

Offload::Offload(const config::NodeOptions& options, overlay::Overlay& overlay, Load& load,
                 const Moves& moves, IncomingMigrations& incoming, OutgoingMigrations& outgoing,
                 UnconfirmedOrigins& unconfirmed, ClientMover& clients, UnitMover& units,
                 Rerouter& rerouter, const qos::Counters& counters)
    : options_(options),
      overlay_(overlay),
      load_(load),
      moves_(moves),
      incoming_(incoming),
      outgoing_(outgoing),
      unconfirmed_(unconfirmed),
      clients_(clients),
      units_(units),
      rerouter_(rerouter),
      counters_(counters),
      measured_at_(overlay.self().started.steady) {
  handle_settings(measured_at_);
}

void Offload::handle_settings(Instant now) {
  wire::LinkStateT& record = overlay_.announcer().record();
  record.address = options_.offload.address;
  record.mqtt_address = options_.offload.mqtt_address;
  record.access = digest_of(options_.access);
  overlay_.announcer().announce(now);
}

void Offload::handle_transfer(Session& session, const wire::TransferT& transfer, Instant now) {
  using enum wire::Step;
  if (transfer.step == stay || transfer.step == leave) {
    outgoing_.handle(session, transfer, now);
  } else if (transfer.step == subscribed || transfer.step == go || transfer.step == settled) {
    incoming_.handle(session, transfer, now);
  }
}

void Offload::handle_turn(Duration took) {
  tally_.busy += took;
  tally_.squares += protocol::to_seconds(took) * protocol::to_seconds(took);
}

void Offload::advance(Now now) {
  load_.headroom.advance(now.steady);
  if (now.steady >= measured_at_ + measuring_interval) measure(now);
  if (now.steady >= review_at_) review(now);
  incoming_.advance(now.steady);
  unconfirmed_.review(now.steady);
  outgoing_.advance(now.steady);
}

Instant Offload::next_deadline() const {
  // A broker with links has a turn for every probe, and one without has nowhere to move anything.
  return std::min({incoming_.next_deadline(), outgoing_.next_deadline(),
                   load_.meter.throttle().next_deadline()});
}

void Offload::measure(Now clocks) {
  LoadGauge& gauge = load_.gauge;
  const Instant now = clocks.steady;
  const Duration elapsed = now - std::exchange(measured_at_, now);
  const Tally tally = std::exchange(tally_, {});
  const qos::FlowMeter::Reading reading = load_.meter.take_reading();
  const Duration span = std::max<Duration>(elapsed, 1s);
  utilisation_ += (protocol::to_seconds(std::min(tally.busy, elapsed)) -
                   (utilisation_ * protocol::to_seconds(elapsed))) /
                  protocol::to_seconds(span);
  if (!options_.offload.enabled) return announce(now);

  std::size_t late = 0;
  for (const auto& [lane, count] : reading.late) late += count;
  const Duration delay = std::chrono::round<Duration>(
      1s * tally.squares / protocol::to_seconds(std::max<Duration>(tally.busy, 1ns)));
  gauge.observe(
      {elapsed, tally.busy, delay, reading.work, tally.system_calls,
       reading.arrivals == 0 ? std::nullopt : std::optional(reading.total_age / reading.arrivals),
       static_cast<double>(late) / static_cast<double>(std::max<std::size_t>(reading.budgeted, 1)),
       incoming_.catching_up(now)},
      now);
  load_.meter.set_delay(gauge.strain().overloaded() ? delay / 2 : 0s);
  units_.observe(tally.tasks, elapsed, now);
  rerouter_.observe(elapsed, now);
  announce(now);

  if (gauge.strain().urgent() && (gauge.recovering() || outgoing_.in_progress(now))) {
    gauge.handle_relief();
  } else if (gauge.strain().urgent()) {
    if (!rebalancer_.relieve_loop(find_targets(), gauge.excess(), clocks)) {
      rebalancer_.complain(now);
      shedder_.tighten(reading.late, now);
    }
    gauge.handle_relief();
  } else if (!gauge.strain().felt() && gauge.utilisation() < spare_utilisation) {
    shedder_.loosen(elapsed, now);
  }
  if (units_.strain().urgent()) rebalancer_.relieve_workers(find_targets(), now);
}

void Offload::announce(Instant now) {
  const LoadGauge& gauge = load_.gauge;
  const qos::Strain& workers = units_.strain();
  const bool overloaded = gauge.strain().pressing() || workers.overloaded() || shedder_.active();
  if (!overloaded) rebalancer_.handle_calm();
  const wire::Load load(static_cast<float>(gauge.capacity()), static_cast<float>(gauge.used()),
                        static_cast<float>(units_.workers()), overloaded,
                        !overloaded && gauge.strain().calm(now) && workers.calm(now) &&
                            gauge.utilisation() < LoadGauge::full,
                        options_.offload.standby, load_.closed());
  std::vector<wire::LinkLoad> links = rerouter_.link_loads();
  wire::LinkStateT& record = overlay_.announcer().record();
  if (record.left) return;
  const bool urgent =
      record.load.overloaded() != overloaded || record.load.closed() != load.closed();
  if (urgent || (now >= announced_at_ + announcement_spacing && is_news(record, load, links))) {
    announced_at_ = now;
    record.load = load;
    record.link_loads = std::move(links);
    urgent ? overlay_.announcer().announce(now) : overlay_.announcer().announce_measurements(now);
  }
}

void Offload::review(Now now) {
  const LoadGauge& gauge = load_.gauge;
  review_at_ = now.steady + offload_review;
  if (gauge.strain().calm(now.steady) && !gauge.strain().felt()) {
    calm_latencies_.clear();
    for (const auto& [peer, link] : overlay_.links().all())
      calm_latencies_[peer] = link.prober().round_trip().estimate() / 2;
  }
  incoming_.sweep();
  unconfirmed_.sweep();
  rerouter_.review(now.steady);
  if (load_.stopping) return;
  units_.send_guests_home(now.steady);
  if (shedder_.bites(now.steady) && !outgoing_.in_progress(now.steady))
    rebalancer_.relieve_loop(find_targets(), shed_share * gauge.capacity(), now);
  if (!load_.drained && incoming_.guests().empty()) return;
  Targets targets = find_targets();
  clients_.send_guests_home(targets, now);
  if (load_.drained) clients_.drain(targets, now);
}

boost::json::object Offload::drain(bool undo, Now now) {
  query_layer::UnitManager& unit_manager = units_.unit_manager();
  unit_manager.set_drained(!undo, now.steady);
  const std::uint64_t& handed_over = counters_.clients_handed_over;
  if (!std::exchange(load_.drained, !undo)) handed_before_drain_ = handed_over;
  announce(now.steady);
  Targets targets = find_targets();
  std::size_t staying = 0;
  boost::json::object reasons;
  if (!undo) {
    for (const auto& [reason, count] : clients_.drain(targets, now)) {
      reasons[reason] = count;
      staying += count;
    }
  }
  return {{"name", overlay_.self().name},
          {"units", unit_manager.owned()},
          {"replicas", unit_manager.replicas()},
          {"clients_gone", handed_over - handed_before_drain_},
          {"clients_leaving", outgoing_.size()},
          {"clients_staying", staying},
          {"reasons", reasons}};
}

}  // namespace plait::broker::offload

#include "broker/offload/offload.hpp"

#include "broker/admin/json.hpp"
#include "broker/offload/parts.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration measuring_interval = 100ms;
constexpr Duration offload_review = 1s;
constexpr Duration announcement_spacing = 300ms;
/// A change by less than this share of a capacity is no news.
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

Offload::Offload(Layers& layers)
    : layers_(layers),
      parts_(std::make_unique<Parts>(layers)),
      measured_at_(layers.started.steady) {
  handle_settings(measured_at_);
}

Offload::~Offload() = default;

void Offload::handle_settings(Instant now) {
  const config::NodeOptions& options = layers_.options;
  overlay::Announcer& announcer = layers_.overlay.announcer();
  announcer.set_entrances(options.offload.address, options.offload.mqtt_address,
                          digest_of(options.access));
  announcer.announce(now);
}

bool Offload::handle_frame(Session& session, const wire::ContentUnion& content, Instant now) {
  const wire::TransferT* transfer = content.AsTransfer();
  if (const wire::InviteT* invite = content.AsInvite()) {
    parts_->arrivals.handle(session, *invite, now);
  } else if (transfer == nullptr) {
    return false;
  } else if (transfer->step == wire::Step::stay || transfer->step == wire::Step::leave) {
    parts_->departures.handle(session, *transfer, now);
  } else if (transfer->step == wire::Step::subscribed || transfer->step == wire::Step::go ||
             transfer->step == wire::Step::settled) {
    parts_->arrivals.handle(session, *transfer);
  }
  return true;
}

bool Offload::handle_note(const wire::RoutedT& routed, Instant now) {
  const wire::DetourT* detour = routed.note.AsDetour();
  if (detour != nullptr) parts_->rerouter.handle(routed.path.front(), *detour, now);
  return detour != nullptr;
}

void Offload::handle_link_state(Instant now) {
  parts_->doubts.review(now);
}

void Offload::handle_turn(Duration took) {
  tally_.busy += took;
  tally_.squares += protocol::to_seconds(took) * protocol::to_seconds(took);
}

void Offload::take_letters(Instant now) {
  for (auto& [from, letter] : layers_.queries.take_other_letters()) {
    letters::ContentUnion& content = letter.content;
    // A memo names no run, and none of these is sent as one.
    if (from.run() == Incarnation::none) continue;
    try {
      if (content.AsExpected() != nullptr || content.AsSettled() != nullptr) {
        parts_->departures.handle(from, content);
      } else if (content.AsCrossing() != nullptr || content.AsGaps() != nullptr ||
                 content.AsBridged() != nullptr) {
        parts_->arrivals.handle(from, content, now);
      }
    } catch (const protocol::WireError& error) {
      layers_.queries.refuse_letter(from, error);
    }
  }
}

void Offload::advance(Now now) {
  Parts& parts = *parts_;
  parts.shared.headroom.advance(now.steady);
  take_letters(now.steady);
  if (now.steady >= measured_at_ + measuring_interval) measure(now);
  if (now.steady >= review_at_) review(now);
  parts.arrivals.advance(now.steady);
  parts.doubts.review(now.steady);
  parts.departures.advance(now.steady);
}

Instant Offload::next_deadline() const {
  // A broker with links has a turn for every probe, and one without has nowhere to move anything.
  return std::min({parts_->arrivals.next_deadline(), parts_->departures.next_deadline(),
                   layers_.meter.throttle().next_deadline()});
}

void Offload::measure(Now clocks) {
  Parts& parts = *parts_;
  LoadGauge& gauge = parts.shared.gauge;
  const Instant now = clocks.steady;
  const Duration elapsed = now - std::exchange(measured_at_, now);
  const Tally tally = std::exchange(tally_, {});
  const qos::FlowMeter::Reading reading = layers_.meter.take_reading();
  const Duration span = std::max<Duration>(elapsed, 1s);
  double& utilisation = parts.shared.utilisation;
  utilisation += (protocol::to_seconds(std::min(tally.busy, elapsed)) -
                  (utilisation * protocol::to_seconds(elapsed))) /
                 protocol::to_seconds(span);
  if (!layers_.options.offload.enabled) return announce(now);

  std::size_t late = 0;
  for (const auto& [lane, count] : reading.late) late += count;
  const Duration delay = std::chrono::round<Duration>(
      1s * tally.squares / protocol::to_seconds(std::max<Duration>(tally.busy, 1ns)));
  gauge.observe(
      {elapsed, tally.busy, delay, reading.work, tally.system_calls,
       reading.arrivals == 0 ? std::nullopt : std::optional(reading.total_age / reading.arrivals),
       static_cast<double>(late) / static_cast<double>(std::max<std::size_t>(reading.budgeted, 1)),
       parts.arrivals.catching_up(now)},
      now);
  layers_.meter.set_delay(gauge.strain().overloaded() ? delay / 2 : 0s);
  parts.units.observe(tally.tasks, elapsed, now);
  parts.rerouter.observe(elapsed, now);
  announce(now);

  if (gauge.strain().urgent() && (gauge.recovering() || parts.departures.in_progress(now))) {
    gauge.handle_relief();
  } else if (gauge.strain().urgent()) {
    if (!parts.relief.relieve_loop(gauge.excess(), clocks)) {
      parts.relief.complain(now);
      parts.shedder.tighten(reading.late, now);
    }
    gauge.handle_relief();
  } else if (!gauge.strain().felt() && gauge.utilisation() < spare_utilisation) {
    parts.shedder.loosen(elapsed, now);
  }
  if (parts.units.strain().urgent()) parts.relief.relieve_workers(now);
}

void Offload::announce(Instant now) {
  Parts& parts = *parts_;
  const LoadGauge& gauge = parts.shared.gauge;
  const qos::Strain& workers = parts.units.strain();
  const bool overloaded =
      gauge.strain().pressing() || workers.overloaded() || parts.shedder.active();
  if (!overloaded) parts.relief.handle_calm();
  const wire::Load load(static_cast<float>(gauge.capacity()), static_cast<float>(gauge.used()),
                        static_cast<float>(parts.units.workers()), overloaded,
                        !overloaded && gauge.strain().calm(now) && workers.calm(now) &&
                            gauge.utilisation() < LoadGauge::full,
                        layers_.options.offload.standby, parts.shared.closed());
  std::vector<wire::LinkLoad> links = parts.rerouter.link_loads();
  const wire::LinkStateT& record = *parts.shared.roster.find(parts.shared.self);
  if (record.left) return;
  if (record.load.overloaded() != overloaded || record.load.closed() != load.closed() ||
      (now >= announced_at_ + announcement_spacing && is_news(record, load, links))) {
    announced_at_ = now;
    layers_.overlay.announcer().set_load(load, std::move(links), now);
  }
}

void Offload::review(Now now) {
  Parts& parts = *parts_;
  const LoadGauge& gauge = parts.shared.gauge;
  review_at_ = now.steady + offload_review;
  if (gauge.strain().calm(now.steady) && !gauge.strain().felt()) {
    parts.calm_latencies.clear();
    for (const auto& [peer, link] : layers_.overlay.links().all())
      parts.calm_latencies[peer] = link.prober.round_trip().estimate() / 2;
  }
  parts.arrivals.sweep();
  parts.doubts.sweep();
  parts.rerouter.review(now.steady);
  if (layers_.stop_at != never) return;
  parts.units.send_guests_home(now.steady);
  if (parts.shedder.bites(now.steady) && !parts.departures.in_progress(now.steady))
    parts.relief.relieve_loop(shed_share * gauge.capacity(), now);
  if (!parts.shared.drained && parts.arrivals.guests().empty()) return;
  Standbys standbys(parts.shared, parts.calm_latencies);
  parts.clients.send_guests_home(standbys, now);
  if (parts.shared.drained) parts.clients.drain(standbys, now);
}

std::string Offload::drain(bool undo, Now now) {
  Parts& parts = *parts_;
  queries::Residents& residents = layers_.queries.residents();
  residents.set_drained(!undo, now.steady);
  const std::uint64_t& handed_over = layers_.counters.clients_handed_over;
  if (!std::exchange(parts.shared.drained, !undo)) parts.handed_before_drain = handed_over;
  announce(now.steady);
  Standbys standbys(parts.shared, parts.calm_latencies);
  std::size_t staying = 0;
  boost::json::object reasons;
  if (!undo) {
    for (const auto& [reason, count] : parts.clients.drain(standbys, now)) {
      reasons[reason] = count;
      staying += count;
    }
  }
  return admin::json_text(
      boost::json::object{{"name", layers_.overlay.self().name},
                          {"units", residents.owned()},
                          {"replicas", residents.replicas()},
                          {"clients_gone", handed_over - parts.handed_before_drain},
                          {"clients_leaving", parts.departures.size()},
                          {"clients_staying", staying},
                          {"reasons", reasons}});
}

bool Offload::drained() const {
  return parts_->shared.drained;
}

boost::json::object Offload::flows(Instant now) {
  return flows_report(*parts_, now);
}

}  // namespace plait::broker::offload

#include "qos/links/hop_watch.hpp"

namespace plait::qos {
namespace {

/// An alert may be lost, so one that has had no effect is repeated after this long.
constexpr Duration alert_spacing = 100ms;

}  // namespace

void HopWatch::check(const wire::DataT& header, const overlay::Link& link, Duration queue_delay,
                     Instant now) {
  const Duration latency = link.prober().latency(now) + queue_delay;
  const auto late = std::ranges::find_if(header.destinations, [&](const wire::DestinationT& to) {
    return header.hop < to.shares_us.size() &&
           latency > protocol::from_micros(to.shares_us[header.hop]);
  });
  const BrokerId origin = header.provenance.origin();
  if (late == header.destinations.end() || !is_news(origin, link.peer, latency, now)) return;

  ++counters_.hop_alerts;
  if (header.hop == 0) {
    router_.handle_alert(origin, link.peer, latency, now);
    return;
  }
  std::vector<BrokerId> way_back(late->path.rend() - header.hop, late->path.rend());
  way_back.push_back(origin);
  overlay_.links().send_note(
      std::move(way_back),
      wire::AlertT{.peer = link.peer, .latency_us = protocol::to_micros(latency)});
}

bool HopWatch::is_news(BrokerId origin, BrokerId peer, Duration latency, Instant now) {
  if (told_.size() > overlay::LinkStateDatabase::max_brokers) told_.clear();
  const auto [at, fresh] = told_.try_emplace({origin, peer}, Told{latency, now});
  if (!fresh && now < at->second.at + alert_spacing && latency < at->second.latency * 5 / 4) {
    return false;
  }
  at->second = {latency, now};
  return true;
}

}  // namespace plait::qos

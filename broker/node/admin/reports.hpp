// What a broker says about itself, as JSON. docs/reports.md names the members, which only grow.
#pragma once

#include "broker/node/layers.hpp"

namespace plait::broker::admin {

std::string status_report(Layers& layers, Instant now);

/// The policies in force here.
std::string topics_report(Layers& layers);

/// Throws InputError for a bad topic or an unknown broker.
std::string route_report(Layers& layers, std::string_view topic, std::string_view to, Instant now);
boost::json::object describe_route(Layers& layers, std::string_view topic, BrokerId destination,
                                   Instant now);

/// In Prometheus's text format.
std::string metrics_report(Layers& layers, Instant now);

/// Why it should not be given new clients. Empty if it should.
std::string unreadiness(const Layers& layers);

/// The upper ends of the buckets in which latencies are reported.
inline constexpr auto latency_bounds = std::to_array<Duration>(
    {100us, 200us, 500us, 1ms, 2ms, 5ms, 10ms, 20ms, 50ms, 100ms, 200ms, 500ms, 1s, 2s, 5s});

/// The members that a status and a survey have in common.
boost::json::object describe_latency(const qos::LatencyBook::Key& key, Duration budget,
                                     const qos::LatencyBook::Tally& tally);

}  // namespace plait::broker::admin

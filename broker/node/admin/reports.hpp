// What a broker says about itself, as JSON. docs/reports.md names the members, which only grow.
#pragma once

#include "broker/node/layers.hpp"

namespace plait::broker::admin {

inline constexpr std::size_t edges_listed = 20;
std::string status_report(Layers& layers, Instant now, std::size_t edges = edges_listed);

/// The policies in force here, for the topics on which the user has any right.
std::string topics_report(Layers& layers, const Rights& rights);

/// The way to an edge is asked of its hub. Throws InputError, which may be a Refusal.
void report_route(Layers& layers, const Caller& caller, const std::string& topic,
                  const std::string& to, Instant now);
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

// Edges and hubs in the reports. A hub may have thousands of edges, so a report has their counts,
// and lists those that most need a look.
#pragma once

#include <boost/json/array.hpp>

#include "broker/node/layers.hpp"

namespace plait::broker::admin {

/// "serving" or "standby" while it is linked, and else "away".
std::string_view state_of(const edge::Attachment& attachment);

boost::json::object describe_edge(Layers& layers, edge::Attachment& attachment, Instant now);
/// The counts by state, and the `most` edges that are furthest behind or have been away longest.
boost::json::object describe_edges(Layers& layers, std::size_t most, Instant now);

/// What an edge knows of its hubs, and of what waits for them. Null in the core.
boost::json::value describe_uplink(Layers& layers);

/// As LinkStateDatabase::name_of(), but an edge calls the hubs by the name of the one that serves.
std::string shown_name(Layers& layers, BrokerId broker);

}  // namespace plait::broker::admin

// No broker of the core knows another's edges, so a command that names an edge asks them all.
#pragma once

#include "broker/node/layers.hpp"

namespace plait::broker::admin {

/// Gets what describe_edge() gives at each of the edge's hubs, by hub. The `state` may also be
/// "retired". An InputError that it throws goes to the caller.
using EdgeFindings = std::function<void(const boost::json::object&, Now)>;

/// Throws Refusal.
void ask_about_edge(Layers& layers, const Caller& caller, const std::string& name,
                    wire::EdgeQuery what, EdgeFindings conclude, Instant now);
/// This broker's part in that.
boost::json::object answer_about_edge(Layers& layers, const wire::HostQueryT& asked, Instant now);

/// `retire`, for an edge or a broker of the core. Throws InputError, which may be a Refusal.
void retire(Layers& layers, const Caller& caller, const std::string& name, bool force, Now now);

}  // namespace plait::broker::admin

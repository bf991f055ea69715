// What a broker says about itself, as JSON. docs/commands.md names the members, which only grow.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker::admin {

std::string status_report(Layers& layers, Instant now);

/// The policies in force here.
std::string topics_report(Layers& layers);

/// Throws InputError for a bad topic or an unknown broker.
std::string route_report(Layers& layers, std::string_view topic, std::string_view to, Instant now);

}  // namespace plait::broker::admin

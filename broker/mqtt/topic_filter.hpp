// Reads what a client subscribes to: [$share/GROUP/][$where/EXPR/]PATTERN, and the user properties
// `where` and `budget` of its SUBSCRIBE. Each function throws InputError with the cause.
#pragma once

#include "broker/clients/subscriptions.hpp"
#include "broker/mqtt/codec/packets.hpp"

namespace plait::broker::mqtt {

/// What the properties ask of every filter in their packet.
Wanted read_wishes(const PropertyList& properties);

Wanted read_topic_filter(std::string_view filter, Wanted wishes);

}  // namespace plait::broker::mqtt

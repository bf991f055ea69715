// Identifiers. Those that travel are declared in protocol/wire/ids.fbs.
#pragma once

#include <cstdint>
#include <string_view>

#include <ids_generated.h>

namespace plait {

/// One connection of one node; never used twice.
enum class ConnectionId : std::uint64_t { none };

namespace protocol {

/// The same on every machine and in every release.
std::uint64_t stable_hash(std::string_view text);

BrokerId broker_id(std::string_view name);

/// Stands for the whole core in an edge's view of the overlay. No broker can have this name.
inline constexpr std::string_view hubs_name = "(hubs)";
BrokerId hubs_id();

/// The id of the publisher that has this secret. It is one-way, so a party that knows only the id
/// cannot pass as that publisher at a hub.
PublisherId publisher_with(std::uint64_t secret);

/// A new incarnation. It has 24 bits of its broker's id, so a broker can tell its earlier ones.
Incarnation incarnation_of(BrokerId broker, std::uint64_t random);
bool is_incarnation_of(BrokerId broker, Incarnation incarnation);

/// Throws InputError unless the name is 1 to 64 letters, digits, '-', '_' and '.'.
void check_broker_name(std::string_view name);

/// Throws InputError unless the name is 1 to 256 bytes of UTF-8 that can be one level of a topic.
GroupId group_id(std::string_view name, std::string_view pattern);

/// The user of a client that has not proved who it is.
inline constexpr std::string_view anonymous_user = "anonymous";

/// Throws InputError unless the name could name a group and has no special meaning in a rule.
void check_user_name(std::string_view name);

}  // namespace protocol
}  // namespace plait

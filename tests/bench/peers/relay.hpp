// The limit: a server that copies what publishers write to every subscriber, and does nothing else.
// A client's first byte says which it is. The rest are messages of one size, with no framing.
#pragma once

#include <cstdint>
#include <string_view>

namespace plait::peers {

inline constexpr std::string_view relay_publisher = "P";
inline constexpr std::string_view relay_subscriber = "S";

/// It subscribes at the `upstream` port, unless that is 0. It returns when a client leaves.
void run_relay(std::uint16_t port, std::uint16_t upstream, std::size_t size);

}  // namespace plait::peers

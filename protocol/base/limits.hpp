// The limits that every party to the protocol relies on. docs/limits.md lists them with the rest.
#pragma once

#include <cstddef>

#include "protocol/base/time.hpp"

namespace plait {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

namespace protocol {

/// The versions of the protocol with clients, and the one between brokers.
inline constexpr std::uint16_t oldest_version = 1;
inline constexpr std::uint16_t newest_version = 1;
inline constexpr std::uint16_t link_version = 2;

inline constexpr std::size_t max_payload_size = 16 * MiB;
/// Of one message's attributes, and as much again of its properties.
inline constexpr std::size_t max_attributes_size = 256 * KiB;
inline constexpr std::size_t max_topic_size = 4 * KiB;
inline constexpr std::size_t max_topic_levels = 128;
inline constexpr std::size_t max_filter_size = 512 * KiB;
inline constexpr std::size_t max_filter_depth = 200;
inline constexpr std::size_t max_statement_size = 128 * KiB;
inline constexpr std::size_t max_name_size = 64;
inline constexpr std::size_t max_path_hops = 255;
inline constexpr Duration max_budget = 1h;

inline constexpr std::size_t max_batch_messages = 1024;
/// A batch is closed once it has this many bytes.
inline constexpr std::size_t full_batch_size = 60 * KiB;

inline constexpr std::size_t max_header_size = 8 * MiB;
inline constexpr std::size_t max_body_size = 17 * MiB;
/// The first frame of a connection, which comes from anybody.
inline constexpr std::size_t max_hello_size = 16 * KiB;

/// The payload of a UDP datagram between brokers, which any IPv6 path carries whole.
inline constexpr std::size_t max_datagram_size = 1200;
/// What encryption leaves of that: a channel id takes 4 bytes, and DTLS 29.
inline constexpr std::size_t max_packet_size = max_datagram_size - 33;

/// A client starts no further message on a lane while it has this much there unacknowledged...
inline constexpr std::size_t publish_window = 1 * MiB;
/// ...or this much on all lanes together.
inline constexpr std::size_t publish_window_total = 32 * MiB;

inline constexpr Duration heartbeat_interval = 1s;
/// Either end gives a client connection up after this long without a byte.
inline constexpr Duration client_silence_limit = 10s;

}  // namespace protocol
}  // namespace plait

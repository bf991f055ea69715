// The keys of one datagram channel. Both ends derive them from the secret of their link, with
// HKDF-Expand (RFC 5869, 2.3) and a label for each.
#pragma once

#include <array>
#include <cstdint>

#include "protocol/base/bytes.hpp"

namespace plait::broker::server {

using Key = std::array<char, 32>;

/// Leads every datagram of a dialler, so that the listener finds the channel from any address.
enum class ChannelId : std::uint32_t {};

/// HMAC-SHA256.
Key keyed_hash(ByteView key, ByteView text);

struct ChannelKeys {
  explicit ChannelKeys(ByteView secret);

  ChannelId id;
  /// DTLS's pre-shared key.
  Key records;
  /// Authenticates the datagrams of the handshake.
  Key flights;
};

}  // namespace plait::broker::server

// The envelope of a handshake datagram. DTLS 1.2 opens in plain text, where one forged alert or
// hello ends a handshake. So each flight (RFC 6347, 4.2.4) travels whole, numbered and under an
// HMAC, as with OpenVPN's tls-auth, and OpenSSL sees nothing that a stranger wrote.
//
//   number (1 byte) | size of the records (2) | records | padding | tag (16)
#pragma once

#include <optional>

#include "broker/server/datagrams/keys.hpp"

namespace plait::broker::server {

struct Flight {
  /// The dialler sends the odd ones. None is the first byte of a DTLS record.
  static constexpr std::uint8_t first = 1;
  static constexpr std::uint8_t last = 4;

  std::uint8_t number;
  ByteView records;
};

/// A dialler's flight is padded, so that it is larger than what the listener answers.
Bytes wrap_flight(const Key& key, Flight flight);
/// Nothing unless the envelope is authentic. The result points into it.
std::optional<Flight> unwrap_flight(const Key& key, ByteView envelope);

}  // namespace plait::broker::server

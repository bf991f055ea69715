// One end of a DTLS 1.2 session (RFC 6347) with a pre-shared key and ChaCha20-Poly1305 (RFC 7905).
// OpenSSL does the work, in memory. The caller carries the bytes, and repeats lost flights.
#pragma once

#include <optional>

#include <openssl/ssl.h>

#include "broker/server/datagrams/keys.hpp"
#include "broker/server/security/openssl.hpp"
#include "protocol/base/limits.hpp"

namespace plait::broker::server {

class Dtls {
 public:
  /// What a record adds to its packet: a header of 13 bytes and a tag of 16.
  static constexpr std::size_t overhead = 29;

  struct Opened {
    /// The record's number, which grows with each that the other end seals.
    std::uint64_t sequence;
    /// Never empty, and valid until the next call.
    ByteView packet;
  };

  /// Throws std::runtime_error if OpenSSL is set up without the cipher.
  Dtls(const Key& key, bool dials);
  Dtls(const Dtls&) = delete;
  Dtls& operator=(const Dtls&) = delete;

  /// Takes the other end's next flight, whole and authentic, and returns this end's next, if it has
  /// one. A dialler begins with an empty flight.
  Bytes shake_hands(ByteView flight);
  [[nodiscard]] bool established() const { return established_; }

  /// Appends the packet's record to `out`. The session has to be established.
  void seal(ByteView packet, Bytes& out);
  /// Takes anything. Returns nothing for what is not authentic, was opened before, or has been
  /// overtaken by 64 records or more, which is the size of OpenSSL's replay window.
  std::optional<Opened> open(ByteView record);

 private:
  static SSL_CTX* shared_context();
  static unsigned copy_key(SSL* ssl, unsigned char* into, unsigned room);
  void take_output(Bytes& out);

  Key key_;
  openssl::Owned<SSL, SSL_free> ssl_;
  bool established_ = false;
  std::array<char, protocol::max_packet_size> packet_{};
};

}  // namespace plait::broker::server

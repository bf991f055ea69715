// Where a listener may send to a dialler whose address can change: path validation, as in QUIC
// (RFC 9000, 8.2 and 9.3). Anybody can send a copy of a datagram from a false address. So a path
// that brings the newest datagram (RFC 9146, 6) is only a candidate, and is sent no more than came
// from it, until the dialler returns a random token that went there alone.
#pragma once

#include <optional>

#include "broker/server/datagrams/datagram.hpp"

namespace plait::broker::server {

class PathValidator {
 public:
  enum class Token : std::uint64_t {};

  /// Notes an authentic datagram. Those of the handshake have the sequence number 0.
  void handle_datagram(const Incoming& datagram, std::uint64_t sequence);
  void handle_response(Token token);

  /// The token to send there now in a challenge of that size, which is then paid for.
  std::optional<Token> poll_challenge(const UdpPath& path, std::size_t size, Instant now);
  /// Whether that many bytes may go to a candidate. If so, they are taken from its credit.
  bool spend(const UdpPath& path, std::size_t size);

  [[nodiscard]] const std::optional<UdpPath>& proven() const { return proven_; }
  /// The candidate that brought the newest datagram, or null if the proven path did.
  [[nodiscard]] const UdpPath* newest_candidate() const;

 private:
  struct Candidate {
    UdpPath path;
    Token token;
    /// Of the newest datagram that it brought.
    std::uint64_t sequence = 0;
    std::size_t credit = 0;
    Instant next_challenge = Instant::min();
  };

  std::optional<UdpPath> proven_;
  std::uint64_t proven_sequence_ = 0;
  std::uint64_t newest_sequence_ = 0;
  /// A few, so that copies from elsewhere do not displace a real one before its response is in. At
  /// the limit, the one that has been silent longest goes.
  std::vector<Candidate> candidates_;
};

}  // namespace plait::broker::server

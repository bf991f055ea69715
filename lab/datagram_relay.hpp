// The UDP half of a Relay. Like a NAT, it gives each sender a port of its own towards the target,
// and passes back what arrives there. The relay decides what becomes of each datagram.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include <netinet/in.h>

#include "lab/socket.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::lab {

class DatagramRelay {
 public:
  /// Beyond this many, the sender that has been silent longest loses its port.
  static constexpr std::size_t most_senders = 64;
  /// Bytes under way, both ways together. More are dropped.
  static constexpr std::size_t capacity = 16 * MiB;

  /// When a packet of that size, with its headers, arrives. Nothing if it is lost.
  using Carry = std::function<std::optional<Instant>(bool forward, std::size_t size)>;

  /// `front` is bound to the port to which senders send.
  DatagramRelay(Descriptor front, std::uint16_t target);

  /// Reads what has come in, without blocking.
  void take(const Carry& carry);
  /// Sends what has arrived by now. Returns its bytes, forward and backward.
  std::array<std::size_t, 2> deliver(Instant now);
  /// Takes every sender's port away.
  void forget_senders() { senders_.clear(); }

  /// Never if nothing is under way.
  [[nodiscard]] Instant next_arrival() const {
    return under_way_.empty() ? never : under_way_.begin()->first;
  }
  /// Adds the sockets on which something may come in.
  void watch(std::vector<pollfd>& sockets) const;

 private:
  struct Sender {
    sockaddr_in address;
    /// Connected to the target.
    Descriptor socket;
  };

  struct Datagram {
    bool forward;
    /// Whom it is from or, going backward, for.
    sockaddr_in sender;
    Bytes bytes;
  };

  /// `sender` is null for the front.
  void take_from(const Descriptor& socket, const Sender* sender, const Carry& carry);
  const Descriptor& socket_for(const sockaddr_in& address);

  Descriptor front_;
  std::uint16_t target_;
  /// The latest to send is first.
  std::list<Sender> senders_;
  std::multimap<Instant, Datagram> under_way_;
  std::size_t held_ = 0;
  Bytes buffer_;
};

}  // namespace plait::lab

// Datagrams as they pass between a socket and the channels.
#pragma once

#include <span>
#include <vector>

#include <boost/asio/ip/udp.hpp>

#include "protocol/base/bytes.hpp"
#include "protocol/base/time.hpp"

namespace plait::broker::server {

namespace asio = boost::asio;

/// The two addresses between which a datagram travels. A dialler's socket knows both, so the paths
/// of its datagrams stay empty.
struct UdpPath {
  asio::ip::udp::endpoint remote;
  asio::ip::address local;

  bool operator==(const UdpPath&) const = default;
};

struct Incoming {
  UdpPath path;
  ByteView bytes;
  Instant arrived;
};

struct Outgoing {
  UdpPath path;
  Bytes bytes;
};

/// The datagrams for one socket's next send. Their buffers are used again after `clear`.
class Outbox {
 public:
  /// Returns the empty datagram to fill, which is valid until the next call.
  Bytes& add(const UdpPath& path) {
    if (size_ == slots_.size()) slots_.emplace_back();
    Outgoing& slot = slots_[size_++];
    slot.path = path;
    slot.bytes.clear();
    return slot.bytes;
  }
  [[nodiscard]] std::span<const Outgoing> datagrams() const { return {slots_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  std::vector<Outgoing> slots_;
  std::size_t size_ = 0;
};

}  // namespace plait::broker::server

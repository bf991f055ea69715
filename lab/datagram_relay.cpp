#include "lab/datagram_relay.hpp"

#include <algorithm>

namespace plait::lab {
namespace {

/// Of IPv4 and UDP.
constexpr std::size_t datagram_headers = 28;
/// Read from one socket before the others get their turn.
constexpr int datagram_batch = 64;

/// A burst is to be dropped by the link's queue, and not by the socket's.
Descriptor with_large_buffer(Descriptor socket) {
  set_option(socket, SOL_SOCKET, SO_RCVBUF, 4 * MiB);
  return socket;
}

}  // namespace

DatagramRelay::DatagramRelay(Descriptor front, std::uint16_t target)
    : front_(with_large_buffer(std::move(front))), target_(target), buffer_(64 * KiB, '\0') {}

void DatagramRelay::take(const Carry& carry) {
  take_from(front_, nullptr, carry);
  for (const Sender& sender : senders_) take_from(sender.socket, &sender, carry);
}

void DatagramRelay::take_from(const Descriptor& socket, const Sender* sender, const Carry& carry) {
  const bool forward = sender == nullptr;
  for (int taken = 0; taken < datagram_batch; ++taken) {
    sockaddr_in source{};
    socklen_t source_size = sizeof source;
    const ssize_t size = ::recvfrom(socket.get(), buffer_.data(), buffer_.size(), 0,
                                    reinterpret_cast<sockaddr*>(&source), &source_size);
    if (size < 0) return;
    const std::optional<Instant> arrival = carry(forward, size + datagram_headers);
    if (!arrival || held_ >= capacity) continue;
    held_ += size + datagram_headers;
    under_way_.emplace(
        *arrival, Datagram{forward, forward ? source : sender->address, buffer_.substr(0, size)});
  }
}

std::array<std::size_t, 2> DatagramRelay::deliver(Instant now) {
  std::array<std::size_t, 2> delivered{};
  while (next_arrival() <= now) {
    const auto due = under_way_.extract(under_way_.begin());
    const auto& [forward, sender, bytes] = due.mapped();
    held_ -= bytes.size() + datagram_headers;
    const ssize_t sent = forward
                             ? ::send(socket_for(sender).get(), bytes.data(), bytes.size(), 0)
                             : ::sendto(front_.get(), bytes.data(), bytes.size(), 0,
                                        reinterpret_cast<const sockaddr*>(&sender), sizeof sender);
    if (sent > 0) delivered[forward ? 0 : 1] += sent;
  }
  return delivered;
}

const Descriptor& DatagramRelay::socket_for(const sockaddr_in& address) {
  const auto known = std::ranges::find_if(senders_, [&](const Sender& sender) {
    return sender.address.sin_port == address.sin_port &&
           sender.address.sin_addr.s_addr == address.sin_addr.s_addr;
  });
  if (known != senders_.end()) {
    senders_.splice(senders_.begin(), senders_, known);
  } else {
    if (senders_.size() == most_senders) senders_.pop_back();
    senders_.push_front({address, with_large_buffer(udp_socket())});
    // If this fails, so does each send, which is a loss like any other.
    std::ignore = connect_loopback(senders_.front().socket, target_);
  }
  return senders_.front().socket;
}

void DatagramRelay::watch(std::vector<pollfd>& sockets) const {
  sockets.push_back({front_.get(), POLLIN});
  for (const Sender& sender : senders_) sockets.push_back({sender.socket.get(), POLLIN});
}

}  // namespace plait::lab

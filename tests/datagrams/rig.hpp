// The two ends of one datagram channel, on loopback sockets and in one thread, joined by a relay.
#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <doctest/doctest.h>

#include "broker/server/datagrams/channels.hpp"
#include "lab/wait.hpp"
#include "meddlers.hpp"

namespace plait::testing {

namespace asio = boost::asio;

inline constexpr ConnectionId the_link{1};
inline constexpr ByteView the_secret = "known to both ends";

inline asio::ip::udp::endpoint udp_at(std::uint16_t port, const char* host = "127.0.0.1") {
  return {asio::ip::make_address(host), port};
}

/// Packets that differ, of many sizes, in ascending order.
inline std::vector<Bytes> numbered_packets(std::size_t count) {
  std::vector<Bytes> packets;
  packets.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    packets.push_back(std::to_string(100'000 + i) + Bytes(i * 37 % 1100, 'x'));
  return packets;
}

/// One broker's channels, and what they have delivered.
struct ChannelEnd {
  explicit ChannelEnd(asio::io_context& io)
      : channels(io, [this](ConnectionId id, ByteView packet, Instant arrived, Now now) {
          REQUIRE(arrived <= now.steady);
          last_arrival = arrived;
          last_connection = id;
          if (packet == "probe") {
            ++probes;
          } else {
            packets.emplace_back(packet);
          }
        }) {}

  void send(const Bytes& packet, ConnectionId id = the_link) { channels.send(id, {&packet, 1}); }

  broker::server::Channels channels;
  std::size_t probes = 0;
  std::vector<Bytes> packets;
  Instant last_arrival;
  ConnectionId last_connection{};
};

struct ChannelRig {
  explicit ChannelRig(const char* host = "127.0.0.1")
      : port(listener.channels.listen(udp_at(0, host))) {}

  void open() {
    listener.channels.accept(the_link, the_secret);
    dialler.channels.dial(the_link, the_secret, udp_at(relay.port()));
  }

  /// Enough turns for a handshake's round trips.
  void run() {
    for (int turn = 0; turn < 8; ++turn) {
      relay.pump();
      io.poll();
      listener.channels.read();
      dialler.channels.read();
    }
  }

  [[nodiscard]] bool runs_until(const std::function<bool()>& condition) {
    return lab::eventually([&] {
      run();
      return condition();
    });
  }

  /// Offers probes at both ends, as the core does, until each has got one. Returns how many.
  std::size_t probe() {
    listener.probes = dialler.probes = 0;
    std::size_t offered = 0;
    REQUIRE(runs_until([&] {
      if (listener.probes > 0 && dialler.probes > 0) return true;
      ++offered;
      dialler.send("probe");
      listener.send("probe");
      return false;
    }));
    return offered;
  }

  /// Sends the packets both ways, and checks that each arrives once, and nothing else.
  void exchange(const std::vector<Bytes>& packets) {
    listener.packets.clear();
    dialler.packets.clear();
    for (const Bytes& packet : packets) {
      dialler.send(packet);
      listener.send(packet);
      run();
    }
    probe();
    for (ChannelEnd* end : {&listener, &dialler}) {
      CHECK(runs_until([&] { return end->packets.size() >= packets.size(); }));
      CHECK(std::ranges::is_permutation(end->packets, packets));
    }
  }

  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  ChannelEnd listener{io};
  ChannelEnd dialler{io};
  std::uint16_t port;
  UdpRelay relay{port};
};

}  // namespace plait::testing

// Datagrams through a relay.
#include <set>

#include <doctest/doctest.h>

#include "lab/relay.hpp"
#include "raw_socket.hpp"

using namespace plait;

namespace {

/// It answers whoever it last heard from.
class UdpEnd {
 public:
  UdpEnd() : port_(lab::bind_loopback(socket_)) {}
  explicit UdpEnd(std::uint16_t far_port) : UdpEnd() {
    far_ = {AF_INET, htons(far_port), {htonl(INADDR_LOOPBACK)}};
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::uint16_t far_port() const { return ntohs(far_.sin_port); }
  [[nodiscard]] bool has_input(Duration within) const {
    return testing::is_readable(socket_, within);
  }

  void send(ByteView bytes) {
    lab::checked(::sendto(socket_.get(), bytes.data(), bytes.size(), 0,
                          reinterpret_cast<sockaddr*>(&far_), sizeof far_),
                 "sendto");
  }
  Bytes receive() {
    REQUIRE(has_input(lab::default_timeout));
    Bytes bytes(64 * KiB, '\0');
    socklen_t size = sizeof far_;
    bytes.resize(lab::checked(::recvfrom(socket_.get(), bytes.data(), bytes.size(), 0,
                                         reinterpret_cast<sockaddr*>(&far_), &size),
                              "recvfrom"));
    return bytes;
  }

 private:
  lab::Descriptor socket_ = lab::udp_socket();
  std::uint16_t port_;
  sockaddr_in far_{};
};

struct RelayedDatagrams {
  RelayedDatagrams() {
    near.send("hello");
    REQUIRE(far.receive() == "hello");
  }

  /// Returns once the relay has read what `near` has sent, which it does before it reads an answer.
  void let_relay_catch_up() {
    for (int round = 0; round < 3; ++round) {
      far.send("back");
      REQUIRE(near.receive() == "back");
    }
  }

  /// What arrives of that many numbered datagrams, which are sent through `shape`.
  std::vector<int> pass(const lab::Shape& shape, int count, std::size_t size = 10) {
    relay.set_shape(lab::Relay::forward, shape);
    for (int number = 0; number < count; ++number) {
      Bytes bytes = std::to_string(number);
      bytes.resize(size, ' ');
      near.send(bytes);
    }
    let_relay_catch_up();
    relay.set_shape(lab::Relay::forward, {.delay = 2 * lab::PacketPath::reorder_delay});
    near.send("end");
    std::vector<int> numbers;
    for (Bytes bytes; (bytes = far.receive()) != "end";) numbers.push_back(std::stoi(bytes));
    return numbers;
  }

  UdpEnd far;
  lab::Relay relay{far.port()};
  UdpEnd near{relay.address().port};
};

}  // namespace

TEST_CASE_FIXTURE(RelayedDatagrams,
                  "a relay delays datagrams, and keeps each sender's answers apart") {
  relay.set_shape(lab::Relay::backward, {.delay = 30ms});
  const Instant start = std::chrono::steady_clock::now();
  far.send("to the first");
  UdpEnd other(relay.address().port);
  other.send("");
  CHECK(far.receive().empty());
  far.send("to the other");
  CHECK(near.receive() == "to the first");
  CHECK(std::chrono::steady_clock::now() - start >= 30ms);
  CHECK(near.far_port() == relay.address().port);
  CHECK(other.receive() == "to the other");
  CHECK(relay.bytes(lab::Relay::forward) == 5);
  CHECK(relay.bytes(lab::Relay::backward) == 24);
}

TEST_CASE_FIXTURE(RelayedDatagrams, "a relay loses some datagrams, and keeps the rest in order") {
  const std::vector<int> numbers = pass({.jitter = 2ms, .loss = 0.5}, 100);
  CHECK(numbers.size() > 25);
  CHECK(numbers.size() < 75);
  CHECK(std::ranges::is_sorted(numbers));
}

TEST_CASE_FIXTURE(RelayedDatagrams, "a relay reorders datagrams without losing any") {
  const std::vector<int> numbers = pass({.reorder = 0.3}, 100);
  CHECK(std::set(numbers.begin(), numbers.end()).size() == 100);
  CHECK_FALSE(std::ranges::is_sorted(numbers));
}

TEST_CASE_FIXTURE(RelayedDatagrams, "a relay's queue drops the datagrams that overfill it") {
  const std::vector<int> numbers = pass({.rate = {80'000}, .queue = 250ms}, 50, 972);
  REQUIRE(numbers.size() >= 3);
  CHECK(numbers[2] == 2);
  CHECK(numbers.size() < 50);
}

TEST_CASE_FIXTURE(RelayedDatagrams, "a cut drops datagrams for good") {
  relay.cut(lab::Relay::forward);
  near.send("lost");
  let_relay_catch_up();
  relay.heal();
  near.send("later");
  CHECK(far.receive() == "later");
}

TEST_CASE_FIXTURE(RelayedDatagrams, "after a rebinding, datagrams come from another port") {
  const std::uint16_t first = far.far_port();
  // The kernel may hand the same port out again.
  CHECK(lab::eventually([&] {
    relay.rebind();
    near.send("again");
    return far.receive() == "again" && far.far_port() != first;
  }));
  far.send("answer");
  CHECK(near.receive() == "answer");
}

TEST_CASE("a relay's datagrams and bytes share one bottleneck") {
  const lab::PortPair target = lab::bind_port_pair([] { return lab::tcp_socket(); });
  REQUIRE(::listen(target.tcp.get(), 1) == 0);
  const lab::Relay relay(target.number, {.rate = {800'000}, .queue = 1s});
  testing::RawSocket near(relay.address().port);
  REQUIRE(testing::is_readable(target.tcp, lab::default_timeout));
  testing::RawSocket far(lab::Descriptor(::accept(target.tcp.get(), nullptr, nullptr)));

  const Instant start = std::chrono::steady_clock::now();
  UdpEnd(relay.address().port).send(Bytes(10'000, 'x'));
  near.send(Bytes(10'000, 'y'));
  CHECK(far.receive(10'000).size() == 10'000);
  CHECK(testing::is_readable(target.udp, lab::default_timeout));
  CHECK(std::chrono::steady_clock::now() - start >= 200ms);
}

// What the scenario tests share: a simulation with short words for the usual steps, and a caller
// that says whatever a test wants.
#pragma once

#include <set>

#include <boost/json/value.hpp>
#include <doctest/doctest.h>

#include "lab/sim/simulation.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::testing {

using namespace lab::sim;
using Texts = std::vector<std::string>;

/// Dials a broker at once, and speaks no protocol of its own.
class Caller : public Host {
 public:
  Caller(Network& network, const Broker& broker);

  void send(ByteView bytes);
  template <class Header>
  void send_frame(const Header& header, ByteView body = {}) {
    send(protocol::encode_frame(header, body));
  }
  void greet_as_client();
  void greet_as_broker(const std::string& name);

  [[nodiscard]] bool heard(wire::Content kind) const { return heard_.contains(kind); }

  /// If set, it sees each frame.
  std::function<void(const protocol::Frame&)> on_frame;
  Bytes received;
  bool closed = false;
  std::optional<wire::CloseT> farewell;

 private:
  void on_connected(ConnectionId /*connection*/) override { connected_ = true; }
  void on_bytes(ConnectionId connection, ByteView bytes) override;
  void on_closed(ConnectionId /*connection*/, std::string_view /*reason*/) override {
    closed = true;
  }
  void advance() override;
  void poll_output(ConnectionId /*connection*/, Bytes& out) override { out.swap(unsent_); }
  [[nodiscard]] Instant next_deadline() const override { return never; }

  bool connected_ = false;
  Bytes unsent_;
  protocol::FrameReader reader_;
  std::set<wire::Content> heard_;
};

class Scenario : public Simulation {
 public:
  explicit Scenario(std::uint64_t seed = 1);

  /// Adds brokers "a", "b", ... and links such as "ab", where a dials b.
  void build(std::initializer_list<std::string_view> links, const Shape& each = {.delay = 5ms});
  /// The same, and waits for the overlay to converge.
  void start(std::initializer_list<std::string_view> links, const Shape& each = {.delay = 5ms});
  Broker& at(char name) { return broker(std::string(1, name)); }

  /// Each waits for the broker's answer.
  Client& connect(char name);
  Inbox& subscribe(Client& client, const std::string& pattern, const std::string& filter = {});
  Inbox& subscribe(char name, const std::string& pattern, const std::string& filter = {});
  Inbox& confirmed(Client& client, client::SubscriptionSpec spec);
  Caller& call(char name);
  client::Answered request(char name, const std::string& command, const Texts& arguments = {});
  /// The answer to a request as JSON, in which a refusal is a string.
  boost::json::value ask(char name, const std::string& command, const Texts& arguments = {});

  [[nodiscard]] bool receives(const Inbox& inbox, std::size_t count, Duration limit = 30s);
  [[nodiscard]] bool flushes(const Client& client, Duration limit = 30s);
  /// Whether a message that is published now at one broker reaches a subscriber at the other.
  [[nodiscard]] bool carries(char from, char to);
  /// Asks `done` every 10 ms, for conditions that are too dear to ask after each event.
  [[nodiscard]] bool soon(const std::function<bool()>& done, Duration limit = 30s);

 private:
  std::deque<Caller> callers_;
};

/// "0", "1", ..., each padded to `size`.
Texts numbered(std::size_t count, std::size_t size = 0);
void publish_all(Client& client, const std::string& topic, const Texts& payloads);
/// As in "abc".
std::string path_of(const Message& message);

/// For Channel::tamper: each frame is unpacked, and replaced by what `rewrite` makes of it.
std::function<void(Bytes&)> frame_by_frame(std::function<Bytes(const protocol::Frame&)> rewrite);

}  // namespace plait::testing

#include "scenario.hpp"

namespace plait::testing {
namespace {

/// Two brokers with a publisher and a subscriber, which no caller may disturb.
class Bystanders : public Scenario {
 public:
  Bystanders() {
    start({"ab"});
    publisher_ = &connect('a');
    inbox_ = &subscribe('b', "bystander");
  }

  void expect_closed(const Caller& caller, wire::CloseCause cause, Duration limit = 50ms) {
    REQUIRE(run_until([&] { return caller.closed; }, limit));
    CHECK(caller.farewell.value().cause == cause);
    CHECK_FALSE(caller.farewell.value().reason.empty());
    expect_undisturbed();
  }

  void expect_undisturbed() {
    publisher_->publish("bystander", "still here");
    CHECK(receives(*inbox_, inbox_->messages.size() + 1, 50ms));
    CHECK(publisher_->disconnections().empty());
    CHECK_FALSE(at('a').logged("link to b is down"));
  }

 private:
  Client* publisher_;
  Inbox* inbox_;
};

Bytes prefix(std::uint32_t header_size, std::uint32_t body_size) {
  Bytes bytes;
  protocol::store(bytes, header_size);
  protocol::store(bytes, body_size);
  return bytes;
}

/// All that a broker "c" says to "a", and a client to its broker, in a short and busy life.
std::array<Texts, 2> record_conversations() {
  Scenario other;
  std::array<Texts, 2> said;
  const auto recorder = [](Texts& frames) {
    return frame_by_frame(
        [&frames](const protocol::Frame& frame) { return frames.emplace_back(frame.encoded); });
  };
  other.build({"ab", "ca"});
  other.channel(other.at('c'), other.at('a')).tamper = recorder(said[0]);
  Client& client = other.add_client(other.at('c'));
  other.channel(client, other.at('c')).tamper = recorder(said[1]);
  REQUIRE(other.converge());
  const Inbox& inbox = other.subscribe(client, "t/+", "n > 1 OR s LIKE 'a%'");
  other.subscribe('a', "t/#");
  other.subscribe('b', "t/#");
  other.connect('b').publish("t/x", R"({"n":2})");
  publish_all(client, "t/y", numbered(3));
  REQUIRE(other.receives(inbox, 1));
  client.unsubscribe(inbox);
  other.run_for(100ms);
  return said;
}

}  // namespace

TEST_CASE_FIXTURE(Bystanders, "a bad first frame closes that connection alone") {
  Caller& caller = call('a');
  SUBCASE("another protocol") {
    caller.send("GET / HTTP/1.1\r\n\r\n");
  }
  SUBCASE("too large for a hello") {
    caller.send(prefix(64, protocol::max_hello_size));
  }
  SUBCASE("no header") {
    caller.send(prefix(0, 0));
  }
  SUBCASE("a header of noise") {
    caller.send(prefix(16, 0) + Bytes(16, '\xff'));
  }
  SUBCASE("a publish") {
    caller.send_frame(wire::PublishT{.first_sequence = 1, .count = 1});
  }
  SUBCASE("a probe") {
    caller.send_frame(wire::PacketT{});
  }
  SUBCASE("a broker's name that is none") {
    caller.greet_as_broker("no\nname");
  }
  expect_closed(caller, wire::CloseCause::bad_frame);
}

TEST_CASE_FIXTURE(Bystanders, "a client's bad frame closes that connection alone") {
  Caller& caller = call('a');
  caller.greet_as_client();
  Bytes record;
  protocol::append_record(record, {.topic = "t/#"});
  SUBCASE("oversized") {
    caller.send(prefix(64, protocol::max_frame_size));
  }
  SUBCASE("a second hello") {
    caller.greet_as_client();
  }
  SUBCASE("a broker's frame") {
    caller.send_frame(wire::PacketT{});
  }
  SUBCASE("a message cut short") {
    caller.send_frame(wire::PublishT{.first_sequence = 1, .count = 1}, "abc");
  }
  SUBCASE("a wildcard in a topic") {
    caller.send_frame(wire::PublishT{.first_sequence = 1, .count = 1}, record);
  }
  SUBCASE("credit for what was never sent") {
    caller.send_frame(wire::ConsumedT{.serial = 9});
  }
  expect_closed(caller, wire::CloseCause::bad_frame);
}

TEST_CASE_FIXTURE(Bystanders, "a broker's bad frame closes that link alone") {
  Caller& caller = call('a');
  caller.greet_as_broker("z");
  SUBCASE("oversized") {
    caller.send(prefix(protocol::max_frame_size, 0));
  }
  SUBCASE("a client's frame") {
    caller.send_frame(wire::ConsumedT{});
  }
  SUBCASE("a note with no path") {
    caller.send_frame(wire::RoutedT{});
  }
  SUBCASE("a record with no name") {
    caller.send_frame(wire::LinkStateT{});
  }
  SUBCASE("fragments of no frame") {
    caller.send_frame(wire::FragmentT{.last = true}, "noise");
  }
  expect_closed(caller, wire::CloseCause::bad_frame);
}

TEST_CASE("real conversations with a few bytes changed disturb nobody else") {
  const std::array<Texts, 2> conversations = record_conversations();
  protocol::Random random(7);
  std::size_t refused = 0;
  constexpr std::size_t rounds = 400;
  for (std::size_t round = 0; round < rounds; ++round) {
    CAPTURE(round);
    Bystanders scenario;
    Texts frames = conversations.at(round % 2);
    for (std::size_t changes = 1 + random.below(3); changes > 0; --changes) {
      Bytes& frame = frames[random.below(frames.size())];
      frame[random.below(frame.size())] ^= static_cast<char>(1 << random.below(8));
    }
    Caller& caller = scenario.call('a');
    for (const Bytes& frame : frames) caller.send(frame);
    scenario.run_for(200ms);
    scenario.expect_undisturbed();
    refused += caller.closed ? 1 : 0;
  }
  CHECK(refused > rounds / 10);
  CHECK(refused < rounds);
}

TEST_CASE_FIXTURE(Bystanders, "a caller with no version in common is told so") {
  Caller& caller = call('a');
  SUBCASE("a client") {
    caller.send_frame(wire::ClientHelloT{.min_version = 90, .max_version = 99});
  }
  SUBCASE("a broker") {
    caller.send_frame(wire::PeerHelloT{.min_version = 90, .max_version = 99, .name = "z"});
  }
  expect_closed(caller, wire::CloseCause::version);
}

TEST_CASE_FIXTURE(Bystanders,
                  "a broker of the first release is refused, with both versions named") {
  Caller& caller = call('a');
  caller.send_frame(wire::PeerHelloT{
      .min_version = 1, .max_version = 1, .name = "z", .incarnation = Incarnation{1}});
  expect_closed(caller, wire::CloseCause::version);
  CHECK(caller.farewell.value().reason.ends_with("version 1 offered, version 2 spoken"));
  CHECK(at('a').logged(
      "it speaks version 1 of the protocol between brokers, and this broker version 2"));
}

TEST_CASE_FIXTURE(Bystanders, "a handshake has to finish in time") {
  Caller& caller = call('a');
  SUBCASE("silence") {}
  SUBCASE("a byte now and then") {
    caller.send(prefix(1000, 0));
    every(1s, [&] {
      caller.send("x");
      return true;
    });
  }
  run_for(defaults.overlay.handshake_timeout - 10ms);
  CHECK_FALSE(caller.closed);
  expect_closed(caller, wire::CloseCause::timeout);
}

TEST_CASE_FIXTURE(Scenario, "a connection past the limit is refused until there is room") {
  defaults.clients.connections = 2;
  start({"a"});
  connect('a');
  Caller& holder = call('a');
  holder.greet_as_client();
  run_for(10ms);
  Caller& refused = call('a');
  REQUIRE(run_until([&] { return refused.closed; }, 10ms));
  CHECK(refused.farewell.value().cause == wire::CloseCause::limit);
  CHECK_FALSE(holder.closed);

  holder.break_connections(at('a'));
  CHECK(connect('a').disconnections().empty());
}

TEST_CASE_FIXTURE(Scenario, "a subscription past the limit is refused until there is room") {
  defaults.clients.subscriptions = 2;
  start({"a"});
  Client& client = connect('a');
  const Inbox& first = subscribe(client, "one");
  CHECK(subscribe('a', "two").confirmation.value().error.empty());
  CHECK(subscribe(client, "three").confirmation.value().error.find('2') != std::string::npos);

  client.unsubscribe(first);
  CHECK(subscribe(client, "three").confirmation.value().error.empty());
  CHECK(client.disconnections().empty());
}

TEST_CASE_FIXTURE(Scenario, "a bad pattern or filter is refused, and the connection stays") {
  start({"a"});
  Client& client = connect('a');
  CHECK_FALSE(subscribe(client, "a/#/b").confirmation.value().error.empty());
  CHECK(subscribe(client, "t", "n <").confirmation.value().error.find("column") !=
        std::string::npos);
  CHECK(at('a').status().subscriptions == 0);
  CHECK(client.disconnections().empty());
}

}  // namespace plait::testing

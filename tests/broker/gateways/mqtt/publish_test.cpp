#include "fixture.hpp"

namespace plait::testing::mqtt {

TEST_CASE_FIXTURE(Mqtt, "3.8.4-8: a message arrives at the lower of two QoS") {
  const unsigned level = either_level();
  const Peer publisher = join({.level = level});
  for (const unsigned granted : {0, 1, 2}) {
    const Peer peer = subscriber("t", granted, {.level = level});
    unsigned id = 0;
    for (const unsigned sent : {0, 1, 2}) {
      publisher.publish({"t", "x", sent, 10 * granted + sent});
      const unsigned qos = std::min(granted, sent);
      peer.expect({{"t", "x", qos, qos > 0 ? ++id : 0}});
    }
  }
}

TEST_CASE_FIXTURE(
    Mqtt,
    "4.3.2-4..5, 4.3.3-8..12, 4.6.0-2..3: receipts keep their order, and QoS 2 is taken once") {
  const unsigned level = either_level();
  const Peer peer = subscriber("t");
  const Peer publisher = join({.level = level});
  const Bytes first = publish(level, {"t", "1", 1, 7});
  const Bytes second = publish(level, {"t", "2", 2, 8});
  CHECK(publisher.answer_to(first + second + second + first) ==
        puback(7) + pubrec(8) + pubrec(8) + puback(7));
  CHECK(publisher.answer_to(second) == pubrec(8));
  peer.expect({{"t", "1"}, {"t", "2"}, {"t", "1"}});
  CHECK(publisher.answer_to(pubrel(8) + second) == pubcomp(8) + pubrec(8));
  peer.expect({{"t", "2"}});
  CHECK(publisher.answer_to(pubrel(9)) ==
        packet(0x70, word(9) + (level == 5 ? octets({0x92, 0}) : "")));
}

TEST_CASE_FIXTURE(Mqtt, "4.3.3-10: a repeat on a new connection is not published again") {
  const Peer peer = subscriber("t");
  join(lasting("c")).publish({"t", "x", 2, 1});
  CHECK(join(lasting("c"))
            .answer_to(publish(
                5, {.topic = "t", .payload = "x", .qos = 2, .id = 1, .dup = true})) == pubrec(1));
  peer.expect({{"t", "x"}});
}

TEST_CASE_FIXTURE(Mqtt, "4.4.0-1, 3.3.1-1, 4.3.3-6: what is unfinished is sent again, in order") {
  const unsigned level = either_level();
  const Peer before = subscriber("t", 2, lasting("c", level));
  const Peer publisher = join();
  unsigned id = 0;
  for (const unsigned qos : {1, 2, 2, 1}) publisher.publish({"t", "x", qos, ++id});
  CHECK(split(before.heard()).size() == 4);
  CHECK(before.answer_to(pubrec(2) + puback(4)) == pubrel(2));
  node().run_for(1min);
  before.expect({});
  before.cut();

  const Peer after = join(lasting("c", level));
  CHECK(after.heard() == publish(level, {"t", "x", 1, 1, false, true}) + pubrel(2) +
                             publish(level, {"t", "x", 2, 3, false, true}));
  CHECK(after.answer_to(puback(1) + pubcomp(2) + pubrec(3) + pubcomp(3)) == pubrel(3));
  join(lasting("c", level)).expect({});
}

TEST_CASE_FIXTURE(Mqtt, "4.4.0-2: a message that its receiver refuses is not sent again") {
  const Peer peer = subscriber("t", 2, lasting("c"));
  join().publish({"t", "x", 2, 1});
  peer.expect({{"t", "x", 2, 1}});
  CHECK(peer.answer_to(packet(0x50, word(1) + "\x80")) == "");
  join(lasting("c")).expect({});
}

TEST_CASE_FIXTURE(Mqtt, "3.3.4-9, 4.9.0-1..3: no more is in flight than the Receive Maximum") {
  const Peer peer = subscriber("t", 2, lasting("c", 5, receive_maximum(2)));
  const Peer publisher = join();
  for (const unsigned id : {1, 2, 3}) publisher.publish({"t", "x", 2, id});
  peer.expect({{"t", "x", 2, 1}, {"t", "x", 2, 2}});
  CHECK(peer.answer_to(pubrec(1) + pingreq()) == pubrel(1) + pingresp());
  peer.send(pubcomp(1));
  peer.expect({{"t", "x", 2, 3}});

  const Peer narrower = join(lasting("c", 5, receive_maximum(1)));
  narrower.expect({{"t", "x", 2, 2, false, true}});
}

TEST_CASE_FIXTURE(Mqtt, "3.3.4-7: a client may not exceed the broker's Receive Maximum") {
  const Peer peer = join();
  REQUIRE(holds(peer.connack, receive_maximum(1024)));
  for (unsigned id = 1; id <= 1024; ++id) peer.publish({"t", "", 2, id});
  CHECK(peer.heard().ends_with(pubrec(1024)));
  peer.publish({"t", "", 1, 5000});
  peer.expect_closed(0x93);
}

TEST_CASE_FIXTURE(Mqtt, "2.2.1-4: packet identifiers wrap round, and skip 0") {
  const Peer peer = subscriber("t", 1);
  const Peer publisher = join();
  for (unsigned first = 0; first < 66'000; first += 1000) {
    Bytes sent;
    Bytes receipts;
    for (unsigned at = first; at < first + 1000; ++at) {
      sent += publish(5, {"t", "", 1, at % 65'535 + 1});
      receipts += puback(at % 65'535 + 1);
    }
    REQUIRE(publisher.answer_to(sent) == receipts);
    REQUIRE(peer.heard() == sent);
    peer.send(receipts);
  }
}

TEST_CASE_FIXTURE(Mqtt, "3.3.2-4, 3.3.2-15..20: properties arrive unaltered and in order") {
  const Bytes properties = octets({0x01, 1}) + message_expiry(60) + octets({0x03}) +
                           text("text/plain") + octets({0x08}) + text("reply") + octets({0x09}) +
                           text(octets({0, 255})) + user_property("z", "1") +
                           user_property("a", "") + user_property("z", "2");
  const Peer peer = subscriber("t");
  const Peer older = subscriber("t", 0, {.level = 4});
  join().publish({.topic = "t", .payload = "x", .properties = properties});
  peer.expect({{.topic = "t", .payload = "x", .properties = properties}});
  older.expect({{"t", "x"}});
}

TEST_CASE_FIXTURE(Mqtt, "3.3.2-5..6: a message expires while it waits") {
  subscriber("t", 1, lasting("c")).cut();
  const Peer publisher = join();
  publisher.publish({"t", "brief", 1, 1, false, false, message_expiry(5)});
  publisher.publish({"t", "long", 1, 2, false, false, message_expiry(60)});
  node().run_for(20s);
  join(lasting("c")).expect({{"t", "long", 1, 1, false, false, message_expiry(40)}});
  CHECK(status("/counters/expired") == 1);
}

TEST_CASE_FIXTURE(Mqtt, "3.3.2-7..12: topic aliases work in both directions, for one connection") {
  const Peer peer = subscriber("#", 0, {.properties = topic_alias_maximum(1)});
  const Peer publisher = join(lasting("p"));
  REQUIRE(holds(publisher.connack, topic_alias_maximum(256)));
  for (const char* topic : {"a", "", "b", ""}) {
    publisher.publish({.topic = topic, .properties = topic_alias(256)});
  }
  peer.expect({{.topic = "a", .properties = topic_alias(1)},
               {.topic = "", .properties = topic_alias(1)},
               {"b"},
               {"b"}});
  publisher.publish({.topic = "a", .properties = topic_alias(257)});
  publisher.expect_closed(0x94);
  const Peer again = join(lasting("p"));
  again.publish({.topic = "", .properties = topic_alias(256)});
  again.expect_closed(0x82);
}

TEST_CASE_FIXTURE(Mqtt,
                  "3.1.2-24..25: a message too large for its client is passed over, and the client "
                  "can hear of it") {
  const Peer peer =
      subscriber("t", 1, {.properties = maximum_packet_size(100) + receive_maximum(1)});
  peer.subscribe("$plait/notices");
  const Peer publisher = join();
  publisher.publish({"t", Bytes(93, 'x'), 1, 1});
  publisher.publish({"t", Bytes(92, 'x'), 1, 2});
  peer.expect(
      {{"$plait/notices", R"({"notice":"too_large","topic":"t"})"}, {"t", Bytes(92, 'x'), 1, 1}});
}

TEST_CASE_FIXTURE(
    Mqtt, "a message that Plait cannot carry is refused, by a receipt or else by a notice") {
  const Peer peer = join();
  peer.publish({std::string(5000, 't'), "", 1, 1});
  CHECK(peer.take(0x40).at(2) == 0x90);
  peer.publish({"t", "\xff", 2, 1, false, false, octets({0x01, 1})});
  CHECK(peer.take(0x50).at(2) == 0x99);
  peer.publish({"t", Bytes(16 * MiB + 1, 'x'), 1, 1});
  CHECK(peer.take(0x40).at(2) == 0x97);
  peer.subscribe("$plait/notices");
  peer.publish({std::string(5000, 't')});
  CHECK(holds(peer.heard(), R"({"notice":"refused")"));
  CHECK(status("/counters/publishes_refused") == 4);
}

TEST_CASE_FIXTURE(Mqtt, "a publisher waits for a slow subscriber, and is not timed out meanwhile") {
  options.clients.window = options.clients.buffer = 100 * KiB;

  const Peer slow = subscriber("t");
  slow.line().blocked = true;
  const Peer publisher = join({.keep_alive = 1});
  std::size_t sent = 0;
  for (; publisher.line().reading; ++sent) {
    REQUIRE(sent < 100);
    publisher.publish({"t", Bytes(50 * KiB, 'x')});
  }
  node().run_for(10s);
  CHECK_FALSE(publisher.line().reading);
  slow.line().blocked = false;
  node().run_for(100ms);
  CHECK(publisher.line().reading);
  CHECK_FALSE(publisher.line().closed);
  CHECK(split(slow.heard()).size() == sent);
}

TEST_CASE_FIXTURE(Mqtt,
                  "a client whose publishes wait for its own acknowledgements is still read") {
  const Peer peer = subscriber("t", 1);
  for (unsigned id = 1; id <= 20; ++id) peer.publish({"t", Bytes(MiB, 'x'), 1, id});
  for (unsigned id = 1; id <= 20; ++id) {
    REQUIRE(peer.line().reading);
    peer.send(puback(id));
  }
  CHECK(std::ranges::count(split(peer.heard()), 0x32, &Received::first_byte) == 20);
}

TEST_CASE_FIXTURE(Mqtt, "a stuck subscriber is cut off, and hears of its gap when it returns") {
  options.clients.window = options.clients.buffer = 25 * KiB;
  options.qos.stuck_after = 4s;
  const Peer stuck = subscriber("t", 1, lasting("c"));
  stuck.subscribe("$plait/notices");
  stuck.line().blocked = true;
  const Peer publisher = join();
  for (const unsigned id : {1, 2, 3, 4, 5}) publisher.publish({"t", Bytes(10 * KiB, 'x'), 1, id});
  node().run_for(10s);
  stuck.expect_closed(0x97);
  const Peer back = join(lasting("c"));
  CHECK(split(back.heard()).size() == 3);
  back.send(puback(1) + puback(2) + puback(3));
  back.expect(
      {{"$plait/notices",
        R"({"notice":"gap","filter":"t","cause":"slow_consumer","count":2,"origin":"local"})"}});
}

}  // namespace plait::testing::mqtt

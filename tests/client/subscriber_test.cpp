#include "frames.hpp"
#include "protocol/attributes.hpp"

namespace plait::client {
namespace {

/// The first subscription is confirmed and the second is not.
struct TwoSubscriptions : ScriptedSession {
  TwoSubscriptions() {
    session.subscribe({"a"});
    session.subscribe({"b"});
    output();
    feed(subscribed(first_id));
    events<Confirmed>();
  }
};

template <class Header>
std::vector<SubscriptionId> ids_in(const Bytes& stream) {
  std::vector<SubscriptionId> ids;
  for (const Header& frame : frames_in<Header>(stream)) ids.push_back(frame.id);
  return ids;
}

}  // namespace

TEST_CASE_FIXTURE(TwoSubscriptions, "a message shows its part of the frame and both identities") {
  Bytes attributes;
  protocol::append_attribute(attributes, {"n", 4});
  protocol::append_attribute(attributes, {"n", 5});
  protocol::append_attribute(attributes, {"s", "text"});
  Bytes records = records_of({"skipped"});
  protocol::append_record(records, {"a/b", attributes, "wanted"});
  wire::DeliverT header = deliver_header(1, 0);
  header.present = {{1, 1}, {4, 1}};
  header.targets = {{first_id, {4, 1}}};
  feed(protocol::encode_frame(header, records));

  const Message message = events<Delivered>().at(0).messages().next();
  CHECK(message.topic() == "a/b");
  CHECK(message.payload() == "wanted");
  CHECK(message.attribute("n") == AttributeValue(5));
  CHECK(message.attribute("s") == AttributeValue("text"));
  CHECK_FALSE(message.attribute("absent"));
  CHECK(message.origin() == "far");
  CHECK(message.path().back() == "a");
  CHECK(message.latency() == 1500us);
  CHECK(message.time() == WallTime(1s));
  CHECK(message.publish_id() == PublishId{11, 104});
  CHECK(message.origin_id() == OriginId{22, 33, 504});
}

TEST_CASE_FIXTURE(TwoSubscriptions, "subscriptions share a frame's buffer") {
  feed(deliver(1, {first_id, second_id}, {"x"}));
  const auto both = events<Delivered>();
  const void* buffer = both.at(0).messages().next().payload().data();
  CHECK(buffer == static_cast<const void*>(both.at(1).messages().next().payload().data()));
}

TEST_CASE_FIXTURE(TwoSubscriptions, "Consumed stops at the oldest frame that is not finished") {
  feed(deliver(1, {first_id, second_id}, {"x"}) + deliver(2, {second_id}, {"y"}) +
       gap(3, first_id, 1) + deliver(4, {SubscriptionId{9}}, {"for nobody"}));
  const auto delivered = events<Delivered>();
  REQUIRE(delivered.size() == 3);
  session.consume(delivered[2].receipt);
  session.consume(delivered[0].receipt);
  CHECK(consumed() == 0);
  session.consume(delivered[1].receipt);
  CHECK(consumed() == 4);
}

TEST_CASE_FIXTURE(TwoSubscriptions, "a resumed session repeats only what may not have arrived") {
  const SubscriptionId third_id = session.subscribe({"c"});
  output();
  session.unsubscribe(third_id);
  session.unsubscribe(session.subscribe({"never written"}));
  feed(gap(1, first_id, 1) + deliver(2, {first_id}, {"x"}));
  output();
  feed(deliver(3, {first_id}, {"cut in half"}).substr(0, 30));
  events<Missed>();

  const auto hello = connect(welcome(true));
  CHECK(hello.received == 2);
  CHECK(hello.incarnation == Incarnation{7});
  const Bytes stream = output();
  CHECK(ids_in<wire::SubscribeT>(stream) == std::vector{second_id});
  CHECK(ids_in<wire::UnsubscribeT>(stream) == std::vector{third_id});
  CHECK(frames_in<wire::ConsumedT>(stream).at(0).serial == 1);
  CHECK(events<Missed>().empty());
  feed(deliver(3, {first_id}, {"whole"}));
  CHECK(events<Delivered>().size() == 1);
}

TEST_CASE_FIXTURE(TwoSubscriptions, "only the answer to a later Subscribe settles an Unsubscribe") {
  session.unsubscribe(first_id);
  output();
  feed(subscribed(second_id));
  connect(welcome(true));
  const SubscriptionId later = session.subscribe({"c"});
  CHECK(ids_in<wire::UnsubscribeT>(output()) == std::vector{first_id});
  feed(subscribed(later));
  connect(welcome(true));
  CHECK(ids_in<wire::UnsubscribeT>(output()).empty());
}

TEST_CASE_FIXTURE(TwoSubscriptions, "a new session resubscribes, and reports a possible gap") {
  feed(deliver(1, {first_id}, {"old"}));
  const Receipt old = events<Delivered>().at(0).receipt;
  std::string reason;
  SUBCASE("another broker") {
    connect(welcome(false, 8, "b"));
    reason = "the client moved from broker a to b";
  }
  SUBCASE("a restart") {
    connect(welcome(false, 8));
    reason = "broker a restarted";
  }
  SUBCASE("cut off") {
    feed(protocol::encode_frame(
        wire::CloseT{.cause = wire::CloseCause::slow_consumer, .reason = "too\nslow"}));
    connect(welcome());
    reason = "the broker closed the connection: too\\nslow";
  }
  const auto missed = events<Missed>();
  REQUIRE(missed.size() == 1);
  CHECK(missed[0].subscription == first_id);
  CHECK(missed[0].gap.cause == GapCause::session_lost);
  CHECK(to_string(missed[0].gap) == "messages may have been lost: " + reason);
  CHECK_FALSE(session.confirmed(first_id));
  CHECK(ids_in<wire::SubscribeT>(output()) == std::vector{first_id, second_id});

  feed(deliver(1, {first_id}, {"new"}, 101));
  session.consume(old);
  CHECK(consumed() == 0);
  session.consume(events<Delivered>().at(0).receipt);
  CHECK(consumed() == 1);
}

TEST_CASE_FIXTURE(TwoSubscriptions, "messages before a new session's confirmation end with a gap") {
  connect(welcome(false, 8));
  REQUIRE(events<Missed>().size() == 1);
  output();
  std::size_t gaps = 0;
  SUBCASE("none came") {}
  SUBCASE("some came, and may have had others between them") {
    feed(deliver(1, {first_id, second_id}, {"early"}));
    gaps = 1;
  }
  feed(subscribed(first_id) + subscribed(second_id));
  const auto missed = events<Missed>();
  REQUIRE(missed.size() == gaps);
  for (const Missed& each : missed) {
    CHECK(each.subscription == first_id);
    CHECK(each.gap.cause == GapCause::session_lost);
  }
}

TEST_CASE_FIXTURE(ScriptedSession, "each subscription drops its own repeats from a new session") {
  session.subscribe({.pattern = "t"});
  session.subscribe({.pattern = "t"});
  feed(subscribed(first_id) + subscribed(second_id));
  feed(deliver(1, {first_id}, {"a", "b"}) + deliver(2, {second_id}, {"a"}));
  events<Delivered>();
  connect(welcome(false, 8));
  feed(subscribed(first_id) + subscribed(second_id));
  feed(deliver(1, {first_id}, {"a", "b", "c"}) + deliver(2, {second_id}, {"a", "b", "c"}));
  const std::vector<Delivered> delivered = events<Delivered>();
  REQUIRE(delivered.size() == 2);
  CHECK(delivered[0].wanted.size() == 1);
  CHECK(delivered[1].wanted.size() == 2);
}

TEST_CASE_FIXTURE(ScriptedSession, "a durable retry is dropped until its publisher is forgotten") {
  session.subscribe({.pattern = "t"});
  feed(subscribed(first_id));
  std::uint64_t serial = 0;
  const auto is_delivered = [&](std::uint64_t publisher, std::uint64_t log) {
    wire::DeliverT header = deliver_header(++serial, 1);
    header.provenance = {PublisherId{publisher}, 1, BrokerId{22}, Incarnation{33}, serial, 1};
    header.place = {LogId{log}, serial};
    header.targets.emplace_back(first_id, header.present[0]);
    feed(protocol::encode_frame(header, records_of({"x"})));
    return !events<Delivered>().empty();
  };
  REQUIRE(is_delivered(1, 1));
  for (std::uint64_t other = 2; other <= 1024; ++other) REQUIRE(is_delivered(other, 1));
  CHECK(!is_delivered(1, 2));
  for (std::uint64_t other = 2000; other < 4048; ++other) REQUIRE(is_delivered(other, 1));
  CHECK(is_delivered(1, 3));
}

TEST_CASE_FIXTURE(TwoSubscriptions, "a refused subscription is forgotten") {
  feed(subscribed(second_id, "too many"));
  CHECK(events<Confirmed>().at(0).error == "too many");
  connect(welcome());
  CHECK(ids_in<wire::SubscribeT>(output()) == std::vector{first_id});
}

TEST_CASE_FIXTURE(ScriptedSession, "a budget goes out and its notices come back") {
  session.subscribe({"a", "x > 1", 40ms});
  const auto subscribe = frames_in<wire::SubscribeT>(output()).at(0);
  CHECK(subscribe.filter == "x > 1");
  CHECK(subscribe.budget_us == 40'000);
  feed(protocol::encode_frame(
      wire::BudgetNoticeT{.serial = 1, .subscription = first_id, .fastest_us = 55'000}));
  CHECK(events<BudgetChanged>().at(0).notice.fastest == 55ms);
  CHECK(consumed() == 1);
}

TEST_CASE_FIXTURE(TwoSubscriptions, "a bad delivery ends the session, and shows nothing") {
  wire::DeliverT header = deliver_header(1, 2);
  header.targets = {{first_id, {0, 1}}};
  SUBCASE("a serial is skipped") {
    header.serial = 2;
  }
  SUBCASE("a target is past the end") {
    header.targets.emplace_back(second_id, wire::Run(1, 65535));
  }
  SUBCASE("a target is absent") {
    header.present = {{1, 2}};
  }
  SUBCASE("a target comes twice") {
    header.targets.push_back(header.targets[0]);
  }
  SUBCASE("a record is missing") {
    header.present = {{0, 3}};
  }
  feed(protocol::encode_frame(header, records_of({"x", "y"})));
  CHECK_FALSE(session.connected());
  CHECK(events<Delivered>().empty());
  CHECK(connect(welcome()).incarnation == Incarnation::none);
  CHECK(events<Missed>().at(0).gap.reason.starts_with("the broker broke the protocol"));
}

}  // namespace plait::client

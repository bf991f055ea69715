// What a publisher hears of each message, and ids.
#include "scripted_client.hpp"

namespace plait::client {
namespace {

Bytes turned_down(std::uint64_t first, std::uint16_t count, wire::RefusalCause cause) {
  return protocol::encode_frame(
      wire::RefusedT{.first_sequence = first, .count = count, .cause = cause, .reason = "why"});
}

struct Producer : ScriptedClient {
  PublishOptions noting(const std::string& name) {
    return {.on_result = [this, name](const PublishResult& result) {
      constexpr std::array words{" published", " duplicate", " refused ", " unknown"};
      journal.add(name + words.at(static_cast<std::size_t>(result.status)) + result.reason);
    }};
  }

  /// Returns the sequence of the message, which has a frame to itself.
  std::uint64_t send(const PublishOptions& options) {
    client->publish("t", "", {}, options);
    return expect<wire::PublishT>().first_sequence;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Producer, "each result goes to its own handler, and to nobody else") {
  broker->send(published({send(noting("a"))}));
  broker->send(turned_down(send(noting("b")), 1, wire::RefusalCause::duplicate) + published({2}));
  broker->send(turned_down(send(noting("c")), 1, wire::RefusalCause::storage) + published({3}));
  broker->send(turned_down(send({.id = "x"}), 1, wire::RefusalCause::duplicate) + published({4}));
  CHECK(client->flush(lab::default_timeout));
  send(noting("d"));
  client->close(0s);
  CHECK(journal.lines() == Lines{"a published", "b duplicate", "c refused why", "d unknown"});
}

TEST_CASE_FIXTURE(Producer, "a callback that closes has had every result when that returns") {
  const std::uint64_t first = send({.on_result = [&](const PublishResult&) {
    client->close(0s);
    journal.add("closed");
  }});
  send(noting("b"));
  broker->send(published({first}));
  CHECK(journal.wait_for(2) == Lines{"b unknown", "closed"});
  client->close();
}

TEST_CASE_FIXTURE(Producer, "a message that is not taken has no result") {
  CHECK_THROWS_AS(client->publish("a/+", "", {}, noting("bad")), BadInput);
  client->publish("t", Bytes(protocol::publish_window, 'x'));
  CHECK_FALSE(client->try_publish("t", "", {}, 0s, noting("no room")));
  client->close(0s);
  CHECK(journal.lines().empty());
}

TEST_CASE_FIXTURE(Producer, "an id has a limit") {
  const std::string longest(256, 'i');
  CHECK_THROWS_WITH_AS(send({.id = ""}), "an id has from 1 to 256 bytes", BadInput);
  CHECK_THROWS_AS(send({.id = longest + "i"}), BadInput);
  CHECK(send({.id = longest}) == 1);
}

TEST_CASE_FIXTURE(ScriptedSession,
                  "refusals in one frame count once, in whatever order they come") {
  for (int n = 0; n < 4; ++n) {
    Watch watch{[](const PublishResult&) {}};
    REQUIRE(session.try_publish({"t", {}, "x"}, n == 1 ? &watch : nullptr));
  }
  output();
  const Bytes refusals = turned_down(4, 1, wire::RefusalCause::duplicate) +
                         turned_down(3, 1, wire::RefusalCause::limit) +
                         turned_down(1, 2, wire::RefusalCause::storage);
  feed(refusals);
  const auto reported = events<PublishRefused>();
  REQUIRE(reported.size() == 2);
  CHECK(reported[1].count == 1);
  connect(welcome(true));
  feed(refusals);
  CHECK(events<PublishRefused>().empty());
  feed(published({1}));
  CHECK(events<Resulted>().at(0).calls.at(0).result.status == PublishResult::Status::refused);
}

}  // namespace plait::client

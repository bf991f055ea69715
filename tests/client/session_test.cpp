#include "frames.hpp"

namespace plait::client {

TEST_CASE_FIXTURE(ScriptedSession, "nothing follows the hello until the welcome") {
  session.try_publish({"t", {}, ""});
  session.subscribe({"t"});
  const auto hello = connect({});
  CHECK(hello.publisher == Session("same seed", 1).publisher());
  CHECK(hello.publisher != Session("other seed", 2).publisher());
  CHECK(output().empty());
  for (const char byte : welcome()) feed({byte});
  CHECK(frames_in<wire::PublishT>(output()).size() == 1);
}

TEST_CASE_FIXTURE(ScriptedSession, "a failed handshake names its cause") {
  std::string cause = "does not answer like a Plait broker";
  SUBCASE("another protocol") {
    connect("HTTP/1.1 400 Bad Request\r\n\r\n");
  }
  SUBCASE("no welcome") {
    connect(published({1}));
  }
  SUBCASE("a session that never was") {
    connect(welcome(true, 8));
  }
  SUBCASE("a refusal") {
    cause = "too many connections";
    connect(protocol::encode_frame(wire::CloseT{.reason = cause}));
  }
  CHECK_FALSE(session.connected());
  CHECK(events<Disconnected>().back().reason.find(cause) != std::string::npos);
}

TEST_CASE_FIXTURE(ScriptedSession, "frames of other kinds are ignored") {
  feed(protocol::encode_frame(wire::PacketT{}));
  CHECK(session.connected());
}

TEST_CASE_FIXTURE(ScriptedSession, "a heartbeat fills each second in which nothing else went") {
  const Instant start = now;
  now += 600ms;
  session.try_publish({"t", {}, ""});
  output();
  for (const Duration due : {1600ms, 2600ms}) {
    REQUIRE(session.next_deadline() == start + due);
    session.advance(now = start + due);
    CHECK(frames_in<wire::HeartbeatT>(output()).size() == 1);
  }
}

TEST_CASE_FIXTURE(ScriptedSession, "heartbeats do not pile up behind a blocked write") {
  for (int second = 0; second < 30; ++second) {
    session.advance(now += 1s);
    feed(protocol::encode_frame(wire::HeartbeatT{}));
    CHECK(session.next_deadline() > now);
  }
  CHECK(frames_in<wire::HeartbeatT>(output()).size() == 1);
}

TEST_CASE_FIXTURE(ScriptedSession, "a silent broker is given up") {
  session.advance(now + protocol::client_silence_limit - 1ns);
  CHECK(session.connected());
  session.advance(now + protocol::client_silence_limit);
  CHECK(events<Disconnected>().at(0).reason == "the broker was silent for 10s");
  CHECK(session.next_deadline() == never);
}

TEST_CASE_FIXTURE(ScriptedSession, "a request in flight fails, and one not yet written waits") {
  const RequestId in_flight = session.request("status", {});
  output();
  const RequestId waiting = session.request("route", {"to", "b"});
  session.cancel(session.request("cancelled", {}));
  connect(welcome(true));
  const auto failed = events<Answered>();
  REQUIRE(failed.size() == 1);
  CHECK(failed[0].request == in_flight);
  CHECK_FALSE(failed[0].outcome);

  const auto written = frames_in<wire::RequestT>(output());
  REQUIRE(written.size() == 1);
  feed(protocol::encode_frame(wire::ReplyT{.id = written[0].id}, "{}"));
  const Answered answer = events<Answered>().at(0);
  CHECK(answer.request == waiting);
  CHECK(answer.text == "{}");
}

TEST_CASE_FIXTURE(ScriptedSession, "Close is the last frame") {
  session.try_publish({"t", {}, ""});
  session.close();
  CHECK(protocol::decode_frame(output()).content.type == wire::Content::Close);
  session.handle_connected(now);
  CHECK(output().empty());
}

}  // namespace plait::client

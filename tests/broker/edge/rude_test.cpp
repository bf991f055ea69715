// An edge that ignores the protocol's manners, and tries each forbidden thing.
#include "edge_frames.hpp"
#include "lab/sim/query_console.hpp"
#include "overlay/transport/transport.hpp"
#include "rig.hpp"

namespace plait::testing {
namespace {

using protocol::encode_frame;

/// All that the rude edge may not learn has "office" in it. Edge x shares its hub, a.
struct Rude : Edged {
  Rude() {
    set_rules();
    add_edge('x', "a");
    add_edge('y', "c");
    settle();
    REQUIRE(ask('a', "topic set", {"pattern", "office/#", "budget", "1s"}).is_array());
    QueryConsole(*this, at('b')).create("office", R"(SELECT * FROM "office/in")");
    retain('c', "office/pay", "office secret");
    store('a', {"office secret"}, "t/office");
    found_queue('a');
    office = &subscribe('c', "office/#", "office_field IS NULL");
    up = &subscribe('c', "up/#");
    neighbour = &subscribe('x', "down/x/#");
    REQUIRE(receives(*office, 1));
    dial();
    REQUIRE(edge->heard(wire::Content::View));
  }

  /// It does answer probes and views, or the hub would send it nothing and take nothing.
  void dial() {
    edge = &call('a');
    const Instant start = edge->now().steady;
    const auto transport =
        std::make_shared<overlay::Transport>(start, overlay::LinkTerms{.datagrams = false}, start);
    edge->on_frame = [transport, caller = edge](const protocol::Frame& frame) {
      const Instant now = caller->now().steady;
      if (frame.content.AsPacket() != nullptr)
        transport->handle_packet(overlay::Carrier::stream, frame.body, now, now);
      if (const wire::ViewT* view = frame.content.AsView())
        caller->send_frame(wire::ViewHeldT{.version = view->version});
    };
    edge->send(frames.opening());
    every(10ms, [transport, caller = edge] {
      caller->send(transport->transmit(caller->now().steady).stream);
      return !caller->closed;
    });
    run_for(500ms);
  }
  void say(ByteView bytes) {
    edge->send(bytes);
    run_for(500ms);
  }
  [[nodiscard]] bool was_told(std::string_view text) const {
    Bytes plain = edge->received;
    frame_by_frame([](const protocol::Frame& frame) { return Bytes(frame.encoded); })(plain);
    return plain.find(text) != Bytes::npos;
  }

  /// Nothing has been learnt or changed, and nobody else has noticed.
  void check_harmless() {
    send('b', "office/news", {"office secret"});
    store('a', {"office secret"}, "t/office");
    send('y', "up/y/check", {"fine"});
    send('c', "down/x/check", {"fine"});
    check_gets(*office, {"office secret", "office secret"});
    check_gets(*neighbour, {"fine"});
    for (const Message& message : up->messages) CHECK(message.payload() != "forged");
    CHECK(up->gaps.empty());
    CHECK(!was_told("office"));
    check_gets(replay('b'), {"office secret", "office secret"});
    check_gets(subscribe('b', "office/pay"), {"office secret"});
    CHECK(request('b', "topic list").text.find("forged") == std::string::npos);
    CHECK(ask('b', "query list").as_array().size() == 1);
    CHECK(status('b', "/brokers").as_array().size() == 3);
    CHECK(discord().empty());
  }

  EdgeFrames frames;
  Caller* edge;
  const Inbox* office;
  const Inbox* up;
  const Inbox* neighbour;
};

}  // namespace

TEST_CASE_FIXTURE(Rude, "the test edge gets what it may have, so the hub does hear it") {
  retain('c', "down/rude/state", "its own state");
  say(frames.summary({{.pattern = "#"}}) + frames.publish("up/rude/a", "allowed") +
      encode_frame(wire::RecallT{.request_id = 1, .pattern = "#"}));
  send('c', "down/rude/a", {"its own news"});
  check_gets(*up, {"allowed"});
  CHECK(was_told("its own news"));
  CHECK(was_told("its own state"));
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a rude edge reads nothing that its rules deny") {
  say(frames.summary({{.pattern = "#"},
                      {.pattern = "+/news"},
                      {.pattern = "$plait/#"},
                      {.pattern = "#", .group = GroupId{1}},
                      {.pattern = "#", .budget_us = 1000}}));
  say(encode_frame(wire::RecallT{.request_id = 1, .pattern = "#"}));
  for (const auto& [log, extent] : at('a').disk->load().logs) {
    for (const char* const pattern : {"#", "t/#", "t/down/rude/#"}) {
      say(frames.note(wire::FetchT{.request_id = random().next(),
                                   .log = log,
                                   .pattern = pattern,
                                   .max_bytes = 1000,
                                   .holder = protocol::broker_id("a")}));
    }
  }
  say(EdgeFrames::about_queue(control::EnrolT{.group = "g", .pattern = "t/#"}));
  for (const char* const command :
       {"status", "metrics", "survey", "flows", "topic list", "query list", "group list"})
    say(encode_frame(wire::RequestT{.id = 1, .command = command}));
  CHECK(!edge->closed);
  CHECK(edge->heard(wire::Content::Page));
  CHECK(edge->heard(wire::Content::Reply));
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a rude edge changes nothing that its rules deny") {
  for (const char* const topic : {"office/pay", "up/y/a", "down/x/a", "t/office", "$plait/notices"})
    say(frames.publish(topic, "forged", true));
  for (const Texts& command : std::vector<Texts>{
           {"topic set", "pattern", "forged/#", "budget", "1ms"},
           {"topic rm", "pattern", "office/#"},
           {"query create", "name", "forged", "sql", R"(SELECT * FROM "#")", "into", "up/rude/q"},
           {"query drop", "name", "office"},
           {"retire", "name", "x", "force", ""},
           {"drain"}}) {
    say(encode_frame(wire::RequestT{
        .id = 1, .command = command[0], .arguments = {command.begin() + 1, command.end()}}));
  }
  say(frames.note(wire::HoldsT{.number = 1, .holds = {{.pattern = "#"}}}));
  CHECK(!edge->closed);
  // The refusals quote its own words.
  dial();
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a rude edge passes neither as another site nor as another publisher") {
  Client& victim = connect('y');
  victim.publish("up/y/a", "first");
  REQUIRE(receives(*up, 1));
  const PublisherId victim_id{up->messages[0].publish_id().publisher};
  wire::DataT header = frames.data(victim_id, 1000);
  header.via = protocol::Via{0, "y"}.encode();
  say(encode_frame(header, EdgeFrames::record("up/rude/a", "claimed")));
  victim.publish("up/y/a", "second");
  check_gets(*up, {"first", "claimed", "second"});
  CHECK(PublisherId{up->messages.at(1).publish_id().publisher} != victim_id);
  CHECK(up->messages.at(1).path().front() == "rude");
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a rude edge that runs a query speaks for that one alone") {
  at('a').options.access.rules.push_back({{"*"}, true, {config::Action::subscribe}, "up/{user}/#"});
  at('a').reload();
  std::uint64_t query = 0;
  edge->on_frame = [&, probes = edge->on_frame](const protocol::Frame& frame) {
    probes(frame);
    const wire::RoutedT* routed = frame.content.AsRouted();
    if (routed == nullptr || routed->note.AsHostQuery() == nullptr) return;
    query = routed->note.AsHostQuery()->request_id;
    edge->send(frames.note(wire::HostAnswerT{
        .request_id = query,
        .reports =
            fmt::format(R"({{"{:x}.1.0": {{"state": "running", "sql": "forged", "protected": true,
                                   "rows_in": "forged", "rows_out": 7}}}})",
                        query)}));
  };
  const boost::json::value created =
      ask('a', "query create",
          {"name", "own", "sql", R"(SELECT * FROM "up/rude/in")", "into", "up/rude/out"});
  REQUIRE(created.is_object());
  CHECK(created.at("rows_out") == 7);
  CHECK(created.at("protected") == false);
  CHECK(boost::json::serialize(created).find("forged") == std::string::npos);

  at('c').options.access.rules.push_back(
      {{"anonymous"}, true, {config::Action::subscribe}, "$rejects/#"});
  at('c').reload();
  const Inbox& rejects = subscribe('c', "$rejects/#");
  say(frames.publish("$rejects/office", "forged") + frames.publish("$rejects/own", "its own"));
  check_gets(rejects, {"its own"});
  REQUIRE(ask('a', "query drop", {"name", "own"}).is_object());
  say(frames.publish("$rejects/own", "forged"));
  check_gets(rejects, {"its own"});
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a frame that only the core may send ends an edge's link") {
  const BrokerId b = protocol::broker_id("b");
  wire::DataT relayed = frames.data();
  relayed.destinations[0].path.push_back(b);
  const std::vector<Bytes> forbidden{
      encode_frame(wire::LinkStateT{.name = "b", .generation = 99, .left = true}),
      encode_frame(wire::RegistryUpdateT{.entries = {{.key = "retired/b", .clock = 1ULL << 62U}}}),
      encode_frame(wire::RetainedDigestT{}),
      encode_frame(wire::RetainedUpdateT{.entries = {{.origin = "c"}}},
                   EdgeFrames::record("office/pay", "forged", true)),
      encode_frame(wire::SummaryRequestT{.broker = b}),
      encode_frame(wire::MirrorT{.whole = true}),
      encode_frame(relayed, EdgeFrames::record("up/y/a", "forged")),
      frames.note(wire::HostQueryT{.survey = true}),
      frames.note(wire::HostQueryT{.survey = true}, {b}),
      EdgeFrames::about_queue(control::AdmittedT{}),
  };
  for (const Bytes& frame : forbidden) {
    say(frame);
    CHECK(edge->closed);
    CHECK(!was_told("office"));
    dial();
    REQUIRE(!edge->closed);
  }
  check_harmless();
}

TEST_CASE_FIXTURE(Rude, "a rude edge gets a bounded share of its hub's memory and time") {
  const std::size_t before = at('a').status().memory_bytes;
  Bytes questions;
  for (std::uint32_t id = 0; id < 20'000; ++id)
    questions += encode_frame(wire::RequestT{.id = id, .command = "status"});
  say(questions);
  std::size_t answers = 0;
  Bytes heard = edge->received;
  frame_by_frame([&](const protocol::Frame& frame) {
    answers += frame.content.AsReply() != nullptr ? 1 : 0;
    return Bytes();
  })(heard);
  CHECK(answers < 50);

  frames = {.name = "greedy"};
  dial();
  std::vector<wire::InterestT> interests;
  for (const std::string& level : numbered(20'000))
    interests.push_back({.pattern = "down/greedy/" + level});
  say(frames.summary(interests));
  CHECK(edge->closed);
  CHECK(at('a').status().subscriptions < 10);
  CHECK(at('a').status().memory_bytes < before + (4 * MiB));
  check_harmless();
}

}  // namespace plait::testing

// The clients of an edge use all that those in the core do.
#include "rig.hpp"

namespace plait::testing {
namespace {

Texts readings(int count) {
  Texts payloads;
  for (int n = 0; n < count; ++n)
    payloads.push_back(fmt::format(R"({{"ts":{0},"n":{0},"pad":"{1}"}})", n, n * 2654435761U));
  return payloads;
}

}  // namespace

TEST_CASE_FIXTURE(Edged, "messages cross edges in every direction, once and in order") {
  start_two();
  for (const char from : {'x', 'y', 'a', 'c'}) {
    const std::string topic = fmt::format("live/{}", from);
    std::vector<const Inbox*> inboxes;
    for (const char to : {'x', 'y', 'a', 'b', 'c'}) inboxes.push_back(&subscribe(to, topic));
    send(from, topic, numbered(500, 100));
    for (const Inbox* inbox : inboxes) check_gets(*inbox, numbered(500, 100));
  }
}

TEST_CASE_FIXTURE(Edged, "a message keeps its publisher and names its path across edges") {
  start_two();
  const Inbox& near = subscribe('x', "live");
  const Inbox& far = subscribe('y', "live");
  send('x', "live", {"hello"});
  REQUIRE(receives(far, 1));
  CHECK(far.messages[0].publish_id() == near.messages.at(0).publish_id());
  CHECK(path_of(far.messages[0]) == fmt::format("x{}cy", hub_of('x')));
  CHECK(far.messages[0].latency() > 40ms);
}

TEST_CASE_FIXTURE(Edged, "filters run at the source, on either side of an edge's link") {
  start_two();
  for (const auto& [from, to] : {std::pair('x', 'c'), std::pair('c', 'x'), std::pair('x', 'y')}) {
    const std::string topic = fmt::format("live/{}{}", from, to);
    const Inbox& inbox = subscribe(to, topic, "n = 7");
    send(from, topic, {"{}"});
    run_for(1s);
    const std::uint64_t before = bytes_of('x');
    send(from, topic, readings(5000));
    check_gets(inbox, {readings(8).back()});
    CHECK(bytes_of('x') - before < 3000);
  }
}

TEST_CASE_FIXTURE(Edged, "what only an edge's own clients read stays at the edge") {
  start_two();
  const Inbox& inbox = subscribe('x', "site/#");
  send('x', "site/line", {"first"});
  run_for(3s);
  const std::uint64_t before = bytes_of('x');
  send('x', "site/line", readings(5000));
  CHECK(receives(inbox, 5001));
  CHECK(bytes_of('x') - before < 3000);
}

TEST_CASE_FIXTURE(Edged, "a subscription is confirmed only once the edges that publish know it") {
  add_edge('x', "a", {.delay = 300ms});
  settle();
  Client& publisher = connect('x');
  publisher.publish("live", "unread");
  run_for(5s);
  const Inbox& inbox = subscribe('c', "live");
  publisher.publish("live", "read");
  check_gets(inbox, {"read"});
}

TEST_CASE_FIXTURE(Edged, "durable topics are stored and replayed across edges") {
  start_two();
  const Texts all = numbered(900, 1000);
  const Inbox& live = follow(connect('y'), {});
  store('x', part_of(all, 0, 300));
  REQUIRE(receives(live, 300));
  store('b', part_of(all, 300, 600));
  REQUIRE(receives(live, 600));
  store('y', part_of(all, 600, 900));
  check_gets(live, all);
  for (const char name : {'a', 'c', 'x', 'y'}) {
    CAPTURE(name);
    const Inbox& history = replay(name);
    CHECK(receives(history, all.size()));
    CHECK(bag_of(history.payloads()) == bag_of(all));
  }
}

TEST_CASE_FIXTURE(Edged, "an edge gets the retained messages that its clients ask for, alone") {
  start_two();
  retain('c', "state/a", "1");
  retain('y', "state/b", "2");
  retain('c', "other", "3");
  CHECK(status('x', "/retained_topics") == 0);
  CHECK(status('a', "/retained_topics") == 3);

  Client& first = connect('x');
  const Inbox& inbox = subscribe(first, "state/#");
  check_gets(inbox, {"1", "2"});
  CHECK(status('x', "/retained_topics") == 2);

  first.unsubscribe(inbox);
  run_for(3s);
  retain('c', "state/a", "4");
  retain('c', "state/b", "");
  check_gets(subscribe('x', "state/#"), {"4"});
}

TEST_CASE_FIXTURE(Edged, "a group shares messages among members at edges and in the core") {
  start_two();
  std::vector<const Inbox*> members;
  for (const char name : {'x', 'y', 'b'})
    members.push_back(&confirmed(connect(name), {.pattern = "live", .group = "g"}));
  for (const char from : {'c', 'x', 'b'}) {
    Client& publisher = connect(from);
    for (const std::string& payload : numbered(300)) {
      publisher.publish("live", from + payload);
      run_for(5ms);
    }
  }
  run_for(3s);
  std::set<std::string> got;
  std::size_t count = 0;
  for (const Inbox* member : members) {
    CHECK(!member->messages.empty());
    count += member->messages.size();
    for (const std::string& payload : member->payloads()) got.insert(payload);
  }
  CHECK(count == 900);
  CHECK(got.size() == 900);
}

TEST_CASE_FIXTURE(Edged, "a work queue has members and publishers at edges") {
  start_two();
  Bag done;
  employ('x', done);
  employ('y', done);
  const Texts jobs = numbered(400);
  store('x', part_of(jobs, 0, 200));
  store('b', part_of(jobs, 200, 400));
  check_does(done, jobs);
  CHECK(show('x').at("backlog") == 0);
  CHECK(show('a').at("members").as_array().size() == 2);
}

TEST_CASE_FIXTURE(Edged, "the jobs of an edge that has gone go to other members") {
  start_two();
  const Hand idle = hire('y');
  store('a', {"job"});
  REQUIRE(receives(idle.inbox, 1));
  Bag done;
  employ('b', done);
  at('y').crash();
  check_does(done, {"job"});
}

TEST_CASE_FIXTURE(Edged,
                  "a busy group loses nothing that the hub gives back to the publisher's edge") {
  for (const char name : {'a', 'b', 'c'}) at(name).options.clients.window = 64 * KiB;
  at('a').options.clients.buffer = 256 * KiB;
  Broker& edge = add_edge('x', "a");
  edge.options.clients.window = 64 * KiB;
  edge.options.clients.buffer = 256 * KiB;
  settle();
  std::vector<const Inbox*> members;
  for (const char name : {'x', 'a'}) {
    Client& member = connect(name);
    members.push_back(&confirmed(member, {.pattern = "jobs", .group = "g"}));
    member.set_pace(name == 'x' ? 300 * KiB : 100 * KiB);
  }
  const Texts all = numbered(1500, 4000);
  Client& publisher = connect('x');
  for (const std::string& payload : all) {
    publisher.publish("jobs", payload);
    run_for(3ms);
  }
  CHECK(
      soon([&] { return members[0]->messages.size() + members[1]->messages.size() == all.size(); },
           1min));
}

TEST_CASE_FIXTURE(Edged, "a retained message that comes while the hub is asked is not left out") {
  add_edge('x', "a", {.delay = 200ms});
  settle();
  store('x', {"old"});
  Client& publisher = connect('x');
  Client& reader = connect('x');
  const Inbox& inbox = reader.subscribe({.pattern = "t/#", .retained = true, .from = "earliest"});
  run_for(50ms);
  publisher.retain("t/state", "new");
  check_gets(inbox, {"old", "new"});
}

TEST_CASE_FIXTURE(Edged, "MQTT clients of an edge publish and subscribe through the core") {
  start_two();
  MqttClient& device = add_mqtt_client(at('x'));
  device.subscribe("live/down", 1);
  REQUIRE(run_until([&] { return device.settled(); }));
  const Inbox& inbox = subscribe('y', "live/up");
  device.publish({.topic = "live/up", .payload = "up", .qos = 2});
  send('y', "live/down", {"down"});
  check_gets(inbox, {"up"});
  REQUIRE(device.received().size() == 1);
  CHECK(device.received()[0].payload == "down");
}

}  // namespace plait::testing

// Who gets a job, and what becomes of one that fails.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Queued, "a refused job is tried again ever later, and then is a dead letter") {
  start_with_disks({"ab"});
  const Hand hand = hire('b');
  store('a', {"bad"});
  std::vector<Instant> times;
  for (std::size_t index = 0; index < 5; ++index) {
    REQUIRE(receives(hand.inbox, index + 1));
    CHECK(hand.inbox.messages[index].tries() == index + 1);
    times.push_back(now());
    hand.refuse(index, "no such customer");
  }
  CHECK(times[1] - times[0] >= 500ms);
  CHECK(times[4] - times[3] >= 4s);
  run_for(1min);
  CHECK(hand.inbox.messages.size() == 5);
  restart('b');
  const Inbox& dead = dead_letters('a');
  check_gets(dead, {"bad"});
  const Message& letter = dead.messages.at(0);
  CHECK(letter.topic() == "$dead/g/t/x");
  CHECK(letter.attribute("dead_cause") == AttributeValue(std::string_view("no such customer")));
  CHECK(letter.attribute("dead_tries") == AttributeValue(std::int64_t{5}));
  boost::json::object report = show();
  CHECK(report["dead"] == 1);
  CHECK(report["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued, "a job comes again after its ack_timeout, unless that is extended") {
  start_with_disks({"ab"}, {.ack_timeout = 2s});
  const Hand hand = hire('b');
  store('a', {"long"});
  REQUIRE(receives(hand.inbox, 1));
  hand.client.settle(hand.inbox.messages[0], {.verdict = wire::Verdict::extended, .time = 10s});
  CHECK_FALSE(receives(hand.inbox, 2, 9s));
  REQUIRE(receives(hand.inbox, 2, 2s));
  CHECK_FALSE(receives(hand.inbox, 3, 2s));
  SUBCASE("and again") {
    CHECK(receives(hand.inbox, 3, 2s));
  }
  SUBCASE("but not once it is done after all") {
    run_for(100ms);
    hand.ack(1);
    CHECK_FALSE(receives(hand.inbox, 3, 30s));
  }
}

TEST_CASE_FIXTURE(Queued, "a job that kills its members goes to the dead letters alone") {
  qos::Policy policy;
  SUBCASE("after five tries") {}
  SUBCASE("after one") {
    policy.max_deliveries = 1;
  }
  start_with_disks({"ab"}, policy);
  found_queue('a');
  Texts jobs = numbered(400);
  jobs.insert(jobs.begin() + 200, "poison");
  store('a', jobs);
  const Inbox& dead = dead_letters('a');
  std::set<std::string> done;
  std::size_t killed = 0;
  for (; dead.messages.empty() || done.size() < 400; ++killed) {
    REQUIRE(killed < 7);
    const Hand hand = hire('b');
    bool poisoned = false;
    const auto work = [&, next = std::size_t{0}]() mutable {
      for (; next < hand.inbox.messages.size() && !poisoned; ++next) {
        poisoned = hand.inbox.messages[next].payload() == "poison";
        if (poisoned) break;
        done.emplace(hand.inbox.messages[next].payload());
        hand.ack(next);
      }
      return poisoned || (!dead.messages.empty() && done.size() == 400);
    };
    REQUIRE(soon(work, 1min));
    if (poisoned) hand.client.kill();
  }
  run_for(1min);
  CHECK(dead.payloads() == Texts{"poison"});
  CHECK(dead.messages[0].attribute("dead_cause") ==
        AttributeValue(std::string_view("its member was lost")));
}

TEST_CASE_FIXTURE(Queued, "jobs that time out together at a silent member are not blamed for it") {
  start_with_disks({"ab"}, {.ack_timeout = 2s, .max_deliveries = 1});
  const Hand hand = hire('a');
  const Inbox& dead = dead_letters('a');
  store('a', numbered(5));
  for (std::size_t count = 1; count <= 5; ++count) {
    REQUIRE(receives(hand.inbox, count));
    hand.client.demand(hand.inbox);
  }
  SUBCASE("its machine is dead") {
    hand.client.kill(Peers::left_waiting);
    Bag done;
    employ('b', done);
    check_does(done, numbered(5));
    CHECK(dead.messages.empty());
  }
  SUBCASE("but they are at one that is heard") {
    CHECK(receives(dead, 5, 3s));
    CHECK(hand.inbox.messages.size() == 5);
  }
}

TEST_CASE_FIXTURE(Queued, "jobs that members leave unfinished are still worked on together") {
  start_with_disks({"ab"});
  found_queue('a');
  store('a', numbered(20));
  for (std::uint32_t tries = 1; tries <= 4; ++tries) {
    const Hand hand = hire('a');
    for (std::size_t count = 1; count <= 20; ++count) {
      REQUIRE(receives(hand.inbox, count, 10s));
      hand.client.demand(hand.inbox);
    }
    CHECK(hand.inbox.messages.back().tries() == tries);
    hand.client.unsubscribe(hand.inbox);
    run_for(10ms);
    hand.client.kill();
  }
}

TEST_CASE_FIXTURE(Queued, "jobs go to the member nearest to their publisher, then to the next") {
  start_with_disks({"ab", "bc"});
  const Hand far = hire('a');
  const Hand near = hire('c');
  run_for(1s);
  for (std::size_t index = 0; index < 3; ++index) {
    store('c', {"one"});
    REQUIRE(receives(near.inbox, index + 1));
    run_for(2s);
    near.ack(index);
    run_for(1s);
  }
  CHECK(far.inbox.messages.empty());
  store('c', numbered(10));
  run_for(1s);
  CHECK(near.inbox.messages.size() == 4);
  CHECK(far.inbox.messages.size() == 1);
  CHECK(show()["out"] == 2);
}

TEST_CASE_FIXTURE(Queued, "a member gets more jobs for as long as it asks, up to a bound") {
  start_with_disks({"ab"}, {.ack_timeout = 1h});
  const Hand hand = hire('a');
  store('a', numbered(5000));
  for (std::size_t count = 1; receives(hand.inbox, count, 1s); ++count) {
    REQUIRE(hand.inbox.messages.size() == count);
    hand.client.demand(hand.inbox);
  }
  CHECK(hand.inbox.messages.size() == 4096);
}

TEST_CASE_FIXTURE(Queued, "a job that is given back unread costs no try") {
  start_with_disks({"ab"});
  const Hand busy = hire('a');
  store('a', {"job"});
  REQUIRE(receives(busy.inbox, 1));
  busy.client.settle(busy.inbox.messages[0], {wire::Verdict::returned});
  CHECK_FALSE(receives(busy.inbox, 2, 5s));
  const Hand other = hire('b');
  REQUIRE(receives(other.inbox, 1));
  CHECK(other.inbox.messages[0].tries() == 1);
}

TEST_CASE_FIXTURE(Queued, "a member that has left can still finish its job") {
  start_with_disks({"ab"});
  const Hand hand = hire('b');
  store('a', {"last"});
  REQUIRE(receives(hand.inbox, 1));
  hand.client.unsubscribe(hand.inbox);
  Bag done;
  employ('a', done);
  run_for(5s);
  hand.ack(0);
  run_for(1min);
  CHECK(done.empty());
  CHECK(show()["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued, "a busy member is handed over between jobs, and none is repeated") {
  start_with_disks({"ab", "bc", "ca"});
  Client& client = connect('b');
  Inbox& inbox = follow(client, {.group = "g", .settles = true});
  Bag done;
  inbox.on_message = [&](const Message& job) {
    done.emplace(job.payload());
    after(30ms, [&client, job] { client.settle(job, {}); });
  };
  const Texts jobs = numbered(1000);
  Client& publisher = connect('a');
  for (std::size_t index = 0; index < jobs.size(); ++index, run_for(5ms)) {
    publisher.publish("t/x", jobs[index]);
    if (index == 200) connect('b').request("drain", {});
  }
  check_does(done, jobs);
  CHECK(client.broker().broker != "b");
  CHECK(client.disconnections().empty());
}

TEST_CASE_FIXTURE(Queued, "a failing PUBACK or PUBREC has a job tried again") {
  start_with_disks({"ab"});
  unsigned qos = 1;
  SUBCASE("at QoS 1") {}
  SUBCASE("at QoS 2") {
    qos = 2;
  }
  MqttClient& member = share('b', {}, qos);
  member.refuses = [&](const MqttMessage& job) {
    return job.payload == "shaky" && member.received().size() <= 2;
  };
  MqttClient& publisher = add_mqtt_client(at('a'));
  for (const char* job : {"good", "shaky"}) publisher.publish("t/x", job, 0);
  run_for(1min);
  CHECK(member.payloads() == Texts{"good", "shaky", "shaky"});
  CHECK(member.violations() == Texts());
  CHECK(show()["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued,
                  "an MQTT session that returns is not sent the jobs that others have done") {
  start_with_disks({"ab"});
  MqttClient& member = share('b', {.receive_maximum = 4});
  member.hold_acknowledgements(true);
  const Texts jobs = numbered(10);
  store('a', jobs);
  run_for(1s);
  CHECK(member.received().size() == 4);
  member.vanish(Peers::reset);
  Bag done;
  employ('a', done);
  check_does(done, jobs);
  SUBCASE("at the same broker") {}
  SUBCASE("after its restart") {
    restart('b');
  }
  member.hold_acknowledgements(false);
  member.come_back();
  run_for(5s);
  CHECK(member.connacks().back().session_present);
  CHECK(member.received().size() == 4);
}

TEST_CASE_FIXTURE(Queued, "what waits for absent MQTT members goes to the one that returns") {
  SUBCASE("on a durable topic") {
    start_with_disks({"ab"});
  }
  SUBCASE("on a live topic") {
    start({"ab"});
  }
  for (const char site : {'a', 'b'}) {
    CAPTURE(site);
    MqttClient& absent = share('a');
    MqttClient& returning = share(site);
    absent.go_away();
    returning.go_away();
    run_for(1s);
    const Texts jobs = numbered(10);
    store('a', jobs);
    run_for(1s);
    returning.come_back();
    run_for(2s);
    CHECK(bag_of(returning.payloads()) == bag_of(jobs));
    returning.go_away();
    absent.come_back();
    run_for(2s);
    CHECK(absent.payloads() == Texts());
    absent.go_away();
  }
}

TEST_CASE_FIXTURE(Queued, "a live message waits for an absent member if no other wants it") {
  start({"ab"});
  MqttClient& absent = share('a');
  absent.go_away();
  run_for(1s);
  store('a', {R"({"n":1})", R"({"n":2})"});
  const Inbox& choosy = follow(connect('b'), {.filter = "n = 2", .group = "g"});
  check_gets(choosy, {R"({"n":2})"});
  const std::uint64_t handed_back = at('a').status().counters.at("handed_back");
  run_for(10s);
  CHECK(at('a').status().counters.at("handed_back") == handed_back);
  absent.come_back();
  run_for(1s);
  CHECK(absent.payloads() == Texts{R"({"n":1})"});
}

}  // namespace plait::testing

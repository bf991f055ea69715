// A work queue keeps its jobs through absent members, restarts, deaths and partitions.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Queued, "a queue keeps the jobs that come while it has no member") {
  start_with_disks({"ab", "bc"});
  store('a', {"before the first member"});
  found_queue('b');
  const Texts jobs = numbered(100);
  store('a', jobs);
  SUBCASE("with every broker running") {}
  SUBCASE("through a restart of its owner") {
    restart('b');
  }
  SUBCASE("through a crash of all brokers") {
    for (const char name : {'a', 'b', 'c'}) at(name).crash();
    for (const char name : {'a', 'b', 'c'}) at(name).start();
  }
  REQUIRE(converge());
  Bag done;
  employ('c', done);
  check_does(done, jobs);
  CHECK(show()["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued, "`from` counts only while the queue is new") {
  start_with_disks({"ab"});
  store('a', {"old"});
  const Hand first = hire('b', "", "earliest");
  REQUIRE(receives(first.inbox, 1));
  first.ack(0);
  first.client.unsubscribe(first.inbox);
  const Hand second = hire('a', "", "earliest");
  store('a', {"new"});
  check_gets(second.inbox, {"new"});
}

TEST_CASE_FIXTURE(Queued, "a clean restart repeats no job that was done out of order") {
  start_with_disks({"ab"});
  const Hand hand = hire('a');
  store('a', numbered(3));
  for (std::size_t count = 1; count <= 3; ++count) {
    REQUIRE(receives(hand.inbox, count));
    run_for(10ms);
    hand.client.demand(hand.inbox);
  }
  hand.ack(0);
  hand.ack(2);
  run_for(10ms);
  hand.client.kill();
  for (const char name : {'b', 'a'}) {
    at(name).shut_down();
    REQUIRE(run_until([&] { return !at(name).running(); }));
  }
  for (const char name : {'a', 'b'}) at(name).start();
  REQUIRE(converge());
  Bag done;
  employ('b', done);
  check_does(done, {"1"});
}

TEST_CASE_FIXTURE(Queued, "a queue goes on after the death of any one broker, and repeats little") {
  start_with_disks({"ab", "bc", "ca"}, {.copies = 2});
  found_queue('a');
  char victim = 'a';
  SUBCASE("its owner, which took the jobs") {}
  SUBCASE("one other") {
    victim = 'b';
  }
  SUBCASE("the third") {
    victim = 'c';
  }
  const char survivor = victim == 'c' ? 'b' : 'c';
  const Texts jobs = numbered(300);
  Bag done;
  Client& first = employ(survivor, done);
  store('a', part_of(jobs, 0, 100));
  check_does(done, part_of(jobs, 0, 100));
  first.kill();
  run_for(2s);
  store('a', part_of(jobs, 100, 300));
  at(victim).crash();
  employ(survivor, done);
  check_does(done, jobs);
}

TEST_CASE_FIXTURE(Queued, "a queue whose owner and backup lose their disks loses no job") {
  start_with_disks({"ab", "bc", "cd", "de", "ea", "ac"});
  found_queue('a');
  const char backup = show()["backup"].as_string().front();
  const Texts jobs = numbered(50);
  store('d', jobs);
  for (const char name : {'a', backup}) {
    at(name).crash();
    replace_disk(name);
    at(name).start();
  }
  Bag done;
  employ('d', done);
  check_does(done, jobs);
}

TEST_CASE_FIXTURE(Queued, "an owner that was cut off hands in what it has done meanwhile") {
  start_with_disks({"ab", "bc", "ca"});
  Bag done;
  Client& local = employ('a', done);
  run_for(1s);
  for (const char name : {'b', 'c'}) cut(at('a'), at(name));
  const Texts jobs = numbered(100);
  store('a', jobs);
  check_does(done, jobs);
  local.kill();
  run_for(10s);
  CHECK(show('b')["owner"] != "a");
  for (const char name : {'b', 'c'}) heal(at('a'), at(name));
  REQUIRE(converge());
  run_for(3s);
  CHECK(show()["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued, "a site that has lost the owner and the quorum serves its own jobs") {
  start_with_disks({"ab"});
  found_queue('a');
  Bag done;
  Client& worker = employ('b', done);
  const Texts jobs = numbered(300);
  store('b', part_of(jobs, 0, 100));
  check_does(done, part_of(jobs, 0, 100));
  bool dead = false;
  SUBCASE("to a partition") {
    cut(at('a'), at('b'));
  }
  SUBCASE("to a crash") {
    at('a').crash();
    dead = true;
  }
  store('b', part_of(jobs, 100, 200));
  check_does(done, part_of(jobs, 0, 200));
  CHECK(show('b')["owner"] == "b");
  worker.kill();
  dead ? at('a').start() : heal(at('a'), at('b'));
  REQUIRE(converge());
  store('b', part_of(jobs, 200, 300));
  employ('a', done);
  check_does(done, jobs);
}

TEST_CASE_FIXTURE(Queued, "two first members at once make one queue") {
  start_with_disks({"ab", "bc"}, {}, {.delay = 40ms});
  const Texts jobs = numbered(200);
  store('b', jobs);
  std::vector<Client*> clients{&connect('a'), &connect('c')};
  Bag done;
  for (Client* client : clients) {
    client->subscribe({.pattern = "t/#", .group = "g", .from = "earliest"}).on_message =
        [&](const Message& job) { done.emplace(job.payload()); };
  }
  check_does(done, jobs);
  CHECK(ask('b', "group list").as_array().size() == 1);
}

TEST_CASE_FIXTURE(Queued, "a group gets a queue when its topic becomes durable") {
  start_with_disks({"ab"});
  Client& client = connect('b');
  const Inbox& inbox = confirmed(client, {.pattern = "u/#", .group = "g"});
  CHECK(ask('a', "group list").as_array().empty());
  store('a', {"live"}, "u/x");
  REQUIRE(receives(inbox, 1));
  REQUIRE(ask('a', "topic set", {"pattern", "u/#", "delivery", "durable"}).is_array());
  store('a', {"stored"}, "u/x");
  check_gets(inbox, {"live", "stored"});
  CHECK(inbox.messages.back().tries() == 1);
}

TEST_CASE_FIXTURE(Queued, "a backlog is counted, and slows no publisher of its other topics") {
  start_with_disks({"ab"});
  Client& client = connect('b');
  client.unsubscribe(confirmed(client, {.pattern = "#", .group = "g"}));
  store('a', numbered(30'000, 200));
  store('a', numbered(30'000, 200), "live");
  run_for(5s);
  boost::json::object report = show();
  CHECK(report["backlog"] == 30'000);
  CHECK(report["oldest_age_ms"].to_number<double>() > 5000);
  restart('b');
  REQUIRE(converge());
  run_for(5s);
  CHECK(show()["backlog"] == 30'000);
}

TEST_CASE_FIXTURE(Queued, "a report waits for an owner that has just started again") {
  start_with_disks({"ab"});
  found_queue('a');
  store('a', numbered(100, 20));
  run_for(1s);
  at('b').crash();
  at('a').crash();
  at('b').start();
  at('a').start();
  CHECK(show()["backlog"] == 100);
}

TEST_CASE_FIXTURE(Queued, "retention that overtakes a queue gives its next member a gap") {
  start_with_disks({"ab"}, {.retention = {.age = 10s}});
  found_queue('b');
  store('a', numbered(20'000, 200));
  run_for(30s);
  store('a', {"fresh"});
  Client& client = connect('a');
  const Inbox& inbox = follow(client, {.group = "g"});
  REQUIRE(
      soon([&] { return !inbox.messages.empty() && inbox.messages.back().payload() == "fresh"; }));
  CHECK(inbox.messages.size() < 20'000);
  CHECK(has_gap(inbox, GapCause::retention));
}

TEST_CASE_FIXTURE(Queued, "jobs for an absent member's filter wait, and hold up no others") {
  start_with_disks({"ab"});
  found_queue('a', "n < 20000");
  Bag done;
  employ('b', done, "n >= 19990");
  Texts jobs;
  for (int n = 0; n < 20'010; ++n) jobs.push_back(fmt::format(R"({{"n":{}}})", n));
  store('a', jobs);
  check_does(done, part_of(jobs, 19'990, 20'010));
  restart('a');
  REQUIRE(converge());
  employ('a', done, "n < 20000");
  check_does(done, jobs);
}

TEST_CASE_FIXTURE(Queued, "a filter that comes late gets the jobs that no other has done") {
  start_with_disks({"ab"});
  Bag done;
  employ('a', done, "n < 10");
  Texts jobs;
  for (int n = 0; n < 20; ++n) jobs.push_back(fmt::format(R"({{"n":{}}})", n));
  store('b', jobs);
  check_does(done, part_of(jobs, 0, 10));
  restart('a');
  employ('b', done, "n > 5");
  check_does(done, jobs);
}

TEST_CASE_FIXTURE(Queued, "a job that several filters want counts once in the backlog") {
  start_with_disks({"ab"});
  for (const char* filter : {"n >= 0", "n>=0", "n < 15000"}) found_queue('a', filter);
  Texts jobs;
  for (int n = 0; n < 20'000; ++n) jobs.push_back(fmt::format(R"({{"n":{}}})", n));
  store('a', jobs);
  CHECK(show()["backlog"] == 20'000);
  Bag done;
  employ('b', done, "n >= 12000");
  check_does(done, part_of(jobs, 12'000, 20'000));
  boost::json::object report = show();
  CHECK(report["backlog"] == 12'000);
  CHECK(report["filters"].as_array().size() == 4);
}

TEST_CASE_FIXTURE(Queued, "a queue says whose jobs are out of reach") {
  start_with_disks({"ab"});
  found_queue('a');
  store('b', {"far"});
  at('b').crash();
  restart('a');
  run_for(30s);
  const Hand hand = hire('a');
  CHECK(soon([&] { return has_gap(hand.inbox, GapCause::unreachable); }));
  CHECK(show()["unreachable"] == boost::json::array{"b"});
  at('b').start();
  check_gets(hand.inbox, {"far"});
}

TEST_CASE_FIXTURE(Queued, "a job that is under way is not repeated when its queue changes owners") {
  start_with_disks({"ab", "bc", "ca"});
  found_queue('a');
  const Hand hand = hire('c');
  store('c', {"long"});
  REQUIRE(receives(hand.inbox, 1));
  Bag done;
  employ('b', done);
  SUBCASE("by a drain") {
    request('a', "drain");
  }
  SUBCASE("by a crash") {
    at('a').crash();
  }
  run_for(10s);
  boost::json::object report = show('c');
  CHECK(report["owner"] != "a");
  CHECK(report["out"] == 1);
  hand.ack(0);
  run_for(1min);
  CHECK(done.empty());
  CHECK(hand.inbox.messages.size() == 1);
  CHECK(show('c')["backlog"] == 0);
}

TEST_CASE_FIXTURE(Queued, "removing a queue drops its backlog") {
  start_with_disks({"ab"});
  found_queue('a');
  store('a', numbered(5));
  CHECK(ask('b', "group rm", {"name", "h"}) == "there is no work queue called \"h\"");
  REQUIRE(ask('b', "group rm", {"name", "g"}).is_object());
  run_for(1s);
  restart('a');
  REQUIRE(converge());
  CHECK(ask('a', "group list").as_array().empty());
  const Hand hand = hire('a');
  store('b', {"new"});
  check_gets(hand.inbox, {"new"});
}

TEST_CASE_FIXTURE(Queued, "a queue that is made at a broker without a store moves to one") {
  build({"ab"});
  replace_disk('a');
  at('a').options.qos.policies = {{.pattern = "t/#", .delivery = qos::Delivery::durable}};
  REQUIRE(converge());
  run_for(1s);
  found_queue('b');
  CHECK(show()["owner"] == "a");
  store('a', {"kept"});
  restart('b');
  Bag done;
  employ('b', done);
  check_does(done, {"kept"});
}

}  // namespace plait::testing

// A publisher's order in history, when its messages lie in more than one log.
#include "stored.hpp"

namespace plait::testing {
namespace {

/// Readers at c are near b and far from a, so b's pages come first.
struct TwoLogs : Stored {
  TwoLogs() {
    start_with_disks({"ab", "bc"});
    shape(at('a'), at('b'), {.delay = 80ms});
    mover = &add_client({&at('a'), &at('b')});
    REQUIRE(run_until([&] { return mover->connected(); }));
  }

  void write(std::size_t count, std::size_t size = 0) {
    for (; count > 0; --count) {
      mover->publish("t/x", written.emplace_back(numbered(written.size() + 1, size).back()));
      REQUIRE(flushes(*mover));
    }
  }
  void fail_over() {
    const std::string from = mover->broker().broker;
    mover->move_on();
    REQUIRE(run_until([&] { return mover->connected() && mover->broker().broker != from; }));
  }

  Client* mover = nullptr;
  Texts written;
};

}  // namespace

TEST_CASE_FIXTURE(TwoLogs, "a replay keeps the order of a publisher that has changed brokers") {
  SUBCASE("with true clocks") {}
  SUBCASE("when the first is ahead") {
    at('a').step_wall_clock(30s);
  }
  SUBCASE("when the first is behind") {
    at('a').step_wall_clock(-30s);
  }
  for (int stay = 0; stay < 5; ++stay) {
    write(3);
    fail_over();
  }
  for (const char name : {'a', 'b', 'c'}) check_gets(replay(name), written);
}

TEST_CASE_FIXTURE(TwoLogs, "a publisher that moves during a replay does not overtake its history") {
  write(100, 50 * KiB);
  const Inbox& inbox = replay('c');
  REQUIRE(receives(inbox, 1));
  fail_over();
  write(1);
  REQUIRE(inbox.messages.size() < 100);
  check_gets(inbox, written);
}

TEST_CASE_FIXTURE(TwoLogs, "a publisher's earlier log holds nothing up while it is out of reach") {
  write(1);
  fail_over();
  write(1);
  at('a').crash();
  const Inbox& inbox = replay('c');
  REQUIRE(receives(inbox, 1));
  CHECK(inbox.payloads() == Texts{"1"});
  CHECK(has_gap(inbox, GapCause::unreachable));
  at('a').start();
  CHECK(receives(inbox, 2));
}

TEST_CASE_FIXTURE(TwoLogs, "a replay keeps the order of many publishers that move both ways") {
  std::vector<Client*> clients;
  for (int pair = 0; pair < 20; ++pair) {
    clients.push_back(&add_client({&at('a'), &at('b')}));
    clients.push_back(&add_client({&at('b'), &at('a')}));
  }
  at('b').step_wall_clock(-3s);
  const Texts payloads = numbered(4);
  for (const std::string& payload : payloads) {
    for (Client* client : clients) {
      client->publish("t/" + client->name(), payload);
      REQUIRE(flushes(*client));
      client->move_on();
    }
  }
  const Inbox& inbox = replay('c');
  REQUIRE(receives(inbox, clients.size() * payloads.size()));
  std::map<std::string, Texts> by_topic;
  for (const Message& message : inbox.messages)
    by_topic[std::string(message.topic())].emplace_back(message.payload());
  for (const auto& [topic, got] : by_topic) CHECK(got == payloads);
}

TEST_CASE_FIXTURE(TwoLogs, "a replay keeps the order of a topic that has changed policies") {
  write(3);
  REQUIRE(request('a', "topic set", {"pattern", "t/x", "delivery", "durable"}).outcome ==
          wire::Outcome::done);
  write(3);
  REQUIRE(request('a', "topic rm", {"pattern", "t/x"}).outcome == wire::Outcome::done);
  write(3);
  check_gets(replay('c'), written);
}

TEST_CASE_FIXTURE(TwoLogs, "a retry is stored once, though its topic has since changed policies") {
  write(1);
  cut_one_way(at('a'), *mover);
  cut(at('b'), *mover);
  mover->publish("t/x", written.emplace_back("retried"));
  run_for(1s);
  restart('a');
  REQUIRE(request('a', "topic set", {"pattern", "t/x", "delivery", "durable"}).outcome ==
          wire::Outcome::done);
  heal_one_way(at('a'), *mover);
  REQUIRE(flushes(*mover));
  check_gets(replay('c'), written);
}

TEST_CASE_FIXTURE(TwoLogs,
                  "a retried batch of several topics is stored once, however it is split") {
  const auto set = [&](const char* pattern, const char* delivery) {
    REQUIRE(request('a', "topic set", {"pattern", pattern, "delivery", delivery}).outcome ==
            wire::Outcome::done);
  };
  const auto remove = [&](const char* pattern) {
    REQUIRE(request('a', "topic rm", {"pattern", pattern}).outcome == wire::Outcome::done);
  };
  mover->publish("t/z", "first");
  REQUIRE(flushes(*mover));
  // It hears of no policy from here on, so each batch has all three topics.
  cut_one_way(at('a'), *mover);
  cut(at('b'), *mover);
  std::function<void()> change;
  SUBCASE("into more logs") {
    change = [&] { set("t/y", "durable"); };
  }
  SUBCASE("into fewer logs") {
    set("t/x", "durable");
    change = [&] { remove("t/x"); };
  }
  for (const char* topic : {"t/x", "t/y"}) {
    SUBCASE(fmt::format("with {} stored only the second time", topic).c_str()) {
      set(topic, "reliable");
      change = [&, topic] { remove(topic); };
    }
  }
  const Texts payloads = numbered(9);
  for (const std::string& payload : payloads) {
    for (const char* topic : {"t/x", "t/y", "t/z"}) mover->publish(topic, payload);
    if (payload == payloads[4]) run_for(100ms);
  }
  run_for(1s);
  restart('a');
  change();
  const Inbox& live = replay('c');
  run_for(1s);
  heal_one_way(at('a'), *mover);
  REQUIRE(flushes(*mover));
  for (const Inbox* inbox : std::array<const Inbox*, 2>{&live, &replay('c')}) {
    run_for(5s);
    std::map<std::string, Texts> by_topic;
    for (const Message& message : inbox->messages) {
      if (message.payload() != "first")
        by_topic[std::string(message.topic())].emplace_back(message.payload());
    }
    CHECK(inbox->messages.size() == 1 + 3 * payloads.size());
    for (const auto& [topic, got] : by_topic) CHECK(got == payloads);
  }
}

TEST_CASE_FIXTURE(TwoLogs, "what one broker did not store is delivered from the next one's log") {
  at('a').options.clients.retained = 1 * KiB;
  restart('a');
  run_for(10s);
  if (mover->broker().broker != "a") fail_over();
  const Inbox& live = replay('c');
  const Inbox& member = follow(connect('c'), {.group = "workers"});
  write(1);
  cut_one_way(at('a'), *mover);
  cut(at('b'), *mover);
  const auto publish = [&](const char* payload) {
    mover->publish("t/y", written.emplace_back(payload));
    run_for(300ms);
  };
  Texts sent_unstored;
  SUBCASE("for want of room") {
    at('a').disk->full = true;
    publish("unstored");
    at('a').disk->full = false;
  }
  SUBCASE("for a limit, in the middle of a batch") {
    mover->publish("t/x", written.emplace_back("before"));
    mover->retain("t/y", written.emplace_back(2 * KiB, 'y'));
    mover->publish("t/z", written.emplace_back("after"));
  }
  SUBCASE("under another policy") {
    const auto ask = [&](const char* command, const Texts& arguments) {
      REQUIRE(request('a', command, arguments).outcome == wire::Outcome::done);
    };
    ask("topic set", {"pattern", "t/y", "delivery", "reliable"});
    publish("unstored");
    sent_unstored = {"unstored"};
    ask("topic rm", {"pattern", "t/y"});
  }
  run_for(1s);
  publish("stored");
  cut(at('a'), *mover);
  heal(at('b'), *mover);
  REQUIRE(flushes(*mover));
  const Inbox& later = replay('c');
  run_for(5s);
  CHECK(std::ranges::is_permutation(later.payloads(), written));
  written.insert(written.end(), sent_unstored.begin(), sent_unstored.end());
  CHECK(std::ranges::is_permutation(live.payloads(), written));
  CHECK(std::ranges::is_permutation(member.payloads(), written));
}

TEST_CASE_FIXTURE(TwoLogs, "a slow reader's backlog in one log does not hold another up for long") {
  write(1);
  std::size_t latest = 0;
  SUBCASE("after a change to another topic's policy") {
    REQUIRE(request('a', "topic set", {"pattern", "u", "budget", "1s"}).outcome ==
            wire::Outcome::done);
    latest = 150;
  }
  SUBCASE("after a failover, for which it reads both to the same time") {
    fail_over();
    write(1);
    fail_over();
    write(1);
    latest = 300;
  }
  Client& reader = connect('c');
  const Inbox& inbox = subscribe(reader, "t/#");
  reader.set_pace(500 * KiB);
  Client& busy = connect('b');
  for (int count = 0; count < 600; ++count) {
    busy.publish("t/busy", std::string(50 * KiB, 'x'));
    if (count == 200) mover->publish("t/x", "quiet");
    run_for(40ms);
  }
  REQUIRE(receives(inbox, 601, 2min));
  const Texts got = inbox.payloads();
  CHECK(std::cmp_less(std::ranges::find(got, "quiet") - got.begin(), latest));
}

}  // namespace plait::testing

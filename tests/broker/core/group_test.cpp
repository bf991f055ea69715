#include "scenario.hpp"

namespace plait::testing {
namespace {

struct Sharing : Scenario {
  Inbox& join(Client& client, const std::string& filter = {}, const std::string& group = "g") {
    return confirmed(client, {.pattern = "jobs/#", .filter = filter, .group = group});
  }
  Inbox& join(char name, const std::string& filter = {}, const std::string& group = "g") {
    return join(connect(name), filter, group);
  }

  void send(char name, const Texts& payloads) {
    Client& client = connect(name);
    publish_all(client, "jobs/x", payloads);
    REQUIRE(flushes(client));
    run_for(1s);
  }
};

std::multiset<std::string> gathered(std::initializer_list<const Inbox*> inboxes) {
  std::multiset<std::string> all;
  for (const Inbox* inbox : inboxes) {
    for (const Message& message : inbox->messages) all.emplace(message.payload());
  }
  return all;
}

std::multiset<std::string> each_once(const Texts& payloads) {
  return {payloads.begin(), payloads.end()};
}

}  // namespace

TEST_CASE_FIXTURE(Sharing, "each group gets a message once, at its nearest broker, in turns") {
  start({"ab", "bc"});
  const Inbox& near_one = join('b');
  const Inbox& near_two = join('b');
  const Inbox& far = join('c');
  const Inbox& other_group = join('c', "", "h");
  const Inbox& ordinary = subscribe('b', "jobs/#");
  const Texts payloads = numbered(100);
  send('a', payloads);

  CHECK(gathered({&near_one, &near_two}) == each_once(payloads));
  CHECK(near_one.messages.size() == 50);
  CHECK(far.messages.empty());
  CHECK(other_group.payloads() == payloads);
  CHECK(ordinary.payloads() == payloads);

  send('c', {"local"});
  CHECK(far.payloads() == Texts{"local"});
  CHECK(gathered({&near_one, &near_two}).size() == 100);
}

TEST_CASE_FIXTURE(Sharing, "a message goes to the nearest member whose filter wants it") {
  start({"ab", "bc"});
  const Inbox& small = join('a', "n < 2");
  const Inbox& even = join('b', "n % 2 = 0");
  const Inbox& rest = join('c');
  send('a', {R"({"n":1})", R"({"n":2})", R"({"n":3})", R"({"n":0})"});
  CHECK(small.payloads() == Texts{R"({"n":1})", R"({"n":0})"});
  CHECK(even.payloads() == Texts{R"({"n":2})"});
  CHECK(rest.payloads() == Texts{R"({"n":3})"});
}

TEST_CASE_FIXTURE(Sharing, "what is on its way to a member that leaves goes to another, alone") {
  start({"ab", "bc"}, {.delay = 20ms});
  Client& leaver = connect('b');
  const Inbox& left = join(leaver);
  const Inbox& stayed = join('c');
  const Inbox& ordinary = subscribe('c', "jobs/#");
  Client& publisher = connect('a');
  const Texts payloads = numbered(200);
  for (const std::string& payload : payloads) {
    publisher.publish("jobs/x", payload);
    if (payload == "100") leaver.unsubscribe(left);
    run_for(1ms);
  }
  run_for(1s);
  CHECK(gathered({&left, &stayed}) == each_once(payloads));
  CHECK(!left.messages.empty());
  CHECK(at('b').status().counters.at("handed_back") > 0);
  CHECK(ordinary.payloads() == payloads);
}

TEST_CASE_FIXTURE(Sharing, "a member that vanishes leaves its messages to the others") {
  start({"ab"});
  Client& vanishing = connect('a');
  join(vanishing);
  const Inbox& other = join('b');
  cut(vanishing, at('a'));
  send('a', {"held"});
  run_for(15s);
  send('a', {"while away"});
  CHECK(other.payloads() == Texts{"while away"});
  REQUIRE(receives(other, 2, 60s));
  CHECK(other.payloads() == Texts{"while away", "held"});
}

TEST_CASE_FIXTURE(Sharing, "a dead broker's share goes to the next nearest") {
  start({"ab", "ac"});
  shape(at('a'), at('c'), {.delay = 30ms});
  run_for(3s);
  Client& doomed = connect('b');
  join(doomed);
  const Inbox& survivor = join('c');
  Client& publisher = connect('a');
  cut(doomed, at('b'));
  at('b').crash(Peers::left_waiting);
  publisher.publish("jobs/x", "in flight");
  run_for(1s);
  publisher.publish("jobs/x", "after");
  run_for(1s);
  CHECK(survivor.payloads() == Texts{"after"});

  at('b').start();
  REQUIRE(receives(survivor, 2));
  CHECK(survivor.payloads() == Texts{"after", "in flight"});
}

TEST_CASE_FIXTURE(Sharing, "a member that falls behind shares the work with a farther one") {
  start({"ab"});
  Client& slow_client = connect('a');
  const Inbox& slow = join(slow_client);
  slow_client.set_pace(200 * KiB);
  const Inbox& far = join('b');
  const Texts payloads = numbered(1000, 10 * KiB);
  send('a', payloads);
  REQUIRE(soon([&] { return slow.messages.size() + far.messages.size() >= payloads.size(); }));
  CHECK(gathered({&slow, &far}) == each_once(payloads));
  CHECK(far.messages.size() > slow.messages.size());
}

TEST_CASE_FIXTURE(Sharing, "members that come and go over changing paths get each message once") {
  start({"ab", "bc", "cd", "da", "ac"});
  std::vector<const Inbox*> inboxes{&join('d')};
  std::vector<std::pair<Client*, const Inbox*>> present;
  const std::vector clients{&connect('a'), &connect('b'), &connect('c')};
  const std::vector publishers{&connect('a'), &connect('b')};
  const Texts payloads = numbered(3000);
  for (const std::string& payload : payloads) {
    publishers[random().below(2)]->publish("jobs/x", payload);
    if (random().chance(0.02)) {
      Client* client = clients[random().below(clients.size())];
      inboxes.push_back(
          &client->subscribe(client::SubscriptionSpec{.pattern = "jobs/#", .group = "g"}));
      present.emplace_back(client, inboxes.back());
    }
    if (!present.empty() && random().chance(0.03)) {
      present.back().first->unsubscribe(*present.back().second);
      present.pop_back();
    }
    if (random().chance(0.002)) cut(at('a'), at('c'));
    if (random().chance(0.004)) heal(at('a'), at('c'));
    run_for(1ms);
  }
  run_for(20s);
  std::multiset<std::string> all;
  for (const Inbox* inbox : inboxes) all.merge(gathered({inbox}));
  CHECK(all == each_once(payloads));
}

}  // namespace plait::testing

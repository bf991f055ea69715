#include "broker/core/retained/store.hpp"
#include "protocol/properties.hpp"
#include "protocol/topic.hpp"
#include "scenario.hpp"

namespace plait::testing {
namespace {

struct Retaining : Scenario {
  void retain(char name, const std::string& topic, const std::string& payload) {
    Client& client = connect(name);
    client.retain(topic, payload);
    REQUIRE(flushes(client));
  }

  /// What a new subscriber there is given.
  Texts kept_at(char name, const std::string& pattern = "#", const std::string& filter = {}) {
    Client& client = connect(name);
    const Inbox& inbox = subscribe(client, pattern, filter);
    run_for(200ms);
    client.unsubscribe(inbox);
    return inbox.payloads();
  }
};

}  // namespace

TEST_CASE_FIXTURE(Retaining,
                  "the last value stays when its publisher is overtaken and changes lanes") {
  start({"ab"});
  subscribe('b', "#");
  // Publishes wait until a broker that starts is ready.
  at('a').crash();
  cut(at('a'), at('b'));
  at('a').start();
  Client& other = connect('a');
  Client& publisher = connect('a');
  const auto pause = [&] { run_for(5ms); };
  other.publish("other", "1");
  pause();
  publisher.retain("state", "old");
  pause();
  for (int n = 0; n < 20; ++n, pause()) publisher.retain("state", std::string(20'000, 'x'));
  publisher.retain("state", "new");
  pause();
  other.publish("other", "2");
  pause();
  heal(at('a'), at('b'));
  REQUIRE(flushes(publisher));
  run_for(5s);
  for (const char name : {'a', 'b'}) CHECK(kept_at(name, "state") == Texts{"new"});
}

TEST_CASE_FIXTURE(Retaining,
                  "a new subscriber at any site starts with what is retained and wanted") {
  start({"ab", "bc"});
  retain('a', "t/1", R"({"v":0})");
  retain('a', "t/1", R"({"v":1})");
  retain('c', "t/2", R"({"v":2})");
  retain('c', "u", "other");
  run_for(200ms);
  for (const char site : {'a', 'b', 'c'}) {
    CHECK(kept_at(site, "t/+") == Texts{R"({"v":1})", R"({"v":2})"});
    CHECK(kept_at(site, "t/#", "v > 1") == Texts{R"({"v":2})"});
  }
}

TEST_CASE_FIXTURE(Retaining, "retained messages and deletions converge after a partition") {
  start({"ab", "bc", "cd"});
  retain('a', "deleted", "old");
  retain('a', "replaced", "old");
  run_for(1s);
  cut(at('b'), at('c'));
  run_for(10s);
  retain('d', "deleted", "");
  retain('a', "replaced", "earlier");
  run_for(1s);
  retain('d', "replaced", "later");
  retain('a', "left", "left");
  retain('d', "right", "right");
  run_for(1s);
  CHECK(kept_at('b') == Texts{"old", "left", "earlier"});

  heal(at('b'), at('c'));
  REQUIRE(converge());
  run_for(1s);
  for (const char site : {'a', 'b', 'c', 'd'})
    CHECK(kept_at(site) == Texts{"left", "later", "right"});
}

TEST_CASE_FIXTURE(Retaining, "a write replaces what its broker held, though its clock is behind") {
  start({"ab"});
  at('a').step_wall_clock(24h);
  retain('a', "t", "first");
  run_for(1s);
  retain('b', "t", "second");
  run_for(1s);
  for (const char site : {'a', 'b'}) CHECK(kept_at(site) == Texts{"second"});
}

TEST_CASE_FIXTURE(Retaining, "a retained message is seen once although its link fails 20 redials") {
  start({"ab"});
  const Inbox& inbox = subscribe('b', "t");
  SUBCASE("set before the failures") {
    retain('a', "t", "once");
    run_for(1s);
    cut(at('a'), at('b'));
  }
  SUBCASE("set during them") {
    cut(at('a'), at('b'));
    retain('a', "t", "once");
  }
  run_for(20 * 5s + 5s);
  heal(at('a'), at('b'));
  REQUIRE(converge());
  run_for(5s);
  CHECK(inbox.payloads() == Texts{"once"});
}

TEST_CASE_FIXTURE(Retaining, "whenever a subscriber starts, it gets a new value exactly once") {
  start({"ab", "bc"}, {.delay = 10ms});
  SUBCASE("the origin does not know of the interest") {}
  SUBCASE("it does") {
    subscribe('c', "t/#");
  }
  Client& publisher = connect('a');
  Client& subscriber = connect('c');
  for (int lag = -30; lag <= 50; lag += 2) {
    CAPTURE(lag);
    const std::string topic = fmt::format("t/{}", lag);
    const Inbox* inbox = lag < 0 ? &subscriber.subscribe(topic) : nullptr;
    if (lag < 0) run_for(-lag * 1ms);
    publisher.retain(topic, "value");
    if (lag >= 0) run_for(lag * 1ms);
    if (lag >= 0) inbox = &subscriber.subscribe(topic);
    run_for(300ms);
    CHECK(inbox->payloads() == Texts{"value"});
  }
}

TEST_CASE_FIXTURE(Retaining, "a subscriber never steps back on a topic that changes all the time") {
  start({"ab", "bc"}, {.delay = 10ms});
  Client& publisher = connect('a');
  Client& subscriber = connect('c');
  std::vector<const Inbox*> inboxes;
  for (int value = 1000; value < 1200; ++value) {
    publisher.retain("t", std::to_string(value));
    if (value % 7 == 0) inboxes.push_back(&subscriber.subscribe("t"));
    run_for(1ms);
  }
  run_for(1s);
  for (const Inbox* inbox : inboxes) {
    const Texts seen = inbox->payloads();
    REQUIRE(!seen.empty());
    CHECK(std::ranges::adjacent_find(seen, std::greater_equal()) == seen.end());
    CHECK(seen.back() == "1199");
  }
}

TEST_CASE_FIXTURE(Retaining, "a restarted broker gets everything, and a redial costs only news") {
  start({"ab"});
  Client& publisher = connect('a');
  for (int i = 0; i < 2000; ++i) publisher.retain(fmt::format("t/{}", i), std::string(500, 'x'));
  publisher.retain("large", std::string(3 * MiB, 'y'));
  REQUIRE(flushes(publisher));
  at('b').crash();
  at('b').start();
  REQUIRE(converge());
  run_for(1s);
  CHECK(kept_at('b').size() == 2001);

  cut(at('a'), at('b'));
  run_for(10s);
  retain('a', "t/7", "new");
  const std::uint64_t before = traffic(at('a'), at('b')).bytes();
  heal(at('a'), at('b'));
  REQUIRE(converge());
  run_for(1s);
  CHECK(traffic(at('a'), at('b')).bytes() - before < 50 * KiB);
  CHECK(kept_at('b', "t/7") == Texts{"new"});
}

TEST_CASE_FIXTURE(Retaining, "a retained message expires everywhere") {
  start({"ab"});
  connect('a').retain(
      "t", "brief",
      protocol::encode_properties({.expiry = std::chrono::duration<std::uint32_t>(5)}));
  run_for(4s);
  CHECK(kept_at('b') == Texts{"brief"});
  run_for(1s);
  CHECK(kept_at('a').empty());
  CHECK(kept_at('b').empty());
}

TEST_CASE_FIXTURE(Retaining, "a full store refuses new topics, and takes them after a deletion") {
  defaults.clients.retained = 64 * KiB;
  start({"a"});
  const std::string payload(40 * KiB, 'x');
  retain('a', "first", payload);
  retain('a', "second", payload);
  retain('a', "first", payload);
  CHECK(at('a').status().counters.at("publishes_refused") == 1);
  CHECK(kept_at('a', "second").empty());
  retain('a', "first", "");
  retain('a', "second", payload);
  CHECK(kept_at('a', "second").size() == 1);
}

TEST_CASE("the store finds what a scan of its topics finds") {
  protocol::Random random(5);
  const auto draw = [&](const Texts& names) {
    std::string text = names[random.below(names.size())];
    while (!text.ends_with('#') && random.chance(0.65))
      text += '/' + names[random.below(names.size())];
    return text.empty() ? "/" : text;
  };
  const Texts levels{"a", "a-", "a0", "ab", "b", "", "$s", "\xC3\xA9"};
  broker::retained::Store store(64 * MiB);
  std::set<std::string> topics;
  for (std::uint64_t offset = 0; offset < 600; ++offset) {
    Bytes record;
    protocol::append_record(record, {*topics.insert(draw(levels)).first, {}, "x"});
    const wire::Provenance provenance({}, 1, {}, {}, offset, 0);
    store.merge({std::make_shared<protocol::Batch>(
                    provenance, protocol::Selection(protocol::run_of(0)), record)},
                {});
  }
  Texts wild = levels;
  wild.insert(wild.end(), {"+", "+", "+", "#"});
  for (int round = 0; round < 500; ++round) {
    const std::string pattern = draw(wild);
    Texts expected;
    std::ranges::copy_if(topics, std::back_inserter(expected),
                         [&](const auto& topic) { return protocol::matches(pattern, topic); });
    Texts found;
    store.for_each(pattern, {},
                   [&](const auto& entry) { found.emplace_back(entry.message().topic); });
    CAPTURE(pattern);
    REQUIRE(found == expected);
  }
}

}  // namespace plait::testing

#include <numeric>

#include "scenario.hpp"

namespace plait::testing {
namespace {

class SmallBuffers : public Scenario {
 public:
  SmallBuffers() {
    defaults.qos.lane_window = 128 * KiB;
    defaults.qos.destination_buffer = 1 * MiB;
    defaults.clients.window = 128 * KiB;
    defaults.clients.buffer = 1 * MiB;
    defaults.qos.stuck_after = 2s;
  }

  const Texts flood = numbered(400, 10 * KiB);
};

std::uint64_t counted(const Inbox& inbox, GapCause cause) {
  return std::accumulate(inbox.gaps.begin(), inbox.gaps.end(), std::uint64_t{0},
                         [&](std::uint64_t sum, const Gap& gap) {
                           return gap.cause == cause ? sum + gap.count : sum;
                         });
}

}  // namespace

TEST_CASE_FIXTURE(SmallBuffers, "a subscriber that stops reading is cut off, and only that one") {
  start({"ab"});
  Client& stuck = connect('b');
  const Inbox& starved = subscribe(stuck, "t");
  const Inbox& healthy = subscribe('b', "t");
  SUBCASE("its application") {
    stuck.set_pace(0);
  }
  SUBCASE("its whole process") {
    stuck.pause(9s);
  }
  publish_all(connect('a'), "t", flood);

  CHECK(receives(healthy, flood.size(), 3s));
  CHECK((healthy.payloads() == flood));
  CHECK(healthy.gaps.empty());

  REQUIRE(run_until([&] { return !stuck.disconnections().empty() && !starved.gaps.empty(); }));
  INFO(stuck.disconnections().front());
  CHECK(stuck.disconnections().front().starts_with("the broker closed the connection: "));
  CHECK(at('b').logged(stuck.name()));
}

TEST_CASE_FIXTURE(Scenario,
                  "a stuck subscriber holds other topics only briefly, whatever it was sent") {
  start({"ab"});
  Client& stuck = connect('a');
  subscribe(stuck, "big");
  stuck.set_pace(0);
  const Inbox& other = subscribe('a', "small");
  Client& bulk = connect('a');
  bulk.publish("big", Bytes(8 * MiB, 'x'));
  REQUIRE(flushes(bulk));
  connect('a').publish("small", "hello");
  CHECK(receives(other, 1, 2s));
}

TEST_CASE_FIXTURE(SmallBuffers, "a consumer at pace slows its publishers and loses nothing") {
  start({"ab", "bc"});
  char site = 'a';
  SUBCASE("at the same broker") {}
  SUBCASE("two links away") {
    site = 'c';
  }
  Client& slow = connect(site);
  const Inbox& inbox = subscribe(slow, "t");
  slow.set_pace(200 * KiB);
  Client& publisher = connect('a');
  publish_all(publisher, "t", flood);

  // The consumer needs 20 s.
  CHECK_FALSE(flushes(publisher, 12s));
  CHECK(receives(inbox, flood.size(), 10s));
  CHECK((inbox.payloads() == flood));
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(SmallBuffers, "a slowed lane stops no other lane of the same client") {
  defaults.qos.policies = {{.pattern = "bulk"}};
  start({"ab"});
  Client& slow = connect('b');
  subscribe(slow, "bulk");
  slow.set_pace(100 * KiB);
  const Inbox& alarms = subscribe('b', "alarm");
  Client& publisher = connect('a');
  run_for(10ms);
  publish_all(publisher, "bulk", flood);
  run_for(3s);

  publisher.publish("alarm", "fire");
  CHECK(receives(alarms, 1, 10ms));
  CHECK(publisher.unacknowledged() > flood.size() / 2);
}

TEST_CASE_FIXTURE(SmallBuffers, "a consumer below the minimum pace gets a counted gap") {
  defaults.qos.minimum_pace = 64 * KiB;
  start({"ab"});
  Client& slow = connect('b');
  const Inbox& inbox = subscribe(slow, "t");
  slow.set_pace(20 * KiB);
  Client& publisher = connect('a');
  publish_all(publisher, "t", flood);
  CHECK(flushes(publisher, 8s));
  slow.set_pace(std::nullopt);
  run_for(2s);
  CHECK(inbox.messages.size() < flood.size());
  CHECK(inbox.messages.size() + counted(inbox, GapCause::slow_consumer) == flood.size());
}

TEST_CASE_FIXTURE(SmallBuffers, "an outage that overflows the origin's buffer is a counted gap") {
  start({"ab"});
  const Inbox& inbox = subscribe('b', "t");
  cut(at('a'), at('b'));
  Client& publisher = connect('a');
  publish_all(publisher, "t", flood);
  CHECK(flushes(publisher, 8s));
  run_for(5s);
  heal(at('a'), at('b'));
  run_for(5s);

  CHECK(inbox.messages.size() < flood.size());
  CHECK(inbox.messages.size() + counted(inbox, GapCause::origin_overflow) == flood.size());
  REQUIRE_FALSE(inbox.messages.empty());
  CHECK((inbox.messages.back().payload() == flood.back()));
}

}  // namespace plait::testing

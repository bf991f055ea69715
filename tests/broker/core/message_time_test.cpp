// A broker's $time never goes back, and a clock that steps loses and hides no message.
#include <boost/json/parse.hpp>

#include "broker/store/storage.hpp"
#include "stored.hpp"

namespace plait::testing {
namespace {

constexpr Duration ten_years = std::chrono::years(10);

struct Stepping : Stored {
  /// The $time of a message that is published there now.
  WallTime time_at(char name) {
    Client& client = connect(name);
    const Inbox& inbox = subscribe(client, "probe");
    client.publish("probe", "");
    REQUIRE(receives(inbox, 1));
    client.unsubscribe(inbox);
    return inbox.messages.front().time();
  }
  Duration lead_at(char name) {
    const WallTime time = time_at(name);
    return time - at(name).now().wall;
  }
  void retain(char name, const Texts& payloads) {
    Client& client = connect(name);
    for (const std::string& payload : payloads) client.retain("kept", payload);
    REQUIRE(flushes(client));
  }
  Inbox& until_now(char name) {
    return follow(connect(name), {.query = "SELECT n FROM \"t/#\"", .until = at(name).now().wall});
  }
};

Texts rows_up_to(int end) {
  Texts rows;
  for (int n = 0; n < end; ++n) rows.push_back(fmt::format(R"({{"n":{}}})", n));
  return rows;
}

}  // namespace

TEST_CASE("each message has a nanosecond of its own, whatever the wall clock does") {
  protocol::Random random(1);
  Now now{Instant(1h), WallTime(ten_years)};
  broker::store::MessageClock clock({}, now.steady);
  WallTime end;
  for (int step = 0; step < 10'000; ++step) {
    const Duration passed = random.chance(0.5) ? 0ns : random.between(0ns, 10ms);
    now = {now.steady + passed,
           now.wall + passed + (random.chance(0.01) ? random.between(-1s, 1s) : 0ns)};
    const std::size_t count = 1 + random.below(1000);
    const WallTime time = clock.take(count, now);
    REQUIRE(time >= std::max(end, now.wall));
    REQUIRE(time <= std::max(end + passed, now.wall));
    end = time + Duration(count);
  }
}

TEST_CASE_FIXTURE(Stepping, "batches that are taken in one instant do not share times") {
  start({"a"});
  const Inbox& inbox = subscribe('a', "x");
  Client& first = connect('a');
  Client& second = connect('a');
  at('a').pause(50ms);
  publish_all(first, "x", numbered(100));
  publish_all(second, "x", numbered(100));
  REQUIRE(receives(inbox, 200));
  CHECK(abs(inbox.messages.back().time() - inbox.messages.front().time()) >= 100ns);
}

TEST_CASE_FIXTURE(
    Stepping, "after a step back $time goes on a tenth slower, until it has been caught up with") {
  start({"a"});
  const WallTime before = time_at('a');
  at('a').step_wall_clock(-10s);
  run_for(50s);
  CHECK(abs(time_at('a') - before - 45s) < 200ms);
  run_for(51s);
  CHECK(abs(lead_at('a')) < 50ms);
}

TEST_CASE_FIXTURE(Stepping,
                  "windows of $time close and count every row while the clock steps back") {
  start({"a"});
  const Inbox& counts = confirmed(
      connect('a'),
      {.query = "SELECT COUNT(v) AS n FROM x GROUP BY TUMBLE($time, INTERVAL '5' SECOND)"});
  Client& client = connect('a');
  for (int second = 0; second < 30; ++second) {
    if (second == 10) at('a').step_wall_clock(-1h);
    client.publish("x", R"({"v":1})");
    run_for(1s);
  }
  CHECK(counts.messages.size() >= 4);
  run_for(30s);
  client.publish("x", "{}");
  run_for(3s);
  std::int64_t rows = 0;
  for (const std::string& row : counts.payloads())
    rows += boost::json::parse(row).at("n").as_int64();
  CHECK(rows == 30);
}

TEST_CASE_FIXTURE(Stepping, "$time does not go back across a restart with a store") {
  start_with_disks({"a"});
  time_at('a');
  SUBCASE("after a small step forward") {
    at('a').step_wall_clock(500ms);
  }
  SUBCASE("after a large one") {
    at('a').step_wall_clock(ten_years);
  }
  SUBCASE("after a long silence") {
    run_for(10min);
  }
  for (const bool reboot : {false, true}) {
    WallTime last;
    for (int count = 0; count < 20; ++count) {
      last = time_at('a');
      run_for(200ms);
    }
    at('a').crash();
    if (reboot) at('a').reboot();
    at('a').step_wall_clock(-24h);
    at('a').start();
    const WallTime next = time_at('a');
    CHECK(next > last);
    CHECK(next < last + 10s);
  }
}

TEST_CASE_FIXTURE(Stepping, "a restart, or a step that no message has seen, leaves $time right") {
  start_with_disks({"a"});
  time_at('a');
  at('a').step_wall_clock(ten_years);
  run_for(3min);
  at('a').step_wall_clock(-ten_years);
  restart('a');
  CHECK(abs(lead_at('a')) < 50ms);
  restart('a');
  CHECK(abs(lead_at('a')) < 50ms);
}

TEST_CASE_FIXTURE(Stepping, "a start that resets the time goes back to the wall clock") {
  start_with_disks({"a"});
  at('a').step_wall_clock(ten_years);
  store('a', {"0"});
  at('a').step_wall_clock(-ten_years);
  const Now now = at('a').now();
  for (const bool reset : {false, true}) {
    broker::store::Contents contents = at('a').disk->load();
    contents.reset_time = reset;
    overlay::Effects effects;
    broker::store::Storage storage(std::move(contents), effects, now);
    CHECK((storage.message_clock().read(now) == now.wall) == reset);
  }
}

TEST_CASE("history up to now is whole after a step back of any size") {
  for (const Duration step : {Duration(500ms), Duration(1500ms), Duration(1h), ten_years}) {
    Stepping sim;
    sim.start_with_disks({"a"});
    const Texts rows = rows_up_to(3);
    sim.at('a').step_wall_clock(step);
    sim.store('a', {rows[0]});
    sim.at('a').step_wall_clock(-step);
    sim.check_gets(sim.until_now('a'), {rows[0]});
    sim.store('a', {rows[1], rows[2]});
    sim.check_gets(sim.until_now('a'), rows);
    sim.check_gets(sim.replay('a'), rows);
  }
}

TEST_CASE_FIXTURE(Stepping, "history that is years ahead is found by its time, and at a copy") {
  start_with_disks({"ab"}, {.copies = 2});
  const Texts rows = rows_up_to(2);
  at('a').step_wall_clock(ten_years);
  store('a', {rows[0]});
  at('a').step_wall_clock(-ten_years);
  run_for(1s);
  const WallTime between = time_at('a');
  run_for(1s);
  store('a', {rows[1]});
  check_gets(replay('b', std::to_string(between.time_since_epoch() / 1ms)), {rows[1]});
  at('a').crash();
  run_for(10s);
  check_gets(until_now('b'), rows);
}

TEST_CASE_FIXTURE(Stepping,
                  "a retained message from a fast clock is replaced, and spoils no other clock") {
  start({"ab", "bc"});
  const Inbox& watcher = subscribe('c', "kept");
  SUBCASE("a little fast") {
    at('a').step_wall_clock(900ms);
  }
  SUBCASE("years fast") {
    at('a').step_wall_clock(ten_years);
  }
  retain('a', {"0"});
  run_for(100ms);
  retain('b', {"1", "2"});
  REQUIRE(receives(watcher, 3));
  check_gets(subscribe('c', "kept"), {"2"});
  retain('c', {"3"});
  run_for(3s);
  check_gets(watcher, numbered(4));
  for (const char name : {'a', 'b', 'c'}) check_gets(subscribe(name, "kept"), {"3"});
  for (const char name : {'b', 'c'}) CHECK(abs(lead_at(name)) < 1s);
}

}  // namespace plait::testing

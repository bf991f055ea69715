// Stores that are cloned, renamed or rolled back, with no `plait restore`.
#include "broker/core/durable/leader_epochs.hpp"
#include "broker/core/durable/log_reader.hpp"
#include "snapshots.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Snapshots,
                  "a clone of a store begins logs of its own, and every message arrives") {
  start_with_disks({"ab"});
  store('a', {"before"});
  for (const char name : {'a', 'b'}) at(name).crash();
  at('b').disk = at('a').disk->copy();
  for (const char name : {'a', 'b'}) at(name).start();
  REQUIRE(converge());
  const Inbox& live = subscribe('a', "t/#");
  const Texts all = numbered(200);
  store('a', part_of(all, 0, 100));
  store('b', part_of(all, 100, 200));
  check_gets(live, all);
  const Inbox& replayed = replay('b');
  run_for(3s);
  CHECK(replayed.messages.size() == 201);
  CHECK(replayed.gaps.empty());
}

TEST_CASE_FIXTURE(Snapshots, "a renamed broker keeps and serves the history of its old name") {
  start_with_disks({"a"});
  store('a', {"old"});
  at('a').crash();
  at('a').options.overlay.name = "z";
  at('a').start();
  run_for(1min);
  check_gets(replay('a'), {"old"});
  REQUIRE(request('a', "retire", {"name", "a", "force", ""}).outcome == wire::Outcome::done);
  const Inbox& inbox = replay('a');
  check_gets(inbox, {"old"});
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Snapshots, "a reader of a lost branch is told, and misses nothing that is new") {
  bool restarts = false;
  Duration step{};
  SUBCASE("of the same run") {}
  SUBCASE("of a later run") {
    restarts = true;
  }
  SUBCASE("with the clock rolled back too") {
    restarts = true;
    step = -30s;
  }
  SUBCASE("with the clock far behind") {
    restarts = true;
    step = -30 * 24h;
  }
  start_with_disks({"a"});
  store('a', {"kept"});
  run_for(1min);
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  if (restarts) restart('a');
  store('a', numbered(5));
  const std::string position = read_through('a', 6);
  at('a').step_wall_clock(step);
  roll_back('a', *snapshot);
  const Texts fresh = numbered(10, 8);
  store('a', fresh);

  const Inbox& inbox = replay('a', position);
  REQUIRE(receives(inbox, fresh.size()));
  run_for(1s);
  Texts got = inbox.payloads();
  // Where the clocks cannot order the runs, it goes back further than it need.
  if (step != 0s) std::erase(got, "kept");
  CHECK(got == fresh);
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Snapshots, "a live subscriber elsewhere follows its origin through a rollback") {
  start_with_disks({"ab"});
  const Inbox& inbox = subscribe('b', "t/#");
  store('a', {"0"});
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  SUBCASE("of which the overlay knows nothing") {}
  SUBCASE("that the overlay remembers") {
    run_for(2min);
    restart('a');
    REQUIRE(converge());
  }
  store('a', {"1", "2"});
  REQUIRE(receives(inbox, 3));
  roll_back('a', *snapshot);
  store('a', {"3", "4", "5"});
  REQUIRE(receives(inbox, 6));
  run_for(1s);
  CHECK(inbox.payloads() == numbered(6));
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Snapshots, "both are replayed when a wrong clock puts the new branch lower") {
  start_with_disks({"ab"});
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  store('a', {"old"});
  for (const char name : {'a', 'b'}) at(name).crash();
  at('b').disk = at('a').disk->copy();
  at('a').step_wall_clock(-24h);
  at('a').disk = snapshot->copy();
  at('a').start();
  store('a', {"new"});
  at('b').start();
  run_for(20s);
  for (const char name : {'a', 'b'}) {
    const Inbox& inbox = replay(name);
    run_for(5s);
    CHECK(std::ranges::is_permutation(inbox.payloads(), Texts{"old", "new"}));
  }
}

TEST_CASE_FIXTURE(Snapshots, "a reader of the lost branch turns back for a lower one") {
  bool cloned = true;
  bool clock_set = false;
  bool reboots = true;
  SUBCASE("when a clone has kept the lost one") {}
  SUBCASE("also if the origin has since restarted with the right time") {
    clock_set = true;
  }
  SUBCASE("and then even if nobody remembers") {
    clock_set = true;
    cloned = false;
  }
  SUBCASE("but need not within one boot, where the steady clock keeps the new branch higher") {
    reboots = false;
  }
  start_with_disks({"ab"});
  store('a', {"0"});
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  run_for(10min);
  restart('a');
  store('a', {"1"});
  std::string position = read_through('a', 2);
  store('a', {"lost"});
  for (const char name : {'a', 'b'}) at(name).crash();
  if (cloned) at('b').disk = at('a').disk->copy();
  if (reboots) at('a').reboot();
  at('a').step_wall_clock(-5min);
  at('a').disk = snapshot->copy();
  at('a').start();
  store('a', {"2"});
  store('a', {"3"});
  if (clock_set) {
    at('a').step_wall_clock(5min);
    restart('a');
  }
  at('b').start();
  run_for(20s);
  store('a', {"4"});

  // It resumes after each message, so that its position has to say where it is in both branches.
  Texts owed{"2", "3", "4"};
  if (cloned) owed.insert(owed.begin() + (reboots ? 2 : 0), "lost");
  for (; !owed.empty(); owed.erase(owed.begin())) {
    const Reading reading = read('b', position);
    CAPTURE(fmt::format("{}", fmt::join(reading.payloads, " ")));
    REQUIRE(reading.payloads == owed);
    position = reading.positions.front();
  }
}

TEST_CASE_FIXTURE(Snapshots, "a rollback repeats nothing of a page that spanned two runs") {
  start_with_disks({"ab"});
  store('a', {"0"});
  run_for(10min);
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  restart('a');
  store('a', {"1"});
  const Inbox& inbox = replay('b');
  REQUIRE(receives(inbox, 2));
  roll_back('a', *snapshot);
  store('a', {"2"});
  run_for(5s);
  CHECK(inbox.payloads() == numbered(3));
}

TEST_CASE_FIXTURE(Snapshots, "an origin's logs are replayed in turn, though its clock goes back") {
  start_with_disks({"ab"});
  for (const std::string& payload : numbered(3)) {
    store('a', {payload});
    const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
    run_for(1min);
    at('a').step_wall_clock(-24h);
    roll_back('a', *snapshot);
    REQUIRE(converge());
    run_for(5s);
  }
  CHECK(read('b', "earliest").payloads == numbered(3));
}

TEST_CASE_FIXTURE(Snapshots, "a replayed message has its whole age") {
  start_with_disks({"a"});
  store('a', {"0"});
  run_for(2h);
  const Inbox& inbox = replay('a');
  REQUIRE(receives(inbox, 1));
  CHECK(std::chrono::floor<std::chrono::minutes>(inbox.messages[0].latency()) == 2h);
}

TEST_CASE_FIXTURE(Snapshots, "a rollback repeats nothing, though no clock orders the runs") {
  start_with_disks({"ab"});
  const Inbox* inbox = nullptr;
  SUBCASE("at the origin") {
    inbox = &replay('a');
  }
  SUBCASE("elsewhere") {
    inbox = &replay('b');
  }
  const auto take_in_a_run = [&](const std::string& payload) {
    const std::size_t before = inbox->messages.size();
    store('a', {payload});
    REQUIRE(receives(*inbox, before + 1));
    at('a').step_wall_clock(-24h);
    restart('a');
  };
  take_in_a_run("0");
  take_in_a_run("1");
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  take_in_a_run("2");
  roll_back('a', *snapshot);
  store('a', {"3"});
  run_for(5s);
  CHECK(inbox->payloads() == numbered(4));
  CHECK(has_gap(*inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Snapshots,
                  "a reader that waited for a rolled-back origin gets its logs in turn") {
  start_with_disks({"ab"});
  store('a', {"0"});
  const std::unique_ptr<Disk> snapshot = at('a').disk->copy();
  run_for(2min);
  restart('a');
  REQUIRE(converge());
  at('a').crash();
  run_for(3s);
  const Inbox& inbox = replay('b');
  Client& writer = add_client(at('a'));
  writer.publish("t/x", "1");
  roll_back('a', *snapshot);
  REQUIRE(receives(inbox, 2));
  CHECK(at('a').logged("rolled back"));
  CHECK(inbox.payloads() == numbered(2));
}

TEST_CASE("a position knows where it left a run, though the confirmation comes after a message") {
  constexpr LogId log{7};
  protocol::Position position;
  position.pass(log, 5 * protocol::least_offset_jump);
  position.complete({.next = {{log, 40}}, .since = WallTime(1s)});
  CHECK(position.earlier(log) == 40);
  CHECK(position.next.at(log) == 5 * protocol::least_offset_jump);
}

TEST_CASE("a position does not name a log in which its reader has no offset yet") {
  broker::durable::LogReader reader{{}, SubscriptionId{1}, {}};
  reader.cursors[LogId{7}] = {};
  CHECK(reader.position().next.empty());
}

TEST_CASE("a log's epochs count the offsets that were given, and know those that were not") {
  using broker::durable::fresh_offset;
  protocol::Random random(1);
  const WallTime now{1'000'000h};
  broker::durable::LeaderEpochs epochs;
  const std::uint64_t first = fresh_offset(7, now, random);
  REQUIRE(epochs.note(7, first, now, false));
  const std::uint64_t second = fresh_offset(first + 5, now - 1h, random);
  REQUIRE(epochs.note(first + 5, second, now - 1h, false));
  CHECK(epochs.count(0, second + 3) == 15);
  CHECK(epochs.count(first + 1, second + 1) == 5);
  CHECK_FALSE(epochs.skipped(7));
  CHECK(epochs.skipped(8));
  CHECK_FALSE(epochs.skipped(first + 5));
  CHECK(epochs.resume_from(first + 9, second + 3, now) == first + 5);

  std::uint64_t end = 0;
  for (int run = 0; run < 100'000; ++run) end = fresh_offset(end, WallTime::max(), random) + 1;
  CHECK(end < std::uint64_t{INT64_MAX} / 2);
}

}  // namespace plait::testing

#include "qos/lanes/backlog.hpp"

#include <doctest/doctest.h>

namespace plait::qos {
namespace {

struct SmallBacklog {
  /// Its publishers fill all the room that they get.
  void take_for(int seconds, std::size_t pace) {
    for (; seconds > 0; --seconds) {
      backlog.take(pace, now += 1s);
      if (backlog.slows_publishers()) backlog.add(backlog.room(), now);
    }
  }

  Options options;
  Memory memory{1024 * MiB};
  Backlog backlog{1000, 10'000, options, memory};
  Instant now{1h};
};

}  // namespace

TEST_CASE_FIXTURE(SmallBacklog, "publishers wait only at the capacity, and then at the window") {
  backlog.add(9999, now);
  CHECK_FALSE(backlog.slows_publishers());
  backlog.add(1, now);
  CHECK(backlog.room() == 0);
  backlog.take(400, now);
  CHECK(backlog.room() == 200);
  take_for(60, 400);
  CHECK(backlog.bytes() == 1000);
  CHECK(backlog.slows_publishers());

  backlog.take(900, now);
  backlog.advance(backlog.next_deadline());
  CHECK_FALSE(backlog.slows_publishers());
  CHECK_FALSE(backlog.stuck());
}

TEST_CASE_FIXTURE(SmallBacklog, "a consumer is stuck once it has taken nothing for stuck_after") {
  backlog.add(10'000, now);
  backlog.handle_progress(now += 29s);
  CHECK(backlog.next_deadline() == now + 30s);
  backlog.advance(now + 29'999ms);
  CHECK(backlog.room() == 0);
  backlog.advance(now += 30s);
  CHECK(backlog.stuck());
  CHECK_FALSE(backlog.slows_publishers());

  backlog.take(1, now += 10s);
  CHECK(backlog.slows_publishers());
}

TEST_CASE_FIXTURE(SmallBacklog, "with a minimum pace, publishers wait only for who keeps it") {
  options.minimum_pace = 100;
  options.stuck_after = 2s;
  backlog.add(10'000, now);
  take_for(60, 110);
  CHECK(backlog.slows_publishers());
  take_for(30, 90);
  CHECK(backlog.stuck());
}

TEST_CASE_FIXTURE(SmallBacklog, "a backlog stops growing early while memory is tight") {
  Backlog large(4 * MiB, 64 * MiB, options, memory);
  large.add(1 * MiB, now);
  CHECK_FALSE(large.slows_publishers());
  memory.handle_measurement(700 * MiB);
  large.add(1, now);
  CHECK(large.room() == 0);
}

}  // namespace plait::qos

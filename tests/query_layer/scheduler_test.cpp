#include "query_layer/runtime/scheduler.hpp"

#include <doctest/doctest.h>

namespace plait::query_layer {
namespace {

/// One worker, and tasks of a millisecond.
struct OneWorker {
  JobId add(std::size_t tasks, std::optional<Duration> size) {
    const JobId id = scheduler.add(tasks, 1, size, now);
    left[id] = tasks;
    return id;
  }

  JobId step() {
    const JobId id = scheduler.next(now).value_or(JobId::none);
    now += 1ms;
    scheduler.finish(id, 1ms, --left.at(id) > 0, now);
    return id;
  }

  Scheduler scheduler{1};
  Instant now;
  std::map<JobId, std::size_t> left;
};

}  // namespace

TEST_CASE_FIXTURE(OneWorker,
                  "a small job preempts a large one between tasks, and equals go in order") {
  const JobId large = add(100, 100ms);
  CHECK(step() == large);
  const JobId small = add(2, 2ms);
  const JobId equal = add(2, 2ms);
  for (const JobId expected : {small, small, equal, equal, large}) CHECK(step() == expected);
}

TEST_CASE_FIXTURE(OneWorker, "a large job ages, so a stream of small ones cannot starve it") {
  const JobId large = add(20, 20ms);
  for (int round = 0; round < 1000 && left[large] > 0; ++round) {
    add(1, 1ms);
    step();
  }
  CHECK(left[large] == 0);
}

TEST_CASE_FIXTURE(OneWorker, "a job that outlives its estimate blocks nobody") {
  const JobId liar = add(1000, 1ms);
  step();
  const JobId honest = add(5, 5ms);
  for (int task = 0; task < 16; ++task) step();
  CHECK(left[honest] == 0);
  CHECK(left[liar] == 988);
}

TEST_CASE_FIXTURE(OneWorker,
                  "a job of unknown size is measured by its first tasks, within a share") {
  const JobId known = add(30, 30ms);
  const JobId unknown = add(100, std::nullopt);
  for (int task = 0; task < 32; ++task) step();
  CHECK(left[unknown] == 98);
  CHECK(left[known] == 0);

  const JobId urgent = add(30, 3ms);
  for (int job = 0; job < 50; ++job) add(10'000, std::nullopt);
  // Training has a quarter of the time, and has saved up eight tasks.
  for (int task = 0; task < 52; ++task) step();
  CHECK(left[urgent] == 0);
}

TEST_CASE_FIXTURE(OneWorker, "only a short job gets the spare worker") {
  add(10, 10ms);
  CHECK_FALSE(scheduler.next(now, true).has_value());
  const JobId brief = add(1, 50us);
  CHECK(scheduler.next(now, true) == brief);
}

}  // namespace plait::query_layer

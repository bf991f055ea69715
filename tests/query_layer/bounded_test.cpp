// Input with an end: the sort before it, and what happens when that outgrows the memory.
#include "query_layer/operators/sorter.hpp"
#include "query_layer/runtime/replay.hpp"
#include "rig.hpp"

namespace plait::query_layer {
namespace {

constexpr int total = 40'000;

/// Every second below `total` once, in an order that looks random.
JsonLines answer(std::string_view sql, OpenSpill open_spill) {
  JsonLines results;
  Replay replay(plan_query(sql), {.bounded = true}, 2 * MiB, std::move(open_spill), test_wall,
                [&](std::string_view json) { results.emplace_back(json); });
  for (int at = 0; at < total; ++at)
    replay.add({.topic = "t",
                .payload = fmt::format(R"({{"ts":{},"k":{}}})", (at * 7919) % total, at % 10)});
  replay.finish();
  CHECK(replay.tally().missed() == 0);
  return results;
}

}  // namespace

TEST_CASE("the sorter gives its records in order, each with the least time that is left") {
  protocol::Random random(1);
  Sorter sorter(64 * KiB, open_memory_file);
  std::multimap<std::int64_t, std::pair<EventTime, std::string>> expected;
  std::multiset<EventTime> times;
  for (int at = 0; at < 5000; ++at) {
    const auto key = static_cast<std::int64_t>(random.below(700));
    const EventTime time{Micros(random.below(100'000))};
    const std::string record = fmt::format("{:{}}", at, 1 + random.below(200));
    sorter.add({key, 0}, time, record);
    expected.emplace(key, std::pair(time, record));
    times.insert(time);
  }
  sorter.finish();
  CHECK(sorter.bytes() < 64 * KiB);
  for (const auto& [key, entry] : expected) {
    REQUIRE(sorter.record() == entry.second);
    REQUIRE(sorter.least_time() == *times.begin());
    times.erase(times.find(entry.first));
    sorter.pop();
  }
  CHECK(sorter.empty());
}

TEST_CASE("rows that outgrow the memory are spilled, or the query is refused") {
  constexpr std::string_view pairs =
      "SELECT COUNT(*) AS n FROM t a JOIN (SELECT ts FROM t WHERE k >= 0) b "
      "ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND GROUP BY TUMBLE(a.ts, INTERVAL '1' DAY)";
  CHECK(answer(pairs, open_memory_file) ==
        JsonLines{fmt::format(R"({{"n":{}}})", (2 * total) - 1)});
  CHECK_THROWS_WITH(answer(pairs, {}), doctest::Contains("memory limit"));
  CHECK_THROWS_WITH(
      answer(pairs, []() -> std::unique_ptr<SpillFile> { throw SpillError("no room"); }),
      doctest::Contains("no room"));
}

TEST_CASE("a join to the last row before, with windows after it, is exact in little memory") {
  CHECK(answer("SELECT COUNT(*) AS n, SUM(a.k - b.k) AS d FROM t a JOIN (SELECT k FROM t WHERE k % "
               "5 = 0) FOR SYSTEM_TIME AS OF PROCTIME() AS b "
               "ON TRUE GROUP BY TUMBLE(a.ts, INTERVAL '1' DAY)",
               open_memory_file) ==
        JsonLines{fmt::format(R"({{"n":{},"d":{}}})", total, 2 * total)});
}

}  // namespace plait::query_layer

// Watermarks: sources, silence and gaps.
#include "rig.hpp"

namespace plait::query_layer {
namespace {

constexpr std::string_view count_by_ten =
    "SELECT COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)";
constexpr std::string_view left_join =
    "SELECT a.ts AS l, b.ts AS r FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + "
    "INTERVAL '3' SECOND";

JsonLines counts(std::initializer_list<int> each) {
  JsonLines rows;
  for (const int count : each) rows.push_back(fmt::format(R"({{"n":{}}})", count));
  return rows;
}

}  // namespace

TEST_CASE("after silence time runs on with the clock, and a window closes once") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({1, 2, 3, 4}));
  rig.pass(5900ms);
  CHECK(rig.take(id).empty());
  rig.pass(300ms);
  CHECK(rig.take(id) == counts({4}));
  rig.pass(1min);
  CHECK(rig.take(id).empty());

  // With no window open, time has stood still, so a replay can go on.
  rig.send("t", events_at({12, 20}));
  CHECK(rig.take(id) == counts({1}));
}

TEST_CASE("a slow source does not make its own events late, and a silent one is left behind") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({1}), 2);
  rig.send("t", events_at({2, 15, 35}), 1);
  rig.send("t", events_at({3, 11}), 2);
  CHECK(rig.take(id) == counts({3}));
  for (int round = 0; round < 4; ++round) {
    rig.pass(400ms);
    rig.send("t", events_at({36}), 1);
  }
  CHECK(rig.take(id) == counts({2}));
  CHECK(rig.tally(id).late == 0);
}

TEST_CASE("a source that cannot be reached is not silent") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({9}), 2);
  rig.pass(1min, {100ms, {BrokerId{2}}});
  rig.send("t", events_at({9.5, 10}), 2);
  CHECK(rig.take(id) == counts({2}));
}

TEST_CASE("a distant source has the time of its path to make itself known") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  const Tick tick{100ms, {}, 250ms};
  rig.push(tick);
  rig.send("t", events_at({1, 25}), 1);
  rig.pass(200ms, tick);
  rig.send("t", events_at({2}), 2);
  rig.pass(400ms, tick);
  rig.send("t", events_at({3, 12}), 2);
  rig.pass(400ms, tick);
  CHECK(rig.take(id) == counts({3}));
}

TEST_CASE("a source that sends only what is left out is silent") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({8, 9}));
  for (int round = 0; round < 5; ++round) {
    rig.send("t", {"online", R"({"ts":"2030-01-01"})"});
    rig.pass(400ms);
  }
  CHECK(rig.take(id) == counts({2}));
}

TEST_CASE("a table that changes all the time keeps few versions while nothing is joined to it") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT a.ts AS l, b.ts AS r FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k",
              {0s, 1s, 0s});
  rig.send("a", events_at({0}));
  for (int time = 1; time <= 300; ++time) {
    rig.send("b", events_at({1.0 * time}));
    rig.pass(100ms);
  }
  CHECK(rig.dataflow.figures(id).state_bytes < 2000);
  rig.send("a", events_at({300.5}));
  rig.pass(3s);
  CHECK(rig.take(id) == JsonLines{R"({"l":300.5,"r":300})"});
}

TEST_CASE("a mark moves time for messages that were filtered out") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({1}));
  rig.push(Watermark{{BrokerId{1}}, EventTime(10s)});
  rig.work();
  CHECK(rig.take(id) == counts({1}));
}

TEST_CASE("the windows that a gap touched are marked, and no others") {
  Rig rig;
  const QueryId id = rig.add(count_by_ten);
  rig.send("t", events_at({1, 11}));
  rig.push(Loss{7});
  rig.send("t", events_at({25, 31, 41}));
  CHECK(rig.take(id) == JsonLines{R"({"n":1})", R"({"n":1,"incomplete":true})",
                                  R"({"n":1,"incomplete":true})", R"({"n":1})"});
  CHECK(rig.tally(id).lost == 7);
}

TEST_CASE("a left join waits for its partner through silence, and then gives nulls") {
  Rig rig;
  const QueryId id = rig.add(left_join, {0s, 500ms});
  rig.send("a", events_at({100}));
  rig.pass(2s);
  rig.send("b", events_at({102}));
  rig.pass(10s);
  CHECK(rig.take(id) == JsonLines{R"({"l":100,"r":102})"});
  rig.send("a", events_at({200}));
  rig.pass(2900ms);
  CHECK(rig.take(id).empty());
  rig.pass(1s);
  CHECK(rig.take(id) == JsonLines{R"({"l":200,"r":null})"});
}

TEST_CASE("a table that seldom changes does not hold up the rows joined to it") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT a.ts AS l, b.ts AS r FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k");
  rig.send("b", events_at({1}));
  for (const double time : {5000, 5001, 5002, 5003}) {
    rig.send("a", events_at({time}));
    rig.pass(600ms);
  }
  CHECK(rig.take(id).size() == 3);
}

}  // namespace plait::query_layer

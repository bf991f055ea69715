// Late rows: the revisions that they cause, the rejects when they are too late, and the state that
// is kept for them.
#include "rig.hpp"

namespace plait::query_layer {
namespace {

constexpr std::string_view fives =
    "SELECT UNIX_SECONDS(window_start) AS w, COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '5' "
    "SECOND)";

std::string keyed(double time, std::string_view key, int value = 1) {
  return fmt::format(R"({{"ts":{},"k":"{}","v":{}}})", time, key, value);
}

double seconds_of(WallTime time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

}  // namespace

TEST_CASE("a row after a long wait corrects its window, with a higher revision each time") {
  Rig rig;
  const QueryId id = rig.add(fives, {});
  rig.send("t", events_at({0}));
  rig.pass(12s);
  rig.send("t", events_at({1}));
  rig.send("t", events_at({2, 3}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":1})", R"({"w":0,"n":2,"revision":1})",
                                  R"({"w":0,"n":4,"revision":2})"});
  CHECK(rig.tally(id).late == 0);
}

TEST_CASE("a result that a correction takes back is deleted, and may come again") {
  Rig rig;
  const QueryId id = rig.add(std::string(fives) + " HAVING COUNT(*) % 2 = 0");
  for (const double time : {1, 9, 2, 3, 4}) rig.send("t", events_at({time}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":2})",
                                  R"({"w":0,"n":2,"revision":1,"deleted":true})",
                                  R"({"w":0,"n":4,"revision":2})"});
}

TEST_CASE("a late row that changes no value gives no revision") {
  Rig rig;
  const QueryId id = rig.add("SELECT MAX(v) AS v FROM t GROUP BY TUMBLE(ts, INTERVAL '5' SECOND)");
  for (const auto& row : {keyed(1, "a", 7), keyed(9, "a"), keyed(2, "a", 3)}) rig.send("t", {row});
  CHECK(rig.take(id) == JsonLines{R"({"v":7})"});
}

TEST_CASE("a late row changes the top of its window, the leaver first") {
  Rig rig;
  const QueryId id = rig.add(
      "SELECT k, SUM(v) AS v FROM t GROUP BY TUMBLE(ts, INTERVAL '5' SECOND), k ORDER BY v DESC "
      "LIMIT 1");
  rig.send("t", {keyed(1, "b", 5), keyed(2, "a", 3), keyed(9, "a")});
  rig.send("t", {keyed(3, "a", 4)});
  CHECK(rig.take(id) == JsonLines{R"({"k":"b","v":5})",
                                  R"({"k":"b","v":5,"revision":1,"deleted":true})",
                                  R"({"k":"a","v":7})"});
}

TEST_CASE("a late row joins two sessions into one") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT COUNT(*) AS n FROM t GROUP BY SESSION(ts, INTERVAL '3' SECOND)");
  rig.send("t", events_at({1, 5, 6, 20}));
  rig.send("t", events_at({3}));
  CHECK(rig.take(id) == JsonLines{R"({"n":1})", R"({"n":2})",
                                  R"({"n":1,"revision":1,"deleted":true})",
                                  R"({"n":2,"revision":1,"deleted":true})", R"({"n":4})"});
}

TEST_CASE("a row beyond the correction time is rejected whole, with its cause") {
  Rig rig;
  const QueryId id = rig.add(fives, {0s, 1s, 1min});
  rig.send("t", events_at({1, 100}));
  rig.send("t", {keyed(2, "a"), keyed(50, "a"), "online", "\xff", R"({"ts":"2030-01-01"})"});
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":1})", R"({"w":50,"n":1})"});
  CHECK(
      rig.take_rejects(id) ==
      JsonLines{
          R"({"cause":"late","time":"1970-01-01T00:00:02.000Z","topic":"t","row":{"ts":2,"k":"a","v":1}})",
          R"({"cause":"unreadable","topic":"t","text":"online"})",
          R"({"cause":"unreadable","topic":"t","hex":"ff"})",
          R"({"cause":"future","time":"2030-01-01T00:00:00.000Z","topic":"t","row":{"ts":"2030-01-01"}})"});
  CHECK(rig.tally(id).missed() == 1);
}

TEST_CASE("a row that both sides of a join leave out is rejected once") {
  Rig rig;
  const QueryId id = rig.add(
      "SELECT a.k FROM t a JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' "
      "SECOND");
  rig.send("t", {"online"});
  CHECK(rig.take_rejects(id).size() == 1);
}

TEST_CASE("with no correction time nothing is revised") {
  Rig rig;
  const QueryId id = rig.add(fives, {0s, 1s, 0s});
  rig.send("t", events_at({1, 6, 2}));
  rig.send("t", events_at({3}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":1})"});
  CHECK(rig.tally(id).late == 2);
}

TEST_CASE("a device whose clock is 30 s fast makes nobody late, nor causes a revision") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT k, COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND), k", {});
  const double start = seconds_of(rig.wall);
  for (int second = 0; second < 10; ++second, rig.wall += 1s) {
    rig.send("t", {keyed(start + second + 30, "fast")});
    rig.send("t", {keyed(start + second, "true")});
    rig.pass(1s);
  }
  rig.pass(1min);
  CHECK(rig.take(id) == JsonLines{R"({"k":"true","n":10})", R"({"k":"fast","n":10})"});
}

TEST_CASE("a site whose clock is a day fast makes no other site's rows too late") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT k, COUNT(*) AS n FROM t GROUP BY TUMBLE($time, INTERVAL '1' MINUTE), k", {});
  for (int round = 0; round < 3; ++round, rig.wall += 10s) {
    rig.send("t", {keyed(0, "true")}, 1);
    rig.pass(10s);
    rig.wall += 24h;
    rig.send("t", {keyed(0, "fast")}, 2);
    rig.wall -= 24h;
  }
  rig.pass(2min);
  CHECK(rig.finals[id].rows() == JsonLines{R"({"k":"fast","n":3})", R"({"k":"true","n":3})"});
}

TEST_CASE("the window in which a query is created is incomplete, and no other") {
  Rig rig;
  rig.since = rig.wall + 7s;
  rig.wall += 1min;
  const QueryId id =
      rig.add("SELECT COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '5' SECOND)");
  const double start = seconds_of(test_wall);
  rig.send("t", events_at({start - 100, start + 8, start + 9, start + 11, start + 20}));
  CHECK(rig.take(id) == JsonLines{R"({"n":1})", R"({"n":2,"incomplete":true})", R"({"n":1})"});
}

TEST_CASE("a correction after a gap is marked, since the gap may have held others") {
  Rig rig;
  const QueryId id = rig.add(fives);
  rig.send("t", events_at({1, 6}));
  rig.push(Loss{1});
  rig.send("t", events_at({7, 30}));
  rig.take(id);
  rig.send("t", events_at({2, 8}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":2,"revision":1,"incomplete":true})",
                                  R"({"w":5,"n":3,"revision":1,"incomplete":true})"});
}

TEST_CASE("results are marked while a source is missing, and unmarked only if it lost nothing") {
  Rig rig;
  const QueryId id = rig.add(fives);
  rig.push(Outlook{.partial = true});
  rig.send("t", events_at({1, 6}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"n":1,"incomplete":true})"});
  JsonLines expected{R"({"w":0,"n":1,"revision":1})"};
  SUBCASE("it is back") {}
  SUBCASE("it is back with a gap") {
    rig.push(Loss{1});
    expected.clear();
  }
  rig.push(Outlook());
  rig.work();
  CHECK(rig.take(id) == expected);
}

TEST_CASE("the state of every kind of step stays flat over ten times as many windows") {
  for (const std::string_view sql :
       {"SELECT k FROM t GROUP BY HOP(ts, INTERVAL '1' MINUTE, INTERVAL '5' MINUTE), k ORDER BY "
        "COUNT(*) LIMIT 1",
        "SELECT COUNT(*) AS n FROM t GROUP BY SESSION(ts, INTERVAL '1' SECOND), k",
        "SELECT LAG(ts) OVER (PARTITION BY k ORDER BY ts) AS p FROM t",
        "SELECT b.ts FROM t a LEFT JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL "
        "'1' MINUTE",
        "SELECT b.ts FROM t a JOIN t FOR SYSTEM_TIME AS OF a.ts AS b ON a.k = b.k",
        "SELECT b.ts FROM t a JOIN t FOR SYSTEM_TIME AS OF PROCTIME() AS b ON a.k = b.k"}) {
    CAPTURE(sql);
    Rig rig;
    const QueryId id = rig.add(sql, {});
    int minute = 0;
    const auto state_after = [&](int minutes) {
      for (; minute < minutes; ++minute, rig.wall += 1min) {
        rig.send("t", {keyed(60.0 * minute, "a"), keyed(60.0 * minute, "b")});
        rig.send("t", {keyed((60.0 * minute) - 130, "a")});
      }
      return rig.dataflow.figures(id).state_bytes;
    };
    const std::size_t first = state_after(200);
    CHECK(first > 0);
    CHECK(state_after(2000) <= first + (first / 20));
    CHECK(rig.tally(id).late == 0);
  }
}

TEST_CASE("corrections give way to the allowance, oldest first, and the query goes on") {
  Rig rig({.memory_limit = 256 * KiB});
  const QueryId id = rig.add(fives);
  rig.push(Outlook{64 * KiB});
  for (int window = 0; window < 700; ++window) rig.send("t", events_at({5.0 * window}));
  CHECK(rig.dataflow.figures(id).state_bytes <= 64 * KiB);
  rig.take(id);
  rig.send("t", events_at({1, 3481}));
  CHECK(rig.take(id) == JsonLines{R"({"w":3480,"n":2,"revision":1})"});
  CHECK(rig.tally(id).late == 1);
}

TEST_CASE("a revised row keeps its place in a LAG without an order") {
  Rig rig;
  const QueryId id = rig.add(fmt::format("SELECT w, LAG(n) OVER () AS p FROM ({})", fives));
  rig.send("t", events_at({0, 5, 10, 20}));
  rig.send("t", events_at({1}));
  CHECK(rig.take(id) == JsonLines{R"({"w":0,"p":null})", R"({"w":5,"p":1})", R"({"w":10,"p":1})",
                                  R"({"w":5,"p":2,"revision":1})"});
}

TEST_CASE("LAG takes any order, such as each device's own count") {
  Rig rig;
  const QueryId id =
      rig.add("SELECT seq, LAG(seq) OVER (PARTITION BY k ORDER BY seq) AS p FROM t", {});
  for (const auto& [key, seq] : {std::pair("a", "900000"),
                                 {"a", "900001"},
                                 {"b", "1"},
                                 {"b", "3"},
                                 {"b", "2"},
                                 {"c", "100000000001"},
                                 {"c", "99999999999"},
                                 {"d", R"("x2")"},
                                 {"d", R"("x1")"}})
    rig.send("t", {fmt::format(R"({{"k":"{}","seq":{}}})", key, seq)});
  rig.push(End());
  rig.work();
  CHECK(rig.finals[id].rows() ==
        JsonLines{R"({"seq":"x1","p":null})", R"({"seq":"x2","p":"x1"})", R"({"seq":1,"p":null})",
                  R"({"seq":100000000001,"p":99999999999})", R"({"seq":2,"p":1})",
                  R"({"seq":3,"p":2})", R"({"seq":900000,"p":null})",
                  R"({"seq":900001,"p":900000})", R"({"seq":99999999999,"p":null})"});
}

}  // namespace plait::query_layer

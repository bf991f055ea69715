// Sharing, memory and lag among the queries of one broker.
#include "query_layer/operators/sketch.hpp"
#include "rig.hpp"

namespace plait::query_layer {
namespace {

constexpr std::string_view count_by_key =
    "SELECT k, COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND), k";

JsonLines many_keys(int time, int first, int count) {
  JsonLines events;
  for (int key = first; key < first + count; ++key)
    events.push_back(fmt::format(R"({{"ts":{},"k":{}}})", time, key));
  return events;
}

}  // namespace

TEST_CASE("equal sub-plans of one owner run once, and outlive the query that started them") {
  Rig rig;
  const QueryId first = rig.add(count_by_key);
  const QueryId second = rig.add(std::string(count_by_key) + " HAVING COUNT(*) > 1");
  CHECK(rig.feeds() == 1);
  CHECK(rig.dataflow.figures(second).shared_stages == 3);
  rig.add(count_by_key, {0s, 1s}, "another user");
  rig.add(count_by_key, {5s, 1s});
  CHECK(rig.feeds() == 3);

  rig.publish("t", events_at({1, 2}));
  rig.work(2);
  rig.remove(first);
  rig.send("t", events_at({10}));
  CHECK(rig.take(second) == JsonLines{R"({"k":1,"n":2})"});
  rig.remove(second);
  CHECK(rig.feeds() == 2);
}

TEST_CASE("a plan's distinct scans are its feeds, in the same order") {
  Rig rig;
  const std::string sql =
      "SELECT a.k FROM u a JOIN t FOR SYSTEM_TIME AS OF PROCTIME() b ON a.k = b.k "
      "JOIN t FOR SYSTEM_TIME AS OF PROCTIME() c ON a.k = c.k "
      "JOIN s FOR SYSTEM_TIME AS OF PROCTIME() d ON a.k = d.k";
  const StepPtr plan = plan_query(sql);
  const std::vector<const Scan*> scans = distinct_scans_of(*plan);
  const std::vector<FeedId> feeds = rig.dataflow.feeds_of(rig.add(sql));
  const std::array<std::string, 3> patterns{"u", "t", "s"};
  CHECK(scans_of(*plan).size() == 4);
  REQUIRE(scans.size() == patterns.size());
  REQUIRE(feeds.size() == patterns.size());
  for (std::size_t at = 0; at < patterns.size(); ++at) {
    CHECK(scans[at]->pattern == patterns.at(at));
    CHECK(rig.dataflow.scan_of(feeds[at]).pattern == patterns.at(at));
  }
}

TEST_CASE("a new query does not inherit the closed windows of a replay") {
  Rig rig;
  rig.add(count_by_key);
  rig.send("t", events_at({1, 500}));
  const QueryId later = rig.add(count_by_key);
  rig.send("t", events_at({1, 500}));
  CHECK(rig.take(later) == JsonLines{R"({"k":1,"n":1})"});
}

TEST_CASE("a query past its memory limit stops alone") {
  Rig rig({2, 1 * MiB});
  const QueryId growing = rig.add(count_by_key);
  const QueryId exploding =
      rig.add("SELECT a.k FROM t a JOIN t b ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND");
  const QueryId modest =
      rig.add("SELECT COUNT(k) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)");
  std::set<QueryId> running{growing, exploding};
  for (int first = 0; first < 10'000; first += 1000) {
    rig.send("t", many_keys(1, first, 1000));
    std::erase_if(running, [&](QueryId id) {
      if (!rig.dataflow.failure(id).starts_with("it passed its memory limit of 1 MiB"))
        return false;
      rig.remove(id);
      return true;
    });
  }
  CHECK(running.empty());
  rig.send("t", events_at({10}));
  CHECK(rig.take(modest) == JsonLines{R"({"n":10000})"});
}

TEST_CASE("state does not grow with the number of windows") {
  for (const std::string_view sql :
       {count_by_key,
        std::string_view("SELECT COUNT(DISTINCT k) FROM t GROUP BY HOP(ts, INTERVAL '5' SECOND, "
                         "INTERVAL '20' SECOND)"),
        std::string_view("SELECT k FROM t GROUP BY SESSION(ts, INTERVAL '5' SECOND), k"),
        std::string_view("SELECT a.k FROM t a LEFT JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND "
                         "a.ts + INTERVAL '9' SECOND")}) {
    CAPTURE(sql);
    Rig rig;
    const QueryId id = rig.add(sql, {0s, 1s, 1min});
    std::size_t early = 0;
    for (int window = 1; window <= 200; ++window) {
      rig.send("t", many_keys(10 * window, 10 * window, 10));
      if (window == 20) early = size_of(rig.save(id));
    }
    CHECK(size_of(rig.save(id)) < early + early / 10);
    CHECK(rig.dataflow.figures(id).state_bytes > 0);
    rig.push(End());
    rig.work();
    CHECK(rig.dataflow.figures(id).state_bytes == 0);
  }
}

TEST_CASE("a query whose results are not taken fills its feed, and if that lags loses rows alone") {
  Rig rig;
  rig.stuck = rig.add("SELECT * FROM t");
  const QueryId healthy = rig.add("SELECT * FROM t");
  const FeedId feed = rig.dataflow.feeds_of(healthy).front();
  const JsonLines large(10, fmt::format(R"({{"text":"{}"}})", std::string(50'000, 'x')));
  std::size_t sent = 0;
  for (; sent < 10'000 && rig.dataflow.has_room(feed); sent += large.size()) rig.send("t", large);
  CHECK(sent < 1000);

  rig.dataflow.set_lagging(feed, true);
  rig.work();
  CHECK(rig.take(healthy).size() == sent);
  CHECK(rig.tally(healthy).lost == 0);
  const QueryId stuck = std::exchange(rig.stuck, {});
  CHECK(rig.tally(stuck).lost > 0);
  CHECK(rig.take(stuck).size() + rig.tally(stuck).lost == sent);
}

TEST_CASE("a stuck query holds up one that shares its scan only briefly") {
  Rig rig;
  rig.stuck = rig.add("SELECT text FROM t");
  const QueryId healthy = rig.add("SELECT LENGTH(text) FROM t");
  const JsonLines large(10, fmt::format(R"({{"text":"{}"}})", std::string(50'000, 'x')));
  for (int batch = 0; batch < 24; ++batch) rig.send("t", large);
  const std::size_t before = rig.take(healthy).size();
  CHECK(before < 240);
  rig.pass(2s);
  CHECK(before + rig.take(healthy).size() == 240);
}

TEST_CASE("deep subqueries and long chains of joins are planned without repeated work") {
  std::string nested = "SELECT price AS x FROM t";
  std::string joined = "SELECT t0.v FROM t t0";
  for (int level = 1; level < 31; ++level) {
    nested.insert(0, "SELECT x + x + x + x AS x FROM (").append(")");
    joined += fmt::format(" JOIN u FOR SYSTEM_TIME AS OF PROCTIME() t{0} ON t0.k = t{0}.k", level);
  }
  Rig rig;
  const QueryId id = rig.add(nested);
  rig.send("t", {R"({"price":1})"});
  CHECK(rig.take(id) == JsonLines{R"({"x":1152921504606846976})"});
  CHECK(scans_of(*plan_query(joined)).size() == 31);
}

TEST_CASE("a result that is too large for a message is counted") {
  Rig rig;
  const QueryId id = rig.add("SELECT s AS a, s AS b FROM t");
  rig.send("t", {fmt::format(R"({{"s":"{}"}})", std::string(9 * MiB, 'x')), R"({"s":1})"});
  CHECK(rig.take(id) == JsonLines{R"({"a":1,"b":1})"});
  CHECK(rig.tally(id).oversized == 1);
}

TEST_CASE("a percentile is within 1% of the true one, also from merged sketches") {
  protocol::Random random(3);
  std::vector<double> values;
  std::array<Sketch, 2> halves;
  for (std::size_t at = 0; at < 10'000; ++at) {
    halves.at(at % 2).add(
        values.emplace_back((random.fraction() - 0.3) * std::pow(10, random.below(9))));
  }
  halves[0].merge(halves[1]);
  std::ranges::sort(values);
  for (const std::size_t rank : {1, 100, 2900, 3100, 5000, 9900, 10'000}) {
    const double found = std::get<double>(halves[0].percentile(static_cast<double>(rank) / 10'000));
    CHECK(std::abs((found / values[rank - 1]) - 1) <= 0.01);
  }
}

TEST_CASE("workers restore and free a large state, and not the caller") {
  Rig first;
  const QueryId old = first.add(count_by_key);
  first.send("t", many_keys(1, 0, 5000));
  const Blocks state = first.save(old);
  first.remove(old);
  const TaskPtr discard = first.dataflow.poll_task(first.now);
  REQUIRE(discard);
  CHECK_FALSE(discard->operators.empty());

  Rig second;
  const QueryId id = second.add(count_by_key);
  SUBCASE("whole") {
    second.dataflow.restore(id, state);
    CHECK(second.dataflow.figures(id).state_bytes < 5000);
    second.send("t", many_keys(20, 0, 1));
    CHECK(second.take(id).size() == 5000);
  }
  SUBCASE("cut short") {
    second.dataflow.restore(id, {state.begin(), state.end() - 2});
    second.work();
    CHECK(second.dataflow.failure(id).starts_with("its checkpoint cannot be read"));
  }
}

}  // namespace plait::query_layer

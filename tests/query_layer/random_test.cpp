// Random statements over random events, against SQLite. Each seed also picks where batches are cut,
// the number of workers, the order in which tasks end, and a place to save and restore the state.
#include "rig.hpp"

namespace plait::query_layer {
namespace {

using testing::SqlReference;

/// The same question in both dialects.
struct Question {
  std::string plait;
  std::string sqlite;
};

class Questions {
 public:
  explicit Questions(protocol::Random& random) : random_(random) {}

  Question any() {
    constexpr std::array kinds{
        &Questions::plain,    &Questions::fixed,         &Questions::fixed,       &Questions::top,
        &Questions::sessions, &Questions::interval_join, &Questions::latest_join, &Questions::lag,
        &Questions::nested,   &Questions::windowed_join};
    return (this->*kinds.at(random_.below(kinds.size())))();
  }

 private:
  std::string pick(std::initializer_list<const char*> options) {
    return options.begin()[random_.below(options.size())];
  }
  int millis() { return 500 * static_cast<int>(1 + random_.below(12)); }
  static std::string interval(int millis) {
    return fmt::format("INTERVAL '{}' MILLISECOND", millis);
  }
  std::string condition() {
    return pick({"n >= 0", "v > 2", "s <> 'b' OR v IS NULL", "r BETWEEN 1 AND 6", "k IN (1, 2, 5)",
                 "s LIKE 'a%'"});
  }
  std::string value() { return pick({"v", "r", "v * k", "v + r", "COALESCE(v, 7)", "LENGTH(s)"}); }

  Question aggregates() {
    const std::string x = value();
    const std::string both =
        fmt::format("COUNT(*) AS c, {}({}) AS x, COUNT(DISTINCT {}) AS d, {}(s) AS m",
                    pick({"SUM", "AVG", "MIN", "MAX", "COUNT"}), x, value(), pick({"MIN", "MAX"}));
    return {both + fmt::format(", VAR_POP({}) AS spread", x),
            both + fmt::format(", (COUNT({0}) * SUM(({0}) * ({0})) - SUM({0}) * SUM({0})) * 1.0 / "
                               "(COUNT({0}) * COUNT({0})) AS spread",
                               x)};
  }

  /// For SQLite, rows of a with the start `w` of each of their windows.
  Question windows() {
    const int slide = millis();
    const int size = random_.chance(0.5) ? slide : slide + millis();
    return {slide == size ? fmt::format("TUMBLE(ts, {})", interval(size))
                          : fmt::format("HOP(ts, {}, {})", interval(slide), interval(size)),
            fmt::format("(SELECT *, (ts / {0} - i) * {0} AS w FROM a, steps WHERE ts < (ts / {0} - "
                        "i) * {0} + {1})",
                        slide, size)};
  }

  Question plain() {
    const std::string sql =
        fmt::format("SELECT n, {} AS x, s FROM a WHERE {}", value(), condition());
    return {sql, sql};
  }

  Question fixed() {
    const auto [window, spread] = windows();
    const auto [ours, theirs] = aggregates();
    const std::string keys = pick({"", ", k", ", k, s", ", k % 2"});
    const std::string shown = keys == ", k % 2" ? keys + " AS odd" : keys;
    const std::string where = condition();
    const std::string having = pick({"", "HAVING COUNT(*) > 1", "HAVING SUM(v) < 9"});
    return {fmt::format("SELECT window_start{}, {} FROM a WHERE {} GROUP BY {}{} {}", shown, ours,
                        where, window, keys, having),
            fmt::format("SELECT {} AS window_start{}, {} FROM {} WHERE {} GROUP BY w{} {}",
                        SqlReference::time_text("w"), shown, theirs, spread, where, keys, having)};
  }

  Question top() {
    const auto [window, spread] = windows();
    const std::string order = fmt::format("SUM({}) {} NULLS {}, k NULLS FIRST", value(),
                                          pick({"ASC", "DESC"}), pick({"FIRST", "LAST"}));
    const std::uint64_t limit = 1 + random_.below(3);
    return {
        fmt::format(
            "SELECT UNIX_MILLIS(window_start) AS w, k FROM a GROUP BY {}, k ORDER BY {} LIMIT {}",
            window, order, limit),
        fmt::format("SELECT w, k FROM (SELECT w, k, ROW_NUMBER() OVER (PARTITION BY w ORDER BY {}) "
                    "AS place FROM {} GROUP BY w, k) WHERE place <= {}",
                    order, spread, limit)};
  }

  Question sessions() {
    const int gap = millis() / 2;
    const auto [ours, theirs] = aggregates();
    return {fmt::format("SELECT k, UNIX_MILLIS(window_start) AS w, UNIX_MILLIS(window_end) AS e, "
                        "{} FROM a GROUP BY SESSION(ts, {}), k",
                        ours, interval(gap)),
            fmt::format("SELECT k, MIN(ts) AS w, MAX(ts) + {0} AS e, {1} FROM (SELECT *, "
                        "SUM(opens) OVER (PARTITION BY k ORDER BY ts, n) AS session FROM "
                        "(SELECT *, COALESCE(ts - LAG(ts) OVER (PARTITION BY k ORDER BY ts, n) >= "
                        "{0}, 1) AS opens FROM a)) GROUP BY k, session",
                        gap, theirs)};
  }

  Question join_clause() {
    const int before = millis() - 2000;
    const int after = before + millis();
    const std::string head =
        fmt::format("FROM a {} b ON {} AND b.ts BETWEEN", pick({"JOIN", "LEFT JOIN"}),
                    pick({"a.k = b.k", "a.k = b.k AND a.v < b.v", "a.s = b.s AND a.k = b.v",
                          "a.v > b.v + 6", "a.k = b.k AND b.v > 3 AND a.v > 1"}));
    const auto shift = [](int by) {
      return fmt::format("a.ts {} {}", by < 0 ? '-' : '+', interval(std::abs(by)));
    };
    return {fmt::format("{} {} AND {}", head, shift(before), shift(after)),
            fmt::format("{} a.ts + {} AND a.ts + {}", head, before, after)};
  }

  Question interval_join() {
    const auto [ours, theirs] = join_clause();
    const std::string where = pick({"", "WHERE a.v > 2", "WHERE b.v IS NULL"});
    return {fmt::format("SELECT a.n AS l, b.n AS r {} {}", ours, where),
            fmt::format("SELECT a.n AS l, b.n AS r {} {}", theirs, where)};
  }

  Question windowed_join() {
    const auto [ours, theirs] = join_clause();
    const int size = millis();
    return {fmt::format("SELECT UNIX_MILLIS(window_start) AS w, COUNT(*) AS c, SUM(b.v) AS x {} "
                        "GROUP BY TUMBLE(a.ts, {})",
                        ours, interval(size)),
            fmt::format("SELECT a.ts / {0} * {0} AS w, COUNT(*) AS c, SUM(b.v) AS x {1} GROUP BY w",
                        size, theirs)};
  }

  Question latest_join() {
    const std::string join = pick({"JOIN", "LEFT JOIN"});
    return {
        fmt::format("SELECT a.n AS l, b.n AS r FROM a {} b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k",
                    join),
        fmt::format("SELECT a.n AS l, b.n AS r FROM a {} b ON b.n = (SELECT n FROM b AS v WHERE "
                    "v.k = a.k AND v.ts <= a.ts ORDER BY ts DESC, n DESC LIMIT 1)",
                    join)};
  }

  Question lag() {
    const std::string call =
        fmt::format("SELECT n, LAG({}, {}, -1) OVER (PARTITION BY k ORDER BY ts", value(),
                    1 + random_.below(3));
    const std::string rest = ") AS x FROM a WHERE " + condition();
    return {call + rest, call + ", n" + rest};
  }

  Question nested() {
    const auto [window, spread] = windows();
    const int size = 2 * millis();
    return {fmt::format(
                "SELECT UNIX_MILLIS(window_start) AS o, MAX(c) AS most, COUNT(*) AS c FROM (SELECT "
                "window_start AS w, COUNT(*) AS c FROM a GROUP BY {}, k) GROUP BY TUMBLE(w, {})",
                window, interval(size)),
            fmt::format("SELECT w / {0} * {0} AS o, MAX(c) AS most, COUNT(*) AS c FROM (SELECT w, "
                        "COUNT(*) AS c FROM {1} GROUP BY w, k) GROUP BY o",
                        size, spread)};
  }

  protocol::Random& random_;
};

/// Out of order by less than a second.
JsonLines random_events(protocol::Random& random) {
  JsonLines events;
  std::uint64_t time = 1'700'000'000'000;
  const auto maybe = [&](const std::string& value) { return random.chance(0.1) ? "null" : value; };
  for (std::uint64_t n = 0, count = 50 + random.below(250); n < count; ++n) {
    time += random.chance(0.02) ? 20'000 : 50 * random.below(5);
    const std::uint64_t stamp = time - (100 * random.below(10));
    const std::string key = maybe(std::to_string(random.below(7)));
    const std::string whole = maybe(std::to_string(random.below(10)));
    const std::string real = fmt::format("{:.2f}", static_cast<double>(random.below(40)) / 4);
    events.push_back(
        fmt::format(R"({{"n":{},"ts":{},"k":{},"v":{},"r":{},"s":{}}})", n, stamp, key, whole, real,
                    maybe(std::array{R"("a")", R"("ab")", R"("b")"}.at(random.below(3)))));
  }
  return events;
}

JsonLines answer_by_sqlite(const std::string& sql, const std::array<JsonLines, 2>& events) {
  SqlReference reference;
  for (const std::size_t side : {0, 1}) {
    reference.load(fmt::format("raw{}", side), events.at(side));
    reference.rows(
        fmt::format("CREATE TABLE {} AS SELECT j->>'n' AS n, j->>'ts' AS ts, j->>'k' AS k, j->>'v' "
                    "AS v, j->>'r' AS r, j->>'s' AS s FROM raw{}",
                    side == 0 ? "a" : "b", side));
  }
  reference.rows(
      "CREATE TABLE steps AS WITH RECURSIVE up(i) AS (SELECT 0 UNION SELECT i + 1 FROM up WHERE i "
      "< 14) SELECT i FROM up");
  return reference.rows(sql);
}

JsonLines answer_by_plait(const std::string& sql, const std::array<JsonLines, 2>& events,
                          protocol::Random& random) {
  const RuntimeOptions options{1 + random.below(8)};
  auto rig = std::make_unique<Rig>(options, random.next());
  QueryId id = rig->add(sql, {1s});
  JsonLines rows;
  const auto gather = [&] {
    rig->work();
    CHECK(rig->tally(id).late == 0);
    std::ranges::move(rig->take(id), std::back_inserter(rows));
  };
  std::array<std::span<const std::string>, 2> rest{events[0], events[1]};
  for (const std::uint64_t longest = 1 + random.below(300); !rest[0].empty() || !rest[1].empty();) {
    const std::size_t side = random.below(2);
    const std::size_t count = std::min(rest.at(side).size(), 1 + random.below(longest));
    if (count > 0) rig->publish(side == 0 ? "a" : "b", rest.at(side).first(count));
    rest.at(side) = rest.at(side).subspan(count);
    rig->work(random.below(12));
    if (!random.chance(0.1)) continue;
    gather();
    const Blocks state = rig->save(id);
    rig = std::make_unique<Rig>(options, random.next());
    id = rig->add(sql, {1s});
    rig->dataflow.restore(id, state);
  }
  rig->push(End());
  gather();
  return rows;
}

/// The same news in each call, with late rows, a loss and ticks. `chance` picks the workers, the
/// slices, and the snapshots from which another dataflow goes on while work is in progress.
JsonLines answer_exactly(const std::string& sql, const std::array<JsonLines, 2>& events,
                         protocol::Random& chance) {
  std::unique_ptr<Rig> rig;
  QueryId id{};
  const auto start = [&] {
    rig = std::make_unique<Rig>(RuntimeOptions{1 + chance.below(8)}, chance.next());
    rig->exact = true;
    id = rig->add(sql, {100ms, 200ms});
  };
  start();
  JsonLines rows;
  protocol::Random script(1);
  std::array<std::span<const std::string>, 2> rest{events[0], events[1]};
  for (Instant now{1h}; !rest[0].empty() || !rest[1].empty(); now += 20ms) {
    const std::size_t side = script.below(2);
    const std::size_t count =
        std::min(rest.at(side).size(), 1 + script.below(script.chance(0.2) ? 150 : 9));
    rig->now = now;
    if (count > 0)
      rig->publish(side == 0 ? "a" : "b", rest.at(side).first(count), 1 + script.below(2));
    rest.at(side) = rest.at(side).subspan(count);
    if (script.chance(0.3)) rig->push(Tick{150ms, {}, 30ms});
    if (script.chance(0.03)) rig->push(Loss{1});
    rig->work(chance.below(12));
    if (!chance.chance(0.2)) continue;
    const Blocks state = rig->save(id);
    std::ranges::move(rig->take(id), std::back_inserter(rows));
    start();
    rig->dataflow.restore(id, state);
  }
  rig->push(End());
  rig->work();
  std::ranges::move(rig->take(id), std::back_inserter(rows));
  return rows;
}

}  // namespace

TEST_CASE("exact stages give the same rows in the same order, however they are run and restored") {
  std::size_t rows = 0;
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    protocol::Random random(seed);
    const std::string sql = Questions(random).any().plait;
    const std::array events{random_events(random), random_events(random)};
    CAPTURE(seed);
    CAPTURE(sql);
    const JsonLines first = answer_exactly(sql, events, random);
    REQUIRE(answer_exactly(sql, events, random) == first);
    rows += first.size();
  }
  CHECK(rows > 5000);
}

TEST_CASE("random queries give SQLite's rows, however they are cut, spread and restored") {
  std::size_t rows = 0;
  for (std::uint64_t seed = 1; seed <= 250; ++seed) {
    protocol::Random random(seed);
    const Question question = Questions(random).any();
    const std::array events{random_events(random), random_events(random)};
    CAPTURE(seed);
    CAPTURE(question.plait);
    const JsonLines first = answer_by_plait(question.plait, events, random);
    const JsonLines second = answer_by_plait(question.plait, events, random);
    const JsonLines expected = testing::comparable(answer_by_sqlite(question.sqlite, events));
    REQUIRE(testing::comparable(first) == expected);
    REQUIRE(testing::comparable(second) == expected);
    // Only the order in which two topics arrive may show in the order of results.
    if (question.plait.find("JOIN") == std::string::npos) REQUIRE(first == second);
    rows += first.size();
  }
  CHECK(rows > 10'000);
}

}  // namespace plait::query_layer

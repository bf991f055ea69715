// Random statements and random events, and SQLite's answers to them.
#pragma once

#include <map>

#include <fmt/format.h>

#include "protocol/base/random.hpp"
#include "sql_reference.hpp"

namespace plait::testing {

/// Each test takes so many seeds from this one on, which PLAIT_FIRST_SEED may move.
inline std::uint64_t first_seed() {
  const char* given = std::getenv("PLAIT_FIRST_SEED");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoull(given) : 1;
}

/// The same question in both dialects.
struct Question {
  std::string plait;
  std::string sqlite;
  /// If it is layered: its subquery, and the rest over a topic c of that one's results.
  std::string inner{};
  std::string outer{};
};

/// A part of a question, in the same two.
using Phrase = std::pair<std::string, std::string>;

class Questions {
 public:
  explicit Questions(protocol::Random& random) : random_(random) {}

  Question any() {
    constexpr std::array kinds{
        &Questions::plain,         &Questions::fixed,    &Questions::fixed,
        &Questions::top,           &Questions::sessions, &Questions::interval_join,
        &Questions::latest_join,   &Questions::lag,      &Questions::nested,
        &Questions::windowed_join, &Questions::layered,  &Questions::layered};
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

  Phrase aggregates() {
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
  Phrase windows() {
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

  Phrase join_clause() {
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

  /// Any kind of step over the results of another, whose rows have n, ts, k and v as events do.
  Question layered() {
    const Question inner = revised_rows();
    const int size = millis();
    const std::string head =
        "SELECT c.n AS l, b.n AS r FROM {} c LEFT JOIN b ON c.k = b.k AND c.v < b.v AND b.ts "
        "BETWEEN c.ts AND c.ts + ";
    const std::string lag = "SELECT n, LAG(v) OVER (PARTITION BY k ORDER BY ts) AS x FROM {} c";
    const std::vector<Question> outers{
        {"SELECT n, v FROM {} c WHERE v > 3", "SELECT n, v FROM {} c WHERE v > 3"},
        {fmt::format("SELECT UNIX_MILLIS(window_start) AS w, k, MAX(v) AS x, COUNT(DISTINCT v) AS "
                     "d FROM {{}} c WHERE v <> 2 GROUP BY TUMBLE(ts, {}), k",
                     interval(size)),
         fmt::format("SELECT ts / {0} * {0} AS w, k, MAX(v) AS x, COUNT(DISTINCT v) AS d FROM {{}} "
                     "c WHERE v <> 2 GROUP BY w, k",
                     size)},
        {fmt::format("SELECT k, UNIX_MILLIS(window_start) AS w, SUM(v) AS x FROM {{}} c WHERE v <> "
                     "2 GROUP BY SESSION(ts, {}), k",
                     interval(size)),
         fmt::format(
             "SELECT k, MIN(ts) AS w, SUM(v) AS x FROM (SELECT *, SUM(opens) OVER (PARTITION BY k "
             "ORDER BY ts) AS session FROM (SELECT *, COALESCE(ts - LAG(ts) OVER (PARTITION BY k "
             "ORDER BY ts) >= {}, 1) AS opens FROM {{}} c WHERE v <> 2)) GROUP BY k, session",
             size)},
        {head + interval(size), head + std::to_string(size)},
        {lag, lag},
        {"SELECT b.n AS l, c.v AS r FROM b LEFT JOIN {} FOR SYSTEM_TIME AS OF b.ts AS c ON b.k = "
         "c.k",
         "SELECT b.n AS l, (SELECT v FROM {} c WHERE c.k = b.k AND c.ts <= b.ts ORDER BY ts DESC "
         "LIMIT 1) AS r FROM b"},
        {"SELECT c.v AS l, b.n AS r FROM {} c LEFT JOIN b FOR SYSTEM_TIME AS OF c.ts ON c.k = b.k",
         "SELECT c.v AS l, (SELECT n FROM b WHERE c.k = b.k AND b.ts <= c.ts ORDER BY ts DESC, n "
         "DESC LIMIT 1) AS r FROM {} c"}};
    const Question& outer = outers[random_.below(outers.size())];
    const auto over = [](const std::string& sql, const std::string& table) {
      return fmt::format(fmt::runtime(sql), table);
    };
    return {over(outer.plait, '(' + inner.plait + ')'),
            over(outer.sqlite, '(' + inner.sqlite + ')'), inner.plait, over(outer.plait, "c")};
  }

  /// No two of them have the same key and time.
  Question revised_rows() {
    const int size = millis();
    const std::string having = pick({"", "HAVING COUNT(*) <> 2", "HAVING SUM(v) < 9"});
    const std::string windows = fmt::format(
        "SELECT MIN(n) AS n, window_start AS ts, k, SUM(v) AS v FROM a GROUP BY TUMBLE(a.ts, {}), "
        "k {}",
        interval(size), having);
    const std::string groups = fmt::format(
        "SELECT MIN(n) AS n, a.ts / {0} * {0} AS ts, k, SUM(v) AS v FROM a GROUP BY 2, k {1}", size,
        having);
    if (random_.chance(0.6)) return {windows, groups};
    return {windows + " ORDER BY n LIMIT 2",
            fmt::format("SELECT n, ts, k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY ts "
                        "ORDER BY n) AS place FROM ({})) WHERE place <= 2",
                        groups)};
  }

  protocol::Random& random_;
};

/// Their n counts up, and they are out of order by less than a second.
inline JsonLines random_events(protocol::Random& random) {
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

/// Moves events by any distance up to `reach`. Their n then counts up again, since ties go by
/// arrival.
inline JsonLines shuffled(const JsonLines& events, std::size_t reach, protocol::Random& random) {
  std::multimap<std::uint64_t, std::string_view> places;
  for (const std::string& event : events)
    places.emplace(places.size() + (random.chance(0.5) ? random.below(reach + 1) : 0), event);
  JsonLines moved;
  for (const auto& [place, event] : places)
    moved.push_back(fmt::format(R"({{"n":{}{})", moved.size(), event.substr(event.find(','))));
  return moved;
}

inline JsonLines answer_by_sqlite(const std::string& sql, const std::array<JsonLines, 2>& events) {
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

}  // namespace plait::testing

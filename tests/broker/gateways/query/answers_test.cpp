// Answers on simulated brokers, with disorder, bad clocks, lost sites and references.
#include "final_rows.hpp"
#include "random_questions.hpp"
#include "stored.hpp"

namespace plait::testing {
namespace {

FinalRows final_rows(const Inbox& inbox) {
  FinalRows final;
  for (const Message& result : inbox.messages) {
    const std::optional<AttributeValue> replaces = result.attribute("$replaces");
    final.add(result.payload(),
              replaces ? std::optional(std::get<std::string_view>(*replaces)) : std::nullopt);
  }
  CHECK(final.faults == Texts());
  return final;
}

Texts events_of(int first, int end, int step = 1) {
  Texts events;
  for (int second = first; second < end; second += step)
    events.push_back(fmt::format(R"({{"ts":{},"k":1}})", second));
  return events;
}

std::string counts_by(std::string_view time, std::string_view pattern, int seconds) {
  return fmt::format(R"(SELECT COUNT(*) AS n FROM "{}" GROUP BY TUMBLE({}, INTERVAL '{}' SECOND))",
                     pattern, time, seconds);
}

std::int64_t total_of(const Inbox& inbox) {
  std::int64_t total = 0;
  for (const std::string& row : final_rows(inbox).rows())
    total += boost::json::parse(row).at("n").as_int64();
  return total;
}

struct Answering : Stored {
  using Stored::Stored;

  /// With the default times, unless `more` has others. Gives the results as they reach `reader`.
  const Inbox& create(char reader, const std::string& name, const std::string& sql,
                      Texts more = {}) {
    const Inbox& results = subscribe(reader, name);
    more.insert(more.end(), {"name", name, "sql", sql, "into", name});
    const client::Answered answer = request(reader, "query create", more);
    REQUIRE_MESSAGE(answer.outcome == wire::Outcome::done, answer.text);
    return results;
  }

  Texts history(char name, const std::string& sql, const std::string& from = {}) {
    run_for(1s);
    const Inbox& results =
        follow(connect(name), {.query = sql, .from = from, .until = at(name).now().wall});
    run_for(30s);
    CHECK(results.gaps.empty());
    return results.payloads();
  }

  void retain(char name, const std::string& topic, const std::string& payload) {
    Client& client = connect(name);
    client.retain(topic, payload);
    REQUIRE(flushes(client));
    run_for(1s);
  }

  /// Once every query is protected: crashes or drains the broker of one, for two seconds.
  void strike() {
    boost::json::array queries;
    REQUIRE(soon([&] {
      queries = ask('a', "query list").as_array();
      return std::ranges::all_of(queries,
                                 [](const auto& query) { return query.at("protected") == true; });
    }));
    const char owner = queries[random().below(queries.size())].at("brokers").at(0).as_string()[0];
    if (random().chance(0.6)) {
      at(owner).crash();
      after(2s, [this, owner] { at(owner).start(); });
    } else {
      request(owner, "drain");
      run_for(2s);
      request(owner, "drain", {"undo", ""});
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Answering, "two topics that were filled one after the other count whole") {
  start_with_disks({"ab"});
  store('a', events_of(0, 3 * 3600, 10), "t/x");
  store('a', events_of(5, 3 * 3600, 10), "t/y");
  store('b', events_of(3, 3 * 3600, 10), "t/z");
  const std::string sql = counts_by("ts", "t/#", 600);
  SUBCASE("over history") {
    CHECK(history('b', sql) == Texts(18, R"({"n":180})"));
  }
  SUBCASE("while catching up") {
    const Inbox& results = create('b', "q", sql, {"from", "earliest"});
    run_for(30s);
    CHECK(results.payloads() == Texts(18, R"({"n":180})"));
  }
}

TEST_CASE_FIXTURE(Answering,
                  "history that outgrows the memory is spilled, and refused on a full disk") {
  defaults.queries.memory_limit = 1 * MiB;
  start_with_disks({"ab"});
  for (int round = 0; round < 4; ++round) store('a', events_of(round, 24'000, 4));
  const std::string sql = counts_by("ts", "t/#", 1000);
  CHECK(history('b', sql) == Texts(24, R"({"n":1000})"));
  at('b').spill_capacity = 100 * KiB;
  Client& client = connect('b');
  const Inbox& refused = client.subscribe({.query = sql, .until = at('b').now().wall});
  run_for(5s);
  CHECK(refused.messages.empty());
  CHECK(refused.confirmation.value().error.ends_with("the disk is full"));
}

TEST_CASE_FIXTURE(Answering,
                  "a row that is too late goes to the rejects, and subscribers get a gap") {
  start({"ab", "bc"});
  const Inbox& rejects = subscribe('c', "$rejects/q");
  const std::string sql = counts_by("ts", "u", 10);
  const Inbox& results = create('b', "q", sql);
  const Inbox& own = confirmed(connect('c'), {.query = sql, .corrections = 1h});
  store('a', {R"({"ts":1})", R"({"ts":7200})"}, "u");
  run_for(1s);
  store('a', {R"({"ts":2,"note":"old"})"}, "u");
  run_for(3s);
  CHECK(
      rejects.payloads() ==
      Texts{
          R"({"cause":"late","time":"1970-01-01T00:00:02.000Z","topic":"u","row":{"ts":2,"note":"old"}})"});
  for (const Inbox* inbox : {&results, &own}) {
    CHECK(inbox->payloads() == Texts{R"({"n":1})"});
    CHECK(has_gap(*inbox, GapCause::query_loss));
  }
  CHECK(ask('a', "query list").at(0).at("rows_out") == 1);
}

TEST_CASE_FIXTURE(Answering,
                  "a payload that a filter at another broker cannot read goes to the rejects") {
  start({"ab"});
  const Inbox& rejects = subscribe('b', "$rejects/#");
  const Inbox& results = create('b', "q", "SELECT v FROM u WHERE v > 1", {"on", "b"});
  create('b', "loop",
         R"(SELECT COUNT(*) AS n FROM "$rejects/#" GROUP BY TUMBLE(ts, INTERVAL '1' DAY))");
  store('a', {R"({"v":1})", "v=3", R"({"v":2,"w":nan})"}, "u");
  run_for(3s);
  CHECK(results.payloads() == Texts{R"({"v":2})"});
  CHECK(rejects.payloads() == Texts{R"({"cause":"unreadable","topic":"u","text":"v=3"})"});
}

TEST_CASE_FIXTURE(
    Answering, "every row counts by $time whatever a broker's clock does, and the skew is shown") {
  start({"ab"});
  const Inbox& results = create('a', "q", counts_by("$time", "u", 5), {"on", "a"});
  Duration step = -2min;
  bool stepping = false;
  SUBCASE("a site is slow") {}
  SUBCASE("a site is fast by a day") {
    step = 24h;
  }
  SUBCASE("a site steps back") {
    stepping = true;
  }
  if (!stepping) at('b').step_wall_clock(step);
  const std::array clients{&connect('a'), &connect('b')};
  for (int second = 0; second < 40; ++second) {
    if (stepping && second == 20) at('b').step_wall_clock(step);
    clients[0]->publish("u", "{}");
    if (second >= 10) clients[1]->publish("u", "{}");
    run_for(1s);
  }
  if (!stepping) {
    const Duration shown =
        ask('a', "query list").at(0).at("clock_skew_ms").at("b").as_int64() * 1ms;
    CHECK(std::chrono::abs(shown - step) < 200ms);
  }
  run_for(1min);
  CHECK(total_of(results) == 70);
  CHECK(results.gaps.empty());
}

TEST_CASE_FIXTURE(Answering,
                  "windows without a site that was given up are marked, and then corrected") {
  start_with_disks({"ab", "ac", "ad", "cd"});
  const Inbox& results = create('a', "q", counts_by("ts", "t/#", 10), {"on", "a"});
  const std::array clients{&connect('a'), &connect('b')};
  for (int second = 0; second < 80; ++second) {
    if (second == 15) cut(at('a'), at('b'));
    for (Client* client : clients) client->publish("t/x", events_of(second, second + 1).front());
    run_for(1s);
  }
  run_for(10s);
  const Texts before = final_rows(results).rows();
  CHECK(std::ranges::count(before, R"({"n":20})") == 1);
  CHECK(std::ranges::count(before, R"({"n":10,"incomplete":true})") == 6);
  heal(at('a'), at('b'));
  run_for(1min);
  CHECK(final_rows(results).rows() == Texts(8, R"({"n":20})"));
}

TEST_CASE_FIXTURE(Answering,
                  "rows that are joined to another query's maxima wait for its watermark") {
  start({"ab", "bc"});
  const std::string maxima =
      "SELECT window_start AS w, MAX(ts) AS most FROM u GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)";
  const auto join = [](const std::string& table) {
    return fmt::format(
        "SELECT u.ts, m.most FROM u LEFT JOIN {} m ON u.ts >= m.w AND u.ts < m.w + INTERVAL '10' "
        "SECOND",
        table);
  };
  // With no corrections, only the watermark can make it right.
  const Inbox& chained = create('c', "chained", join("maxima"), {"on", "c", "corrections", "0s"});
  create('a', "maxima", maxima, {"on", "a"});
  const Inbox& nested = create('b', "nested", join('(' + maxima + ')'));
  Client& client = connect('b');
  for (const std::string& event : events_of(0, 40)) {
    client.publish("u", event);
    run_for(1s);
  }
  run_for(1min);
  CHECK(nested.messages.size() == 40);
  CHECK(chained.payloads() == nested.payloads());
}

TEST_CASE_FIXTURE(
    Answering,
    "a join sees the reference of each row's moment, at every broker, live and over history") {
  start_with_disks({"ab", "bc"});
  std::string pattern = "t/ref/";
  SUBCASE("durable references") {}
  SUBCASE("durable references from a site that is 20 s slow") {
    at('c').step_wall_clock(-20s);
  }
  SUBCASE("the references' site is two minutes fast") {
    pattern = "ref/";
    at('c').step_wall_clock(2min);
  }
  const std::string sql = fmt::format(
      R"(SELECT e.ts, r.v FROM "t/e" e LEFT JOIN (SELECT * FROM "{}+" WHERE v > 0) FOR SYSTEM_TIME AS OF PROCTIME() AS r ON e.k = r.k)",
      pattern);
  run_for(15s);
  retain('c', pattern + '1', R"({"k":1,"v":7})");
  const std::string started =
      protocol::format_time(std::chrono::floor<protocol::Micros>(at('a').now().wall));
  run_for(1s);
  const std::array live{&create('a', "near", sql, {"on", "a"}),
                        &create('c', "far", sql, {"on", "c"})};
  int second = 0;
  for (const std::string reference : {R"({"k":1,"v":8})", "", R"({"k":1,"v":9})", ""}) {
    store('a', events_of(second, second + 1), "t/e");
    ++second;
    run_for(1s);
    retain('c', pattern + '1', reference);
  }
  const Texts expected{R"({"ts":0,"v":7})", R"({"ts":1,"v":8})", R"({"ts":2,"v":null})",
                       R"({"ts":3,"v":9})"};
  for (const Inbox* results : live) CHECK(results->payloads() == expected);
  if (pattern == "ref/") return;
  for (const char name : {'a', 'b'}) CHECK(history(name, sql, started) == expected);
  const Inbox& caught_up = create('b', "later", sql, {"from", started});
  run_for(5s);
  CHECK(caught_up.payloads() == expected);
}

TEST_CASE_FIXTURE(Answering, "history is joined to a reference that is only retained") {
  start_with_disks({"ab"});
  store('a', events_of(0, 1), "t/e");
  run_for(1s);
  retain('b', "ref/1", R"({"k":1,"v":7})");
  store('a', events_of(1, 2), "t/e");
  CHECK(
      history(
          'a',
          R"(SELECT r.v FROM "t/e" e LEFT JOIN "ref/+" FOR SYSTEM_TIME AS OF PROCTIME() AS r ON e.k = r.k)") ==
      Texts{R"({"v":null,"incomplete":true})", R"({"v":7})"});
}

TEST_CASE(
    "the last revisions of random queries are SQLite's rows, through delays, skew, crashes and "
    "moves") {
  std::size_t revisions = 0;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 12; ++seed) {
    protocol::Random random(seed);
    const Question question = Questions(random).any();
    const std::array events{shuffled(random_events(random), 100, random),
                            shuffled(random_events(random), 100, random)};
    CAPTURE(seed);
    CAPTURE(question.plait);
    Answering sim(seed);
    sim.build({"ac", "ad", "bd", "be", "cd", "de", "ce"}, {.delay = random.between(1ms, 40ms)});
    for (const char site : {'a', 'b'}) {
      sim.at(site).options.queries.capacity = 0;
      sim.at(site).step_wall_clock(random.between(-2min, 2min));
    }
    REQUIRE(sim.converge());
    sim.run_for(1s);
    const bool chained = !question.inner.empty();
    if (chained) sim.create('a', "c", question.inner);
    const Inbox& results = sim.create('a', "q", chained ? question.outer : question.plait);
    sim.run_for(1s);
    // Where ties go by arrival, a topic has one site.
    const bool mixes = question.plait.find("LAG") == std::string::npos &&
                       question.plait.find("AS OF") == std::string::npos;
    const std::array clients{&sim.connect('a'), &sim.connect('b')};
    Duration longest{};
    for (const std::size_t side : {0, 1}) {
      Duration at{};
      for (const std::string& event : events.at(side)) {
        at += random.chance(0.01) ? 7s : random.between(1ms, 100ms);
        sim.after(at, [client = clients.at(mixes ? random.below(2) : side), side, event] {
          client->publish(side == 0 ? "a" : "b", event);
        });
      }
      longest = std::max(longest, at);
    }
    for (const Instant end = sim.now() + longest; sim.now() < end;
         sim.run_for(random.between(3s, 6s)))
      sim.strike();
    const Texts expected = comparable(answer_by_sqlite(question.sqlite, events));
    sim.run_for(50s);
    const FinalRows final = final_rows(results);
    CHECK_FALSE(has_gap(results, GapCause::query_loss));
    REQUIRE(comparable(final.rows()) == expected);
    revisions += final.revisions;
  }
  CHECK(revisions > 100);
}

}  // namespace plait::testing

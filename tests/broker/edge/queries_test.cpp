// Queries at edges, and across their links.
#include "lab/sim/query_console.hpp"
#include "rig.hpp"

namespace plait::testing {
namespace {

/// Reading n has the time n, in seconds.
Texts series(int first, int end) {
  Texts payloads;
  for (int n = first; n < end; ++n)
    payloads.push_back(fmt::format(R"({{"ts":{0},"n":{0},"pad":"{1}"}})", n, n * 2654435761U));
  return payloads;
}

std::string counting(std::string_view topic, int seconds, std::string_view where = "TRUE") {
  return fmt::format(
      R"(SELECT COUNT(*) AS n FROM "{}" WHERE {} GROUP BY TUMBLE(ts, INTERVAL '{}' SECOND))", topic,
      where, seconds);
}

/// Each site owns "sites/NAME".
struct Owning : Edged {
  Owning() {
    using enum config::Action;
    for (const char name : {'a', 'b', 'c'}) {
      at(name).options.access = {.rules = {{{"anonymous"}, true, {publish, subscribe, admin}, "#"},
                                           {{"anonymous"}, true, {subscribe}, "$rejects/#"},
                                           {{"*"}, true, {publish, subscribe}, "sites/{user}/#"}},
                                 .anonymous = true};
    }
  }
  boost::json::value create(const std::string& sql, const std::string& into = "sites/x/n",
                            const std::string& on = {}) {
    return ask('c', "query create",
               {"name", "q", "sql", sql, "into", into, "lateness", "0s", "idle", "1h", "on", on});
  }
  boost::json::value listed(std::string_view pointer) {
    return ask('c', "query list").at(0).at_pointer(pointer);
  }
  /// Leaves q at x with three readings in its first window of ten.
  const Inbox& begin_counting() {
    start_two();
    REQUIRE(create(counting("sites/x/raw", 10)).at("state") == "running");
    const Inbox& results = subscribe('c', "sites/x/n");
    send('x', "sites/x/raw", series(0, 3));
    run_for(1s);
    return results;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Edged, "a query of an edge runs there, and only its results go up") {
  start_two();
  QueryConsole(*this, at('x')).create("q", counting("raw", 2000));
  const Inbox& results = subscribe('c', "out/q");
  send('x', "raw", series(0, 1));
  run_for(3s);
  const std::uint64_t before = bytes_of('x');
  send('x', "raw", series(1, 4001));
  check_gets(results, {R"({"n":2000})", R"({"n":2000})"});
  CHECK(bytes_of('x') - before < 5000);
  CHECK(ask('a', "query list").as_array().empty());
}

TEST_CASE_FIXTURE(Edged, "queries read across an edge's link, in both directions") {
  start_two();
  QueryConsole(*this, at('c')).create("core", counting("raw", 10));
  QueryConsole(*this, at('y')).create("edge", counting("raw", 10));
  const Inbox& of_core = subscribe('x', "out/core");
  const Inbox& of_edge = subscribe('x', "out/edge");
  run_for(2s);
  send('x', "raw", series(0, 21));
  check_gets(of_core, {R"({"n":10})", R"({"n":10})"});
  check_gets(of_edge, {R"({"n":10})", R"({"n":10})"});
  CHECK(status('x', "/queries") == 0);
}

TEST_CASE_FIXTURE(Edged, "a core query's filter runs at the edge, and its windows still close") {
  start_two();
  send('x', "raw", series(0, 1));
  QueryConsole(*this, at('c')).create("q", counting("raw", 4000, "ts = 7"));
  const Inbox& results = subscribe('c', "out/q");
  const std::uint64_t before = bytes_of('x');
  send('x', "raw", series(1, 4001));
  check_gets(results, {R"({"n":1})"});
  CHECK(bytes_of('x') - before < 10'000);
}

TEST_CASE_FIXTURE(Edged, "a core query takes the watermark of an edge's query, not its silence") {
  start_two();
  REQUIRE(ask('x', "query create",
              {"name", "site", "into", "sums", "lateness", "0s", "idle", "1h", "sql",
               R"(SELECT window_start AS ts, COUNT(*) AS n FROM "raw"
                  GROUP BY TUMBLE(ts, INTERVAL '10' SECOND))"})
              .is_object());
  REQUIRE(ask('c', "query create",
              {"name", "all", "into", "out", "lateness", "0s", "sql",
               R"(SELECT SUM(n) AS n FROM "sums" GROUP BY TUMBLE(ts, INTERVAL '20' SECOND))"})
              .is_object());
  const Inbox& results = subscribe('c', "out");
  send('x', "raw", series(0, 11));
  run_for(1min);
  CHECK(results.messages.empty());
  send('x', "raw", series(11, 31));
  REQUIRE(receives(results, 1, 2s));
  check_gets(results, {R"({"n":20})"});
}

TEST_CASE_FIXTURE(Owning, "a query of the core is placed at the edge that owns its topics") {
  start_two();
  CHECK(create(counting("sites/x/raw", 2000)).at_pointer("/brokers/0") == "x");
  const Inbox& results = subscribe('c', "sites/x/n");
  const Inbox& rejects = subscribe('c', "$rejects/q");
  send('x', "sites/x/raw", {R"({"ts":"never"})"});
  run_for(3s);
  const std::uint64_t before = bytes_of('x');
  send('x', "sites/x/raw", series(0, 4001));
  check_gets(results, {R"({"n":2000})", R"({"n":2000})"});
  CHECK(bytes_of('x') - before < 5000);
  CHECK(rejects.messages.size() == 1);
  CHECK(listed("/rows_out") == 2);
  CHECK(listed("/parts/0/reason") == "that edge owns its topics");
  CHECK(ask('y', "query list").as_array().empty());
  CHECK(ask('x', "query drop", {"name", "core:q"}).as_string().c_str() ==
        doctest::Contains("drop it there"));

  REQUIRE(ask('b', "query drop", {"name", "q"}).is_object());
  run_for(1s);
  CHECK(ask('x', "query list").as_array().empty());
}

TEST_CASE_FIXTURE(Owning, "any other query stays in the core") {
  add_edge('x', "ab");
  std::string source = "sites/x/raw";
  std::string into = "sites/x/n";
  std::string on;
  SUBCASE("its results are not the site's") {
    into = "office/n";
  }
  SUBCASE("it reads other sites too") {
    source = "sites/+/raw";
  }
  SUBCASE("it is pinned") {
    on = "c";
  }
  SUBCASE("the edge has no store") {
    at('x').disk.reset();
  }
  SUBCASE("the edge takes no queries") {
    at('x').options.queries.capacity = 0;
  }
  settle();
  CHECK(create(counting(source, 10), into, on).at_pointer("/brokers/0") == "c");
  CHECK(ask('x', "query list").as_array().empty());
}

TEST_CASE_FIXTURE(Owning, "a query is put at an edge only with that edge's rights") {
  start_two();
  const auto refusal = [&](const std::string& source, const std::string& into) {
    return std::string(create(counting(source, 10), into, "x").as_string());
  };
  CHECK(refusal("sites/y/raw", "sites/x/n").c_str() == doctest::Contains(R"("x" may not)"));
  CHECK(refusal("sites/x/raw", "sites/y/n").c_str() == doctest::Contains(R"("x" may not)"));
  CHECK(create(counting("sites/x/raw", 10), "sites/x/n", "x").at("state") == "running");

  for (const char hub : {'a', 'b'}) {
    at(hub).options.access.rules.push_back(
        {{"anonymous"}, false, {config::Action::subscribe}, "sites/x/raw"});
    at(hub).reload();
  }
  run_for(1s);
  CHECK(listed("/state") == "failed");
  CHECK(ask('x', "query list").as_array().empty());
}

TEST_CASE_FIXTURE(Owning, "a query at an edge loses nothing while that is away or restarts") {
  const Inbox& results = begin_counting();
  SUBCASE("it is cut off") {
    cut_off('x');
    run_for(1min);
    CHECK(listed("/state") == "unreachable");
    send('x', "sites/x/raw", series(3, 6));
    bring_back('x');
  }
  SUBCASE("its hub dies") {
    at(hub_of('x')).shut_down();
    send('x', "sites/x/raw", series(3, 6));
  }
  SUBCASE("it is stopped while the core publishes its input") {
    shut_down('x');
    send('c', "sites/x/raw", series(3, 6));
    at('x').start();
  }
  run_for(30s);
  send('x', "sites/x/raw", series(6, 11));
  send('c', "sites/x/raw", series(11, 12));
  check_gets(results, {R"({"n":10})"});
  CHECK(listed("/state") == "running");
}

TEST_CASE_FIXTURE(Owning, "the core's subscribers get a gap when a query's edge crashes") {
  const Inbox& results = begin_counting();
  restart('x');
  CHECK(soon([&] { return has_gap(results, GapCause::query_loss); }, 1min));
  CHECK(soon([&] { return listed("/state") == "running"; }));
}

TEST_CASE_FIXTURE(Owning, "a query that starts again without its state gives a gap") {
  const Inbox& results = begin_counting();
  CHECK(results.gaps.empty());
  std::string broker = "x";
  SUBCASE("a rule has stopped it for a while") {
    for (const char hub : {'a', 'b'}) {
      at(hub).options.access.rules.push_back(
          {{"x"}, false, {config::Action::subscribe}, "sites/x/raw"});
      at(hub).reload();
    }
    run_for(2s);
    for (const char hub : {'a', 'b'}) {
      at(hub).options.access.rules.pop_back();
      at(hub).reload();
    }
  }
  SUBCASE("the edge has a new disk") {
    shut_down('x');
    replace_disk('x');
    at('x').start();
  }
  SUBCASE("the edge is retired") {
    REQUIRE(soon([&] { return ask('c', "retire", {"name", "x"}).at("retired") == true; }));
    broker = "c";
  }
  CHECK(soon([&] { return has_gap(results, GapCause::query_loss); }, 1min));
  CHECK(soon([&] { return listed("/state") == "running"; }));
  CHECK(listed("/brokers/0") == broker.c_str());
}

TEST_CASE_FIXTURE(Owning, "the rejects of a site's own query stay there, whatever its name") {
  begin_counting();
  const Inbox& rejects = subscribe('c', "$rejects/q");
  QueryConsole(*this, at('x')).create("q", counting("private", 10));
  send('x', "private", {R"({"salary":1})"});
  send('x', "sites/x/raw", {R"({"public":1})"});
  run_for(2s);
  REQUIRE(rejects.messages.size() == 1);
  CHECK(rejects.payloads()[0].c_str() == doctest::Contains("public"));
}

}  // namespace plait::testing

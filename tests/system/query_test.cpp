// Queries through the command line and the SDK, on real brokers and over files.
#include <atomic>
#include <fstream>
#include <sstream>

#include <fmt/ranges.h>

#include "commands.hpp"
#include "lab/feed.hpp"
#include "overlay_queries.hpp"

namespace plait::testing::commands {
namespace {

const std::string by_minute =
    "SELECT k, SUM(v) AS s FROM \"t/#\" GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), k";

lab::Outcome run_over(const std::string& name, std::string_view content, Words more = {}) {
  const lab::TempDir folder;
  std::ofstream(folder.path() / name) << content;
  more.insert(more.begin(), {"query", "run", by_minute, "--file", folder.path() / name});
  return lab::run(plait_command(std::move(more)));
}

}  // namespace

TEST_CASE("windowed queries across three brokers give SQLite's rows") {
  Overlay overlay(chain(), "[queries]\nworkers = 2");
  for (const auto& [statement, ours, theirs] :
       testing::compare_across(overlay, lab::generate_flights(4000, 1), "dest", 30'000)) {
    CAPTURE(statement);
    CHECK(theirs.size() > 3);
    CHECK(ours == theirs);
  }
}

TEST_CASE("the query commands create, list, explain, run and drop") {
  const LoneBroker broker;
  output_of(command_at(broker, {"query", "create", "sums", by_minute, "--into", "out", "--lateness",
                                "0s", "--corrections", "0s"}));
  SubCommand published(broker, {"sub", "out", "--count", "1"});
  SubCommand rejects(broker, {"sub", "$rejects/sums", "--count", "1"});
  SubCommand live(broker, {"query", "run", by_minute, "--count", "2", "--corrections", "0s"});
  output_of(command_at(broker, {"pub", "t/x"}, R"({"ts":1,"k":"a","v":2}
{"ts":2,"k":"a","v":3}
{"ts":70,"k":"a","v":1}
{"ts":3,"k":"a","v":9}
{"ts":200}
)"));
  CHECK(published.final_output() == "{\"k\":\"a\",\"s\":5}\n");
  CHECK(live.final_output() == "{\"k\":\"a\",\"s\":5}\n{\"k\":\"a\",\"s\":1}\n");
  CHECK(live.errors().c_str() == doctest::Contains("rows left out: 1 late"));
  CHECK(rejects.final_output().ends_with(R"("row":{"ts":3,"k":"a","v":9}})"
                                         "\n"));

  const boost::json::value listed =
      boost::json::parse(output_of(command_at(broker, {"query", "list", "--json"})));
  CHECK(listed.at(0).at("name") == "sums");
  CHECK(listed.at(0).at("brokers").at(0) == "solo");
  CHECK(output_of(command_at(broker, {"query", "list"})).c_str() ==
        doctest::Contains("sums  running  solo"));
  // The epoch grows once the assignment lists the query's sources.
  const std::string explained = output_of(command_at(broker, {"query", "explain", "sums"}));
  CHECK(explained.substr(0, explained.rfind(" (epoch ")) ==
        output_of(plait_command({"query", "explain", by_minute})) +
            "\nIt runs on solo, because it was created there.\n  backup: none\n  voters: solo");
  output_of(command_at(broker, {"query", "drop", "sums"}));
  CHECK(output_of(command_at(broker, {"query", "list", "--json"})) == "[]\n");
  check_fails(command_at(broker, {"query", "drop", "sums"}), 2, "no query called \"sums\"");
  check_fails(command_at(broker, {"query", "lst"}), 2, "did you mean \"list\"");
}

TEST_CASE("a late row is a revision, at a broker and in a pipe that is followed") {
  const LoneBroker broker;
  SubCommand live(broker, {"query", "run", by_minute, "--count", "2"});
  lab::Command follow = plait_command({"query", "run", by_minute, "--file", "-", "--follow"});
  follow.input.reset();
  lab::Process piped(follow);
  for (const auto& [rows, result] : {std::pair(R"({"ts":1,"v":2})"
                                               "\n"
                                               R"({"ts":70})"
                                               "\n",
                                               R"({"k":null,"s":2})"),
                                     {R"({"ts":3,"v":9})"
                                      "\n",
                                      R"({"k":null,"s":11,"revision":1})"}}) {
    output_of(command_at(broker, {"pub", "t/x"}, rows));
    piped.write_input(rows);
    CHECK(live.prints(result));
    CHECK(piped.prints(result));
  }
}

TEST_CASE("a file of flights gives the same answer in any order, also when it has to be spilled") {
  const auto answer = [](const JsonLines& rows, const std::string& folder) {
    lab::Command command = plait_command(
        {"query", "run",
         "SELECT window_start, COUNT(*) AS n FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)",
         "--file", "-", "--memory", "1MiB"});
    command.environment.push_back("TMPDIR=" + folder);
    command.input = fmt::format("{}\n", fmt::join(rows, "\n"));
    return lab::run(command);
  };
  const lab::TempDir folder;
  JsonLines flights = lab::generate_flights(32'178, 1);
  const std::string ordered = answer(flights, folder.path()).output;
  std::ranges::stable_sort(
      flights, {}, [](const std::string& row) { return row.substr(row.find("callsign"), 20); });
  const lab::Outcome sorted = answer(flights, folder.path());
  CHECK(sorted.output == ordered);
  CHECK(sorted.errors.empty());
  std::int64_t total = 0;
  std::istringstream lines(sorted.output);
  for (std::string line; std::getline(lines, line);)
    total += boost::json::parse(line).at("n").as_int64();
  CHECK(total == 32'178);
  CHECK(std::filesystem::is_empty(folder.path()));

  const lab::Outcome refused = answer(flights, folder.path() / "absent");
  CHECK(refused.status == 1);
  CHECK(refused.output.empty());
  CHECK(refused.errors.c_str() == doctest::Contains("set TMPDIR"));
}

TEST_CASE("a bad statement is shown with a caret, and needs no broker") {
  const lab::Outcome outcome =
      lab::run(plait_command({"query", "run", "SELECT a,\n\t'é' || UPER(b)\nFROM t"}));
  CHECK(outcome.status == 2);
  CHECK(outcome.errors.c_str() == doctest::Contains("line 2, column 9"));
  CHECK(outcome.errors.ends_with("\n   'é' || UPER(b)\n          ^\n"));
}

TEST_CASE("a query over a file takes JSON Lines and tables, and says what it left out") {
  const std::string sum = "{\"k\":\"a\",\"s\":4}\n";
  const lab::Outcome lines = run_over("in.jsonl",
                                      "\xEF\xBB\xBF{\"ts\":1,\"k\":\"a\",\"v\":1.5}\r\n\r\n{"
                                      "broken\r\n{\"ts\":2,\"k\":\"a\",\"v\":2.5}");
  CHECK(lines.status == 0);
  CHECK(lines.output == sum);
  CHECK(lines.errors.starts_with("rows left out: 1 unreadable"));
  CHECK(run_over("in.CSV",
                 "Sums\n\nTS;K;v\n2025-01-01 00:00:01;a;1,5\n;;\n2025-01-01 00:00:02;a;2,5\n")
            .output == sum);

  const lab::Outcome timeless = run_over("in.csv", "when,k,v\n1,a,1\n");
  CHECK(timeless.status == 2);
  CHECK(timeless.errors.starts_with("the table has no column \"ts\""));
  CHECK(timeless.errors.c_str() == doctest::Contains("time in ts; the first is {\"when\":1"));
}

TEST_CASE("a table's time that may be a spreadsheet's count of days has to be spelled out") {
  const lab::TempDir folder;
  std::ofstream(folder.path() / "in.csv") << "ts,v\n45821.375,1\n";
  const auto by = [&](std::string_view time) {
    return plait_command(
        {"query", "run", "--file", folder.path() / "in.csv",
         fmt::format("SELECT window_start AS w FROM t GROUP BY TUMBLE({}, INTERVAL '1' HOUR)",
                     time)});
  };
  check_fails(by("ts"), 2, "count of days");
  CHECK(output_of(by("ROUND((ts - 25569) * 86400)")) == "{\"w\":\"2025-06-13T09:00:00.000Z\"}\n");
  CHECK(output_of(by("TO_TIMESTAMP(ts)")) == "{\"w\":\"1970-01-01T12:00:00.000Z\"}\n");
}

TEST_CASE("$payload is not taken for a column that a table lacks") {
  lab::Command command = plait_command(
      {"query", "run", "SELECT $payload.v AS v FROM t", "--file", "-", "--format", "csv"});
  command.input = "ts,v\n1,5\n";
  const lab::Outcome outcome = lab::run(command);
  CHECK(outcome.output == "{\"v\":5}\n");
  CHECK(outcome.errors.empty());
}

TEST_CASE("the SDK runs a query with a callback, and reports a bad one") {
  const LoneBroker broker;
  Client client(broker.address());
  std::atomic<bool> doubled = false;
  const Subscription results =
      client.run_query("SELECT v * 2 AS v FROM t", {},
                       [&](const Message& row) { doubled = row.payload() == R"({"v":42})"; });
  REQUIRE(results.wait_confirmed(lab::default_timeout));
  client.publish("t", "", {{"v", 21}});
  CHECK(lab::eventually([&] { return doubled.load(); }));
  CHECK(client.explain_statement("SELECT v FROM t").c_str() == doctest::Contains("select v"));
  CHECK_THROWS_AS(client.create_query("q", "SELECT", "out"), BadInput);
  CHECK_THROWS_WITH_AS(
      std::ignore = client.run_query("SELECT v").wait_confirmed(lab::default_timeout),
      doctest::Contains("expected \"FROM\""), Refused);
}

}  // namespace plait::testing::commands

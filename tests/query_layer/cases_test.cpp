// The text files in cases/, and the examples of the manual.
//
// A file is a run of sections, each under a line that starts with "--". `input` has the messages
// for the queries after it. `query` has a statement, which reads them as a file. If it names a
// lateness and a correction time, it follows them as they come. It is followed by `rows`, which may
// name the rows left out, or by `error` and a part of its message. `state` has a query's saved
// state in hexadecimal.
#include <filesystem>
#include <sstream>

#include <boost/algorithm/hex.hpp>

#include "config/read_file.hpp"
#include "protocol/base/units.hpp"
#include "query_layer/runtime/replay.hpp"
#include "rig.hpp"

namespace plait::query_layer {
namespace {

struct Section {
  std::string kind;
  std::string argument;
  JsonLines lines{};

  [[nodiscard]] std::string text() const {
    std::string joined;
    for (const std::string& line : lines) joined += (joined.empty() ? "" : "\n") + line;
    return joined;
  }
};

std::vector<Section> sections_of(const std::filesystem::path& file, std::string_view marker) {
  std::istringstream text(config::read_file(file, 1 * MiB));
  std::vector<Section> sections(1);
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(marker)) {
      line.erase(0, marker.size());
      const std::size_t space = std::min(line.find(' '), line.size());
      sections.push_back({line.substr(0, space), line.substr(std::min(space + 1, line.size()))});
    } else if (!line.empty() && !line.starts_with('#')) {
      sections.back().lines.push_back(line);
    }
  }
  return sections;
}

void check_rows(const Section& input, const Section& query, const Section& expected) {
  CAPTURE(query.text());
  Terms terms{.bounded = query.argument.empty()};
  if (!terms.bounded) {
    const std::size_t space = query.argument.find(' ');
    terms.time.lateness = protocol::parse_duration(query.argument.substr(0, space));
    terms.time.corrections = protocol::parse_duration(query.argument.substr(space + 1));
  }
  for (const bool one_by_one : {false, true}) {
    // A correction that comes together with its window is part of the first result.
    if (!one_by_one && !terms.bounded && terms.time.corrections > 0s) continue;
    JsonLines rows;
    Replay replay(plan_query(query.text()), terms, 64 * MiB, open_memory_file, test_wall,
                  [&](std::string_view json) { rows.emplace_back(json); });
    for (const std::string& line : input.lines) {
      replay.add({.topic = "t/x", .payload = line});
      if (one_by_one) replay.flush();
    }
    replay.finish();
    CHECK(rows == expected.lines);
    std::string left_out;
    const Tally tally = replay.tally();
    for (const auto& [name, count] : {std::pair("late", tally.late),
                                      {"unreadable", tally.unreadable},
                                      {"future", tally.future}}) {
      if (count > 0) left_out += fmt::format("{}{} {}", left_out.empty() ? "" : ", ", count, name);
    }
    CHECK(left_out == expected.argument);
  }
}

}  // namespace

TEST_CASE("the statements of the case files give their rows, or their errors") {
  std::size_t checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(PLAIT_CASES)) {
    CAPTURE(file.path());
    const std::vector<Section> sections = sections_of(file.path(), "-- ");
    const Section* input = sections.data();
    for (std::size_t at = 1; at < sections.size(); ++at) {
      if (sections[at].kind == "input") input = &sections[at];
      if (sections[at].kind != "query") continue;
      const Section& expected = sections.at(at + 1);
      if (expected.kind == "rows") {
        check_rows(*input, sections[at], expected);
      } else {
        CAPTURE(sections[at].text());
        CHECK_THROWS_WITH_AS(plan_query(sections[at].text()),
                             doctest::Contains(expected.argument.c_str()),
                             protocol::ExpressionError);
      }
      ++checked;
    }
  }
  CHECK(checked > 50);
}

TEST_CASE("the state of every kind of step goes on, in each format that was ever stored") {
  std::size_t checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(PLAIT_STATES)) {
    const std::vector<Section> sections = sections_of(file.path(), "-- ");
    for (std::size_t at = 1; at < sections.size(); at += 3, ++checked) {
      CAPTURE(file.path());
      CAPTURE(sections[at].text());
      Blocks state;
      for (const std::string& line : sections.at(at + 1).lines)
        append_blocks(state, boost::algorithm::unhex(line));
      Rig rig;
      rig.wall += 1s;
      rig.offset = 100;
      const QueryId id = rig.add(sections[at].text(), {1s});
      rig.dataflow.restore(id, state);
      rig.send("b", {R"({"ts":12,"k":1,"v":40})"});
      rig.send("a", {R"({"ts":12,"k":1,"v":6})", R"({"ts":13,"k":2,"v":7})"});
      rig.push(End());
      rig.work();
      CHECK(rig.dataflow.failure(id).empty());
      CHECK(rig.take(id) == sections.at(at + 2).lines);
    }
  }
  CHECK(checked >= 16);
}

TEST_CASE("each example of the SQL reference gives the rows shown under it") {
  const std::vector<Section> blocks = sections_of(PLAIT_DOCS "/sql.md", "```");
  const Section* input = blocks.data();
  std::size_t checked = 0;
  for (std::size_t at = 1; at < blocks.size(); ++at) {
    if (blocks[at].kind == "jsonl") input = &blocks[at];
    if (blocks[at].kind != "sql") continue;
    REQUIRE(blocks.at(at + 2).kind == "json");
    check_rows(*input, blocks[at], blocks[at + 2]);
    ++checked;
  }
  CHECK(checked >= 8);
}

}  // namespace plait::query_layer

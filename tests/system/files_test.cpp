// Files as people save them, through `pub` and `query run`.
#include "commands.hpp"
#include "lab/temp_dir.hpp"

namespace plait::testing::commands {

TEST_CASE("an array of records gives a message for each, and a row for each") {
  const LoneBroker broker;
  lab::TempDir folder;
  const std::string array = "[\r\n  {\r\n    \"v\": 1.50\r\n  },\r\n  {\"v\": 2}\r\n]\r\n";
  const std::string file = folder.write("a.Json", array);
  SubCommand sub(broker, {"sub", "t", "--count", "2"});
  output_of(command_at(broker, {"pub", "t", "--file", file}));
  CHECK(sub.final_output() == "{\"v\":1.50}\n{\"v\":2}\n");

  const std::string sql = "SELECT v * 2 AS w FROM t";
  const std::string rows = "{\"w\":3}\n{\"w\":4}\n";
  CHECK(output_of(command_at(broker, {"query", "run", sql, "--file", file})) == rows);
  for (const std::string& input : {array, std::string(R"([{"v":1.5},{"v":2}])")})
    CHECK(output_of(command_at(broker, {"query", "run", sql, "--file", "-"}, input)) == rows);
}

TEST_CASE("a sum counts cells with grouped digits and another minus sign") {
  lab::TempDir folder;
  const std::string file = folder.write("a.csv", "ts,v\n1,\"1,234.25\"\n2,\u22123.75\n3,1\n");
  CHECK(output_of(plait_command(
            {"query", "run", "SELECT SUM(v) AS s FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)",
             "--file", file})) == "{\"s\":1231.5}\n");
}

TEST_CASE("the rows of a file are retained only on a topic each") {
  const LoneBroker broker;
  lab::TempDir folder;
  const auto retain = [&](const std::string& topic, const char* name, std::string_view content) {
    return command_at(broker, {"pub", topic, "--retain", "--file", folder.write(name, content)});
  };
  const auto kept = [&](const std::string& pattern) {
    return output_of(command_at(broker, {"sub", pattern, "--idle", "200ms"}));
  };
  const std::string table = "ID,v\n007,1\n008,2\n";
  check_fails(retain("ref", "a.csv", table), 2, "as in \"ref/{id}\"");
  check_fails(retain("ref/{key}", "a.csv", table), 2,
              "line 2: in record 1, there is no value of \"key\"");
  CHECK(kept("#") == "");

  output_of(retain("ref/{id}", "a.csv", table));
  output_of(retain("ref/{id}", "a.json", R"([{"id":1.10},{"id":"x"}])"));
  output_of(retain("one/{{}}", "b.csv", "v\n1\n"));
  CHECK(kept("ref/007") == "{\"ID\":\"007\",\"v\":1}\n");
  CHECK(kept("ref/1.10") == "{\"id\":1.10}\n");
  CHECK(std::ranges::count(kept("ref/+"), '\n') == 4);
  CHECK(kept("one/{}") == "{\"v\":1}\n");
  check_fails(retain("ref/{id}", "a.json", "[\n{\"id\":1},\n{\"id\":\"a/b\"}\n]"), 2,
              "line 3: in record 2, \"id\" is \"a/b\", whose '/' cannot be put into the topic; "
              "messages published before it: 1");
}

}  // namespace plait::testing::commands

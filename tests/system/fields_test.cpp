// What the commands say of fields that no message has, and of payloads that cannot be read.
#include <csignal>
#include <fstream>

#include "commands.hpp"

namespace plait::testing::commands {
namespace {

constexpr const char* no_prcie = "no message has had the field prcie; the nearest name is price\n";

}  // namespace

TEST_CASE("sub, query run and query list name a misspelt field and an unreadable payload") {
  Overlay overlay(two_sites());
  const lab::BrokerProcess& near = overlay.broker("b");
  const std::string sql = "SELECT qty FROM t WHERE prcie > 1";
  output_of(command_at(near, {"query", "create", "q", sql, "--into", "out"}));
  SubCommand sub(near, {"sub", "t", "--where", "prcie > 1"});
  SubCommand run(near, {"query", "run", sql});
  output_of(command_at(overlay.broker("a"), {"pub", "t"},
                       "{\"price\":2,\"qty\":1}\nprice\x1b=3\n{\"price\":4}\n"));

  const std::string unreadable =
      "the filter could not read its fields in 1 payload, on \"t\": price\\x1b=3\n";
  for (SubCommand* command : {&sub, &run}) {
    CHECK(command->logs(no_prcie));
    CHECK(command->logs(unreadable));
    command->signal(SIGINT);
    CHECK(command->final_output() == "");
    const std::string errors = command->errors();
    CHECK(errors.find(no_prcie) == errors.rfind(no_prcie));
    CHECK(errors.find(unreadable) == errors.rfind(unreadable));
  }
  CHECK(lab::eventually([&] {
    const std::string list = output_of(command_at(near, {"query", "list"}));
    return list.find(std::string("q: ") + no_prcie + "q: " + unreadable) != std::string::npos;
  }));
}

TEST_CASE("a query over a file names a field that no row has") {
  const lab::TempDir folder;
  const auto errors_of = [&](const std::string& last_row) {
    {
      std::ofstream file(folder.path() / "in.jsonl");
      for (int row = 0; row < 1000; ++row) file << "{\"ts\":1,\"price\":2}\n";
      file << last_row;
    }
    const lab::Outcome outcome = lab::run(plait_command(
        {"query", "run", "SELECT SUM(prcie) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)",
         "--file", folder.path() / "in.jsonl"}));
    CHECK(outcome.status == 0);
    return outcome.errors;
  };
  CHECK(errors_of("") == no_prcie);
  CHECK(errors_of(R"({"ts":2,"prcie":null})") == "");
}

}  // namespace plait::testing::commands

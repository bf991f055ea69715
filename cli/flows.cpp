#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/reports.hpp"

namespace plait::cli {
namespace {

Exit run_flows(const Arguments& arguments) {
  const std::string answer = Client(client_options(arguments, "flows")).request("flows");
  write_output(arguments.has("json") ? answer + '\n' : flows_report(answer));
  return Exit::done;
}

}  // namespace

Command flows_command() {
  return {.name = "flows",
          .summary = "Show a broker's hottest flows, and what it has moved where",
          .details = "It lists the ten hottest; --json has a hundred.",
          .syntax = with_connection_options({{}, {{"json", "", "Print one JSON object"}}}),
          .examples = {"plait flows --broker 127.0.0.1:7400"},
          .run = run_flows};
}

}  // namespace plait::cli

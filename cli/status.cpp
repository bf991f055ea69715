#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/reports.hpp"

namespace plait::cli {
namespace {

Exit run_status(const Arguments& arguments) {
  const std::string answer = Client(client_options(arguments, "status")).request("status");
  write_output(arguments.has("json") ? answer + '\n' : status_report(answer));
  return Exit::done;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show the overlay's brokers and links, as one broker sees them",
          .syntax = with_connection_options({{}, {{"json", "", "Print one JSON object"}}}),
          .examples = {"plait status --broker 127.0.0.1:7400"},
          .run = run_status};
}

}  // namespace plait::cli

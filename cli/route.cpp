#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/reports.hpp"
#include "protocol/topic.hpp"

namespace plait::cli {
namespace {

Exit run_route(const Arguments& arguments) {
  const std::string& topic = arguments.text("TOPIC");
  protocol::check_topic(topic);
  Client client(client_options(arguments, "route"));
  const std::string answer =
      client.request("route", {{"topic", topic}, {"to", arguments.text("to")}});
  write_output(arguments.has("json") ? answer + '\n' : route_report(answer));
  return Exit::done;
}

}  // namespace

Command route_command() {
  return {.name = "route",
          .summary = "Show the paths that a topic takes to another broker, and why",
          .syntax = with_connection_options({{{"TOPIC"}},
                                             {{.name = "to",
                                               .value = "BROKER",
                                               .help = "The name of the destination",
                                               .required = true},
                                              {"json", "", "Print one JSON object"}}}),
          .examples = {"plait route flights/uk --to tokyo"},
          .run = run_route};
}

}  // namespace plait::cli

#include <thread>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/units.hpp"

namespace plait::cli {
namespace {

constexpr Duration retire_poll = 100ms;

Exit run_retire(const Arguments& arguments) {
  const std::string& name = arguments.text("NAME");
  protocol::check_broker_name(name);
  const Duration timeout = arguments.parsed("timeout", protocol::parse_duration);
  RequestArguments request{{"name", name}};
  if (arguments.has("force")) request.emplace_back("force", "");
  Client client(client_options(arguments, "retire"));
  const auto ask = [&] { return boost::json::parse(client.request("retire", request)); };
  const Instant end = std::chrono::steady_clock::now() + timeout;
  Json answer = ask();
  const char* const task = member(answer, "edge") == true ? "uploading what it has"
                                                          : "handing over its queries and logs";
  if (member(answer, "retired") != true) tell(fmt::format("broker {} is {}", name, task));
  for (; member(answer, "retired") != true; answer = ask()) {
    if (std::chrono::steady_clock::now() >= end) {
      throw std::runtime_error(
          fmt::format("broker {} is still {}, and goes on with it; {} of the "
                      "logs have no other holder yet",
                      name, task, elements(answer, "sole_logs").size()));
    }
    std::this_thread::sleep_for(retire_poll);
  }
  for (const Json& log : elements(answer, "sole_logs"))
    tell(fmt::format("lost: the log of {} from {}", shown(log, "pattern"), shown(log, "origin")));
  if (!elements(answer, "queries").empty())
    tell("these queries start again in the core: " + shown_list(answer, "queries", ", "));
  tell(fmt::format("broker {} is retired{}", name,
                   member(answer, "running") == true ? ", and can be stopped" : ""));
  return Exit::done;
}

}  // namespace

Command retire_command() {
  return {.name = "retire",
          .summary = "Remove a broker for good",
          .details =
              "A broker that runs is drained, and its logs go to other stores first. For one that\n"
              "cannot be reached, it says what would be lost and needs --force.",
          .syntax = with_connection_options(
              {{{"NAME"}},
               {{"force", "", "Retire it although what only it holds is lost"},
                {"timeout", "DURATION", "How long to wait for its logs to be copied", "1h"}}}),
          .examples = {"plait retire tokyo", "plait retire tokyo --force"},
          .run = run_retire};
}

}  // namespace plait::cli

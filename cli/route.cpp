#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "cli/reports.hpp"
#include "protocol/topic.hpp"

namespace plait::cli {
namespace {

std::string budget_line(const Json& route) {
  if (member(route, "budget_ms").is_null()) return "";
  std::string verdict = member(route, "budget_met") == true ? "met" : "NOT MET";
  if (!member(route, "fastest_ms").is_null()) {
    verdict += ": no path can meet it, and the fastest takes " + shown_millis(route, "fastest_ms");
  }
  return fmt::format("budget: {}{}, {}\n", shown_budget(route),
                     member(route, "budget_from_subscriber") == true ? " (a subscriber's)" : "",
                     verdict);
}

std::string stripes_line(const Json& route) {
  const Json& stripes = member(route, "stripes");
  if (!stripes.is_number()) return "";
  const bool parity =
      static_cast<double>(elements(route, "paths").size()) > stripes.to_number<double>();
  return fmt::format("stripes: {}, {} parity\n", shown(stripes), parity ? "and their" : "without");
}

std::string path_table(const Json& path) {
  Cells hops;
  for (const Json& hop : elements(path, "hops")) {
    hops.push_back({"", fmt::format("{} -> {}", shown(hop, "from"), shown(hop, "to")),
                    shown_millis(hop, "latency_ms"), shown(hop, "state")});
    std::vector<std::string>& cells = hops.back();
    if (!member(hop, "share_ms").is_null())
      cells.push_back("share " + shown_millis(hop, "share_ms"));
    if (member(hop, "transport").is_null()) continue;
    cells.insert(cells.end(), {shown(hop, "transport"), "loss " + shown_share(hop, "loss"),
                               "repair " + shown_share(hop, "repair_share")});
    if (!member(hop, "bandwidth_bps").is_null())
      cells.push_back(shown_bit_rate(hop, "bandwidth_bps"));
  }
  const Json& role = member(path, "role");
  return fmt::format(
      "{}, {}{}\n{}", shown_list(path, "brokers", " -> "), shown_millis(path, "latency_ms"),
      role.is_null() || role == "first" ? "" : " (" + shown(role) + ")", aligned(hops));
}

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

std::string route_report(std::string_view json) {
  const Json route = boost::json::parse(json);
  std::string text = fmt::format(
      "{} from {} to {}\nrouting: {}, delivery: {} ({})\n", shown(route, "topic"),
      shown(route, "from"), shown(route, "to"), shown(route, "routing"), shown(route, "delivery"),
      member(route, "pattern").is_null() ? "the defaults" : "set for " + shown(route, "pattern"));
  text += budget_line(route) + stripes_line(route);
  for (const Json& path : elements(route, "paths")) text += '\n' + path_table(path);
  return fmt::format("{}\n{}\n", text, shown(route, "reason"));
}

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

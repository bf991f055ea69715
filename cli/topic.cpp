#include "protocol/topic.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "cli/reports.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::cli {
namespace {

std::string shown_delivery(const Json& topic) {
  if (member(topic, "delivery") != "durable") return shown(topic, "delivery");
  std::string text = "durable";
  if (!member(topic, "retention").is_null()) text += ", " + shown(topic, "retention");
  if (!member(topic, "retention_size").is_null())
    text += ", " + shown_bytes(topic, "retention_size");
  return member(topic, "copies") == 1 ? text
                                      : fmt::format("{}, {} copies", text, shown(topic, "copies"));
}

constexpr auto topic_actions = std::to_array<std::string_view>({"set", "list", "rm"});

/// Checks all that can be checked without a broker.
RequestArguments topic_arguments(const std::string& action, const Arguments& arguments) {
  if (std::ranges::count(topic_actions, action) == 0)
    refuse_unknown("action", action, topic_actions);
  if (arguments.has("PATTERN") == (action == "list")) {
    throw protocol::InputError(action == "list" ? "list takes no PATTERN"
                                                : action + " needs a PATTERN");
  }
  RequestArguments request;
  if (arguments.has("PATTERN")) {
    protocol::check_pattern(request.emplace_back("pattern", arguments.text("PATTERN")).second);
  }
  for (const std::string_view field : qos::policy_fields) {
    std::string option(field);
    std::ranges::replace(option, '_', '-');
    if (!arguments.has(option)) continue;
    if (action != "set") Arguments::refuse(option, "only `topic set` takes it");
    request.emplace_back(field, arguments.parsed(option, [&](const std::string& value) {
      qos::Policy trial;
      qos::set_field(trial, field, value);
      return value;
    }));
  }
  if (arguments.has("force")) {
    if (action == "list") Arguments::refuse("force", "only `topic set` and `topic rm` take it");
    request.emplace_back("force", "");
  }
  return request;
}

Exit run_topic(const Arguments& arguments) {
  const std::string& action = arguments.text("ACTION");
  const RequestArguments request = topic_arguments(action, arguments);
  const std::string answer =
      Client(client_options(arguments, "topic")).request("topic " + action, request);
  write_output(arguments.has("json") ? answer + '\n' : topics_report(answer));
  return Exit::done;
}

}  // namespace

std::string topics_report(std::string_view json) {
  const Json topics = boost::json::parse(json);
  Cells rows{{"PATTERN", "BUDGET", "ROUTING", "PATHS", "DELIVERY", "FROM"}};
  for (const Json& topic : topics.as_array()) {
    const char* const source = member(topic, "overridden") != true ? "the file"
                               : member(topic, "in_file") == true  ? "topic set, over the file"
                                                                   : "topic set";
    rows.push_back({shown(topic, "pattern"), shown_budget(topic), shown(topic, "routing"),
                    shown(topic, "paths"), shown_delivery(topic), source});
  }
  return rows.size() > 1 ? aligned(rows) : "No topic has a policy.\n";
}

Command topic_command() {
  const Operand action{.name = "ACTION", .choices = {topic_actions.begin(), topic_actions.end()}};
  return {
      .name = "topic",
      .summary = "Set, list or remove topic policies, for the whole overlay",
      .details =
          "ACTION is set, list or rm. `set` changes the fields that it is given, over those of "
          "the\n"
          "settings files, and `rm` undoes it. Each prints the policies that are then in force.",
      .syntax = with_connection_options(
          {{action, {"PATTERN", false}},
           {{"budget", "DURATION", "The latency to hold, or none"},
            {"routing", "MODE", "direct, best, reactive, multipath, coded or adaptive"},
            {"paths", "N", "How many paths multipath and coded use"},
            {"delivery", "KIND", "reliable, timely or durable"},
            {"retention", "DURATION", "How long durable messages are kept, or none"},
            {"retention-size", "SIZE", "How much of them each broker's log keeps, or none"},
            {"copies", "N", "How many brokers store one before it is acknowledged"},
            {"ack-timeout", "DURATION", "How long a member of a work queue has for a job"},
            {"max-deliveries", "N", "How often a job is tried before it goes to the dead letters"},
            {"force", "", "Make the change although it deletes stored messages"},
            {"json", "", "Print a JSON array"}}}),
      .examples = {"plait topic set 'flights/#' --budget 50ms",
                   "plait topic set 'video/+' --budget 150ms --delivery timely", "plait topic list",
                   "plait topic rm 'flights/#'"},
      .run = run_topic};
}

}  // namespace plait::cli

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "protocol/topic.hpp"

namespace plait::cli {
namespace {

std::string shown_backlog(const Json& queue) {
  const bool partial = member(queue, "counting") == true || !elements(queue, "unreachable").empty();
  return (partial && member(queue, "backlog").is_number() ? "at least " : "") +
         shown(queue, "backlog");
}

std::string shown_age(const Json& queue) {
  const Json& age = member(queue, "oldest_age_ms");
  if (!age.is_number()) return shown(age);
  const double seconds = age.to_number<double>() / 1000;
  return seconds < 120    ? fmt::format("{:.1f} s", seconds)
         : seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.0f} h", seconds / 3600);
}

std::string queues_report(const boost::json::array& queues) {
  Cells rows{{"GROUP", "PATTERN", "STATE", "BACKLOG", "OUT", "RETRYING", "DEAD", "OLDEST",
              "MEMBERS", "OWNER", "BACKUP"}};
  for (const Json& queue : queues) {
    const Json& members = member(queue, "members");
    rows.push_back(
        {shown(queue, "name"), shown(queue, "pattern"), shown(queue, "state"), shown_backlog(queue),
         shown(queue, "out"), shown(queue, "retrying"), shown(queue, "dead"), shown_age(queue),
         members.is_array() ? std::to_string(members.get_array().size()) : shown(members),
         shown(queue, "owner"), shown(queue, "backup")});
  }
  return queues.empty() ? "There is no work queue.\n" : aligned(rows);
}

std::string queue_report(const Json& queue) {
  Cells rows{{"MEMBER", "BROKER", "OUT", "FILTER"}};
  for (const Json& each : elements(queue, "members")) {
    rows.push_back(
        {shown(each, "name"), shown(each, "broker"), shown(each, "out"), shown(each, "filter")});
  }
  std::string text = queues_report(boost::json::array(1, queue));
  if (rows.size() > 1) text += '\n' + aligned(rows);
  Cells notes;
  const boost::json::array& filters = elements(queue, "filters");
  for (const Json& filter : filters) {
    if (filters.size() > 1 || !filter.is_null())
      notes.push_back({"Keeps jobs for:", filter.is_null() ? "any member" : shown(filter)});
  }
  if (!elements(queue, "unreachable").empty())
    notes.push_back({"Cannot reach the jobs of:", shown_list(queue, "unreachable", ", ")});
  if (!member(queue, "error").is_null())
    notes.push_back({"Its dead letters wait:", shown(queue, "error")});
  return notes.empty() ? text : text + '\n' + aligned(notes);
}

std::string ask(const Arguments& arguments, const std::string& action) {
  RequestArguments request;
  if (action != "list") {
    request.emplace_back("name", arguments.text("NAME"));
    if (arguments.has("PATTERN"))
      protocol::check_pattern(request.emplace_back("pattern", arguments.text("PATTERN")).second);
  }
  return Client(client_options(arguments, "group")).request("group " + action, request);
}

Exit run_group_list(const Arguments& arguments) {
  const std::string answer = ask(arguments, "list");
  write_output(arguments.has("json") ? answer + '\n'
                                     : queues_report(boost::json::parse(answer).as_array()));
  return Exit::done;
}

Exit run_group_show(const Arguments& arguments) {
  const std::string answer = ask(arguments, "show");
  write_output(arguments.has("json") ? answer + '\n' : queue_report(boost::json::parse(answer)));
  return Exit::done;
}

Exit run_group_rm(const Arguments& arguments) {
  ask(arguments, "rm");
  return Exit::done;
}

}  // namespace

Command group_command() {
  const std::vector<Operand> queue{{"NAME"}, {"PATTERN", false}};
  return {
      .name = "group",
      .summary = "List, show or remove work queues",
      .actions = {
          {.name = "group list",
           .summary = "List the work queues with their backlogs",
           .syntax = with_connection_options({{}, {{"json", "", "Print a JSON array"}}}),
           .examples = {"plait group list"},
           .run = run_group_list},
          {.name = "group show",
           .summary = "Show one work queue and its members",
           .details = "PATTERN is needed if the group has queues on several.",
           .syntax = with_connection_options({queue, {{"json", "", "Print a JSON object"}}}),
           .examples = {"plait group show workers"},
           .run = run_group_show},
          {.name = "group rm",
           .summary = "Remove a work queue with its backlog",
           .details = "The messages stay in their topics. Members that are connected go on with a\n"
                      "new, empty queue.",
           .syntax = with_connection_options({queue, {}}),
           .examples = {"plait group rm workers", "plait group rm workers 'jobs/#'"},
           .run = run_group_rm}}};
}

}  // namespace plait::cli

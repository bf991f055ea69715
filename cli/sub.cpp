#include <limits>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/listening.hpp"
#include "cli/stop_signal.hpp"
#include "cli/sub_loop.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/units.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::cli {
namespace {

void check_sub_combinations(const Arguments& arguments) {
  for (const std::string_view option : {"latest", "name"}) {
    if (arguments.has(option) && arguments.has("group"))
      Arguments::refuse(option, "does not go with --group");
  }
  if (arguments.has("forget") && !arguments.has("name"))
    Arguments::refuse("forget", "goes with --name");
  if (arguments.has("reply") && !arguments.has("exec"))
    Arguments::refuse("reply", "goes with --exec");
  if (arguments.has("json") && arguments.has("exec"))
    Arguments::refuse("json", "does not go with --exec");
  for (const std::string_view option : {"name", "exec"}) {
    if (arguments.has(option) && arguments.text(option).empty())
      Arguments::refuse(option, "it is empty");
  }
}

SubscribeOptions subscribe_options(const Arguments& arguments) {
  SubscribeOptions options;
  if (arguments.has("budget")) options.budget = arguments.parsed("budget", qos::parse_budget);
  options.retained = !arguments.has("no-retained");
  options.latest = arguments.has("latest");
  if (arguments.has("group")) {
    options.group = arguments.text("group");
    arguments.parsed("group", [&](std::string_view name) {
      return protocol::group_id(name, arguments.text("PATTERN"));
    });
  }
  if (arguments.has("where")) {
    options.filter = arguments.parsed("where", protocol::Filter::compile)->text();
  }
  options.from = moment_in(arguments, "from");
  if (arguments.has("name")) options.name = arguments.text("name");
  return options;
}

Exit run_sub(const Arguments& arguments) {
  protocol::check_pattern(arguments.text("PATTERN"));
  check_sub_combinations(arguments);
  constexpr std::uint64_t endless = std::numeric_limits<std::int64_t>::max();
  SubPlan plan{.pattern = arguments.text("PATTERN"),
               .options = subscribe_options(arguments),
               .count = arguments.has("count") ? arguments.integer("count", 0, endless) : endless,
               .json = arguments.has("json"),
               .replies = arguments.has("reply"),
               .shows_position = arguments.has("position")};
  if (arguments.has("idle")) plan.idle = arguments.parsed("idle", protocol::parse_duration);
  if (arguments.has("exec")) plan.command = arguments.text("exec");

  Client client(client_options(arguments, "sub"));
  if (arguments.has("forget")) {
    client.forget_name(plan.options.name);
    return Exit::done;
  }
  catch_stop_signals();
  follow_subscription(client, plan);
  return Exit::done;
}

}  // namespace

Command sub_command() {
  return {
      .name = "sub",
      .summary = "Print the messages on a topic pattern as they arrive",
      .details =
          "In a pattern + stands for one level and # for the rest. It says \"subscribed\" on\n"
          "standard error once every reachable broker knows, and reports any gap there.\n"
          "The command of --exec gets the payload on standard input, and $PLAIT_TOPIC and\n"
          "$PLAIT_TRIES. Status 0 acknowledges the message. After another, a work queue\n"
          "tries it again later, and with --name `sub` stops, to resume at that message.",
      .syntax = with_connection_options(
          {{{"PATTERN"}},
           {{"where", "CONDITION", "An SQL condition on attributes and JSON fields"},
            {"budget", "DURATION", "Ask for this latency from every origin"},
            {"group", "NAME",
             "Share the messages with its members; on durable topics, a work queue"},
            {"exec", "COMMAND", "Run this shell command for each message, in place of printing"},
            {"reply", "", "Answer each request with the command's output"},
            {"latest", "", "When behind, skip to each topic's newest message"},
            from_option,
            {"name", "NAME", "Resume durable topics after what was last printed under this name"},
            {"forget", "", "Only drop what is kept under --name"},
            {"position", "", "At the end, show the position for a later --from"},
            {"no-retained", "", "Skip the retained messages"},
            {"count", "N", "End after this many messages"},
            {"idle", "DURATION", "End after this long without a message"},
            {"json", "", "Print topic, payload, attributes, properties, path and more"}}}),
      .examples = {R"(plait sub 'flights/#' --where "altitude < 3000 AND callsign LIKE 'DLH%'")",
                   "plait sub 'logs/+' --json --idle 5s", "plait sub 'prices/#' --budget 50ms",
                   "plait sub 'jobs/#' --group workers --exec ./resize.sh"},
      .run = run_sub};
}

}  // namespace plait::cli

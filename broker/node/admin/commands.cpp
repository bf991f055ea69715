#include "broker/node/admin/commands.hpp"

#include <fmt/ranges.h>

#include "broker/core/durable/named_positions.hpp"
#include "broker/edge/shared_commands.hpp"
#include "broker/node/admin/edge_inquiry.hpp"
#include "broker/node/admin/reports.hpp"
#include "protocol/base/text.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

/// As a user would type it.
std::string command_line(const wire::RequestT& request) {
  std::string line = protocol::printable(request.command);
  for (std::size_t at = 0; at + 1 < request.arguments.size(); at += 2) {
    const std::string& name = request.arguments[at];
    const std::string& value = request.arguments[at + 1];
    if (name != "pattern" && name != "name") line += " --" + protocol::printable(name, 32);
    if (!value.empty()) line += ' ' + protocol::quote(value, 400);
  }
  return line;
}

void drain(Layers& layers, const Caller& caller, bool undo, Now now) {
  const bool was_drained = layers.offload.drained();
  const bool unretired = undo && layers.retirement.cancel(now.wall);
  boost::json::object report = layers.offload.drain(undo, now);
  report["sole_logs"] = layers.retirement.sole_logs(layers.overlay.self().name);
  if (unretired || was_drained == undo) caller.changed();
  caller.reply(Outcome::done, records::json_text(report));
}

/// A user needs no right to manage its own names.
void change_name(Layers& layers, const Rights& rights, const wire::RequestT& request,
                 WallTime now) {
  const std::string_view name = argument(request, "name");
  if (request.command == "name forget")
    return durable::forget_position(layers.overlay, rights.login().user, name, now);
  if (!rights.allows_anywhere(Action::subscribe)) rights.require(Action::subscribe, "#");
  durable::save_position(layers.overlay, rights.login().user, name,
                         protocol::Position::parse(argument(request, "position")), now);
}

/// A command about a topic or pattern needs the right to that, one about the whole broker
/// the right to all, and any other the right to some.
void authorise(const Rights& rights, const wire::RequestT& request) {
  if (rights.unrestricted()) return;
  constexpr auto whole =
      std::to_array<std::string_view>({"drain", "flows", "metrics", "retire", "survey"});
  if (!rights.allows_anywhere(Action::admin) || std::ranges::count(whole, request.command) > 0)
    rights.require(Action::admin, "#");
  for (const std::string_view name : {"pattern", "topic"}) {
    if (const auto subject = find_argument(request, name)) {
      protocol::check_pattern(*subject);
      rights.require(Action::admin, *subject);
    }
  }
}

std::string report_for(Layers& layers, const Rights& rights, const wire::RequestT& request,
                       Now now) {
  if (request.command == "status") {
    // The names of edges are for those who run the whole overlay.
    const std::size_t edges = find_argument(request, "edges") ? SIZE_MAX : edges_listed;
    return status_report(layers, now.steady, rights.allows(Action::admin, "#") ? edges : 0);
  }
  if (request.command == "metrics") return metrics_report(layers, now.steady);
  if (request.command == "flows") return records::json_text(layers.offload.flows(now.steady));
  if (request.command == "topic list") return topics_report(layers, rights);
  throw protocol::InputError(fmt::format("this broker, version {}, has no command {}",
                                         PLAIT_VERSION, protocol::quote(request.command)));
}

void carry_out(Layers& layers, const Caller& caller, const wire::RequestT& request, Now now) {
  if (layers.uplink && edge::is_for_hub(request.command)) {
    authorise(*caller.rights, request);
    // Its caller's rights here do not show which groups it may see.
    if (request.command.starts_with("group ")) caller.rights->require(Action::admin, "#");
    return layers.uplink->commands().forward(caller, request);
  }
  if (layers.query_commands.handle_request(caller, request, now) ||
      layers.queue_commands.handle_request(caller, request, now))
    return;
  if (request.command == "name acknowledge" || request.command == "name forget") {
    change_name(layers, *caller.rights, request, now.wall);
    return caller.reply_once_saved(layers.metadata, "{}");
  }
  authorise(*caller.rights, request);
  if (request.command == "topic set" || request.command == "topic rm") {
    change_topic(layers, caller, request, now);
  } else if (request.command == "drain") {
    drain(layers, caller, find_argument(request, "undo").has_value(), now);
  } else if (request.command == "retire") {
    retire(layers, caller, std::string(argument(request, "name")),
           find_argument(request, "force").has_value(), now);
  } else if (request.command == "route") {
    update_lanes(layers);
    report_route(layers, caller, std::string(argument(request, "topic")),
                 std::string(argument(request, "to")), now.steady);
  } else if (request.command == "survey") {
    start_survey(layers, caller, find_argument(request, "topic").value_or(""), now.steady);
  } else {
    caller.reply(Outcome::done, report_for(layers, *caller.rights, request, now));
  }
}

}  // namespace

void answer(Layers& layers, const Caller& caller, const wire::RequestT& request, Now now) {
  Caller audited = caller;
  // To save a subscription's place is no administration, and happens five times a second.
  if (request.command != "name acknowledge") {
    audited.changed = [&audit = layers.audit, rights = caller.rights,
                       line = command_line(request)] { audit.record(rights->login(), line); };
  }
  try {
    carry_out(layers, audited, request, now);
  } catch (const protocol::InputError& error) {
    caller.reply(outcome_of(error), error.what());
  }
}

void answer(Layers& layers, const Session& session, const wire::RequestT& request, Now now) {
  const auto reply = [&connections = layers.connections, connection = session.connection,
                      id = request.id](Outcome outcome, std::string_view body) {
    connections.send(connection, wire::ReplyT{.id = id, .outcome = to_wire(outcome)}, body);
  };
  if (request.command != "query runs")
    return answer(layers, Caller{session.rights, reply}, request, now);
  std::vector<std::string> reports;
  reports.reserve(session.queries.size());
  for (const auto& [id, query] : session.queries) reports.push_back(query->report(now.steady));
  reply(Outcome::done, fmt::format("[{}]", fmt::join(reports, ",")));
}

}  // namespace plait::broker::admin

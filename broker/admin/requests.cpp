#include "broker/admin/requests.hpp"

#include "broker/admin/arguments.hpp"
#include "broker/admin/reports.hpp"
#include "broker/history/names.hpp"
#include "broker/lane_update.hpp"
#include "protocol/text.hpp"
#include "protocol/topic.hpp"
#include "qos/overrides.hpp"

namespace plait::broker::admin {
namespace {

void change_topic(Layers& layers, const wire::RequestT& request, WallTime now) {
  const std::string pattern(argument(request, "pattern"));
  const std::vector<qos::Policy>& from_file = layers.options.qos.policies;
  if (request.command == "topic rm") {
    qos::remove_override(layers.overlay, from_file, pattern, now);
    return;
  }
  qos::PolicyFields fields;
  for (const std::string_view field : qos::policy_fields) {
    if (const auto value = find_argument(request, field)) fields[field] = *value;
  }
  if (fields.contains("delivery") &&
      qos::parse_delivery(fields["delivery"]) == qos::Delivery::durable &&
      !layers.storage.present()) {
    throw protocol::InputError(fmt::format(
        "a durable topic needs a data_dir, and broker {} has none", layers.overlay.self().name));
  }
  qos::set_override(layers.overlay, from_file, pattern, fields, now);
}

/// A user needs no right to manage its own names.
void change_name(Layers& layers, const Rights& rights, const wire::RequestT& request,
                 WallTime now) {
  const std::string_view name = argument(request, "name");
  if (request.command == "name forget")
    return history::forget_position(layers.overlay, rights.login().user, name, now);
  if (!rights.allows_anywhere(Action::subscribe)) rights.require(Action::subscribe, "#");
  history::save_position(layers.overlay, rights.login().user, name,
                         protocol::Position::parse(argument(request, "position")), now);
}

/// A command about a topic or pattern needs the right to that, one about the whole broker
/// the right to all, and any other the right to some.
void authorise(const Rights& rights, const wire::RequestT& request) {
  if (rights.unrestricted()) return;
  if (!rights.allows_anywhere(Action::admin) || request.command == "drain" ||
      request.command == "flows")
    rights.require(Action::admin, "#");
  for (const std::string_view name : {"pattern", "topic"}) {
    if (const auto subject = find_argument(request, name)) {
      protocol::check_pattern(*subject);
      rights.require(Action::admin, *subject);
    }
  }
}

std::string run_request(Layers& layers, const wire::RequestT& request, Now now) {
  if (request.command == "status") return status_report(layers, now.steady);
  if (request.command == "flows") return layers.offload.flows(now.steady);
  if (request.command == "drain")
    return layers.offload.drain(find_argument(request, "undo").has_value(), now);
  if (request.command == "topic list") return topics_report(layers);
  if (request.command == "topic set" || request.command == "topic rm") {
    change_topic(layers, request, now.wall);
    return topics_report(layers);
  }
  if (request.command == "route") {
    update_lanes(layers);
    return route_report(layers, argument(request, "topic"), argument(request, "to"), now.steady);
  }
  throw protocol::InputError(fmt::format("this broker, version {}, has no command {}",
                                         PLAIT_VERSION, protocol::quote(request.command)));
}

}  // namespace

void answer(Layers& layers, const Session& session, const wire::RequestT& request, Now now) {
  const auto reply = [&connections = layers.connections, connection = session.connection,
                      id = request.id](wire::Outcome outcome, std::string_view body) {
    connections.send(connection, wire::ReplyT{.id = id, .outcome = outcome}, body);
  };
  const bool about_name = request.command == "name acknowledge" || request.command == "name forget";
  std::string body = "{}";
  try {
    if (about_name) {
      change_name(layers, *session.rights, request, now.wall);
    } else {
      authorise(*session.rights, request);
      body = run_request(layers, request, now);
    }
  } catch (const protocol::InputError& error) {
    return reply(outcome_of(error), error.what());
  }
  if (!about_name && request.command != "topic set" && request.command != "topic rm")
    return reply(wire::Outcome::done, body);
  layers.keeper.when_saved([reply, body](const std::string& failure) {
    failure.empty() ? reply(wire::Outcome::done, body)
                    : reply(wire::Outcome::failed, store::unsaved(failure));
  });
}

}  // namespace plait::broker::admin

#include "broker/admin/requests.hpp"

#include "broker/admin/arguments.hpp"
#include "broker/admin/reports.hpp"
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
  qos::set_override(layers.overlay, from_file, pattern, fields, now);
}

/// A command about a topic or pattern needs the right to that, and any other the right to some.
void authorise(const Rights& rights, const wire::RequestT& request) {
  if (rights.unrestricted()) return;
  if (!rights.allows_anywhere(Action::admin)) rights.require(Action::admin, "#");
  for (const std::string_view name : {"pattern", "topic"}) {
    if (const auto subject = find_argument(request, name)) {
      protocol::check_pattern(*subject);
      rights.require(Action::admin, *subject);
    }
  }
}

std::string run_request(Layers& layers, const wire::RequestT& request, Now now) {
  if (request.command == "status") return status_report(layers, now.steady);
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

Answer answer(Layers& layers, const Rights& rights, const wire::RequestT& request, Now now) {
  try {
    authorise(rights, request);
    return {wire::Outcome::done, run_request(layers, request, now)};
  } catch (const protocol::InputError& error) {
    return {outcome_of(error), error.what()};
  }
}

}  // namespace plait::broker::admin

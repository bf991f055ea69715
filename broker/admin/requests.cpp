#include "broker/admin/requests.hpp"

#include "broker/admin/reports.hpp"
#include "protocol/text.hpp"

namespace plait::broker::admin {
namespace {

std::string_view argument(const wire::RequestT& request, std::string_view name) {
  for (std::size_t i = 0; i + 1 < request.arguments.size(); i += 2) {
    if (request.arguments[i] == name) return request.arguments[i + 1];
  }
  throw protocol::InputError(fmt::format("{} needs the argument {}", request.command, name));
}

std::string run_request(Layers& layers, const wire::RequestT& request, Now now) {
  if (request.command == "status") return status_report(layers, now.steady);
  if (request.command == "route") {
    return route_report(layers, argument(request, "topic"), argument(request, "to"), now.steady);
  }
  throw protocol::InputError(fmt::format("this broker, version {}, has no command {}",
                                         PLAIT_VERSION, protocol::quote(request.command)));
}

}  // namespace

Answer answer(Layers& layers, const wire::RequestT& request, Now now) {
  try {
    return {wire::Outcome::done, run_request(layers, request, now)};
  } catch (const protocol::InputError& error) {
    return {wire::Outcome::bad_input, error.what()};
  }
}

}  // namespace plait::broker::admin

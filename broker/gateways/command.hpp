// An administrative command, by whatever protocol it came: its named arguments, and its caller, who
// gets one answer, perhaps in a later turn.
#pragma once

#include <fmt/format.h>

#include "broker/core/access/rights.hpp"
#include "protocol/refusal.hpp"
#include "qos/control/stable_storage.hpp"

namespace plait::broker {

enum class Outcome : std::uint8_t { done, bad_input, forbidden, failed };

inline Outcome outcome_of(const protocol::InputError& error) {
  const wire::RefusalCause cause = protocol::Refusal::cause_of(error);
  if (cause == wire::RefusalCause::bad_input) return Outcome::bad_input;
  return cause == wire::RefusalCause::not_authorized ? Outcome::forbidden : Outcome::failed;
}

inline wire::Outcome to_wire(Outcome outcome) {
  if (outcome == Outcome::done) return wire::Outcome::done;
  return outcome == Outcome::bad_input ? wire::Outcome::bad_input : wire::Outcome::failed;
}

struct Caller {
  RightsPtr rights;
  /// The body is the report when done, and else one line that names the cause.
  std::function<void(Outcome, std::string_view body)> reply;
  /// Puts the command on record.
  std::function<void()> changed = [] {};

  /// For a command that has changed something.
  void reply_once_saved(qos::StableStorage& metadata, std::string body) const {
    changed();
    metadata.when_saved([send = reply, body = std::move(body)](const std::string& failure) {
      if (failure.empty()) return send(Outcome::done, body);
      send(Outcome::failed, "it is in force, but not yet in this broker's store: " + failure);
    });
  }
};

inline std::optional<std::string_view> find_argument(const wire::RequestT& request,
                                                     std::string_view name) {
  for (std::size_t i = 0; i + 1 < request.arguments.size(); i += 2) {
    if (request.arguments[i] == name) return request.arguments[i + 1];
  }
  return std::nullopt;
}

/// Throws InputError if it is missing.
inline std::string_view argument(const wire::RequestT& request, std::string_view name) {
  if (const auto value = find_argument(request, name)) return *value;
  throw protocol::InputError(fmt::format("{} needs the argument {}", request.command, name));
}

/// Carries a command out, and answers its caller.
using RunCommand = std::function<void(const Caller&, const wire::RequestT&, Now)>;

}  // namespace plait::broker

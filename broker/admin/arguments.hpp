// The named arguments of a Request frame.
#pragma once

#include <optional>
#include <string_view>

#include <fmt/core.h>

#include "protocol/refusal.hpp"

namespace plait::broker::admin {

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

}  // namespace plait::broker::admin

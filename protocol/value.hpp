// What an attribute holds. Text is borrowed.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

namespace plait::protocol {

using Null = std::monostate;

/// The order of the alternatives is the type tag of an encoded attribute.
using Value = std::variant<Null, bool, std::int64_t, double, std::string_view>;

}  // namespace plait::protocol

// Moments that users give relative to the present, as the start or the end of a replay.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace plait::protocol {

/// "now", or an age such as "10m", as a Unix time that Position::parse and parse_time take. Nothing
/// for any other text. Throws InputError for a bad age.
std::optional<std::string> resolve_moment(std::string_view text, WallTime now);

}  // namespace plait::protocol

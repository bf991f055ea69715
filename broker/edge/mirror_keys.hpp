// What a Mirror has besides the registry's entries for policies and logs.
#pragma once

#include <string_view>

namespace plait::broker::edge {

/// A holder of a log follows. The value is its incarnation in decimal, or 0 while it is out of
/// reach.
inline constexpr std::string_view holder_prefix = "holder/";

}  // namespace plait::broker::edge

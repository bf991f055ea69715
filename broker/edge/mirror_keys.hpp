// What a Mirror has besides the registry's entries for policies and logs.
#pragma once

#include "query_layer/cluster/catalog.hpp"

namespace plait::broker::edge {

/// A holder of a log follows. The value is its incarnation in decimal, or 0 while it is out of
/// reach.
inline constexpr std::string_view holder_prefix = "holder/";

/// The name of a query follows, which the edge is to run.
inline std::string guest_key_prefix() {
  return fmt::format("{}{}", query_layer::query_prefix, query_layer::guest_prefix);
}

}  // namespace plait::broker::edge

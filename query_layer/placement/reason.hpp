// Says why a unit should run where it was advised to, from what its own broker knows of it.
#pragma once

#include "query_layer/placement/atlas.hpp"

namespace plait::query_layer::placement {

/// A clause that follows "because". `to` may be `home`.
std::string reason_for(const Atlas& atlas, const Usage& unit, Site home, Site to, bool evicted);

}  // namespace plait::query_layer::placement

// Keeps the lane table in step with its sources: the settings file, the registry's overrides and
// the budgets that subscribers anywhere ask for.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker {

/// Does nothing, and quickly, unless a source has changed.
void update_lanes(Layers& layers);

}  // namespace plait::broker

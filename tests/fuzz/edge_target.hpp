// What a hub reads from an edge that it serves.
#pragma once

#include <vector>

#include "protocol/base/bytes.hpp"

namespace plait::testing {

/// Throws if the edge reads or writes a topic that its rules deny, or stops the hub's service.
bool run_edge(ByteView input);
std::vector<Bytes> edge_seeds();

}  // namespace plait::testing

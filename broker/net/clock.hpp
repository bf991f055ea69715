// Both clocks, as the shell reads them for the node.
#pragma once

#include "protocol/time.hpp"

namespace plait::broker::net {

inline Now read_clocks() {
  return {std::chrono::steady_clock::now(), std::chrono::system_clock::now()};
}

}  // namespace plait::broker::net

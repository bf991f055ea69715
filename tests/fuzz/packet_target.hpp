// What a link's transport reads from a neighbour. An input is packets, each behind its size in two
// bytes. They arrive a millisecond apart, while the transport has frames of its own to send.
#pragma once

#include <vector>

#include "protocol/base/bytes.hpp"

namespace plait::testing {

bool run_packets(ByteView input);
std::vector<Bytes> packet_seeds();

}  // namespace plait::testing

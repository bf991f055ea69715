// The fuzz target for what a listener reads from its UDP socket.
#pragma once

#include <vector>

#include "protocol/base/bytes.hpp"

namespace plait::testing {

/// A dialler opens a channel and sends packets. Ahead of each of its datagrams goes a copy from a
/// false address, edited by the next step of the input:
///
///   bytes cut off the end (1 byte) | offset (1) | size of the mask (1) | mask to XOR at the offset
///
/// Returns whether the input was whole steps.
bool run_datagrams(ByteView input);
std::vector<Bytes> datagram_seeds();

}  // namespace plait::testing

// Reads what a strict parser refuses whole for the sake of one value.
//
// simdjson's on-demand API checks no value until it is asked for it, so it gets past NaN, numbers
// of any size and bad escapes. It does insist on UTF-8 and on balanced brackets. Boost.JSON can be
// told to allow other bytes, comments and trailing commas, and reports all that precedes a fault.
#pragma once

#include "protocol/base/bytes.hpp"
#include "protocol/expression/evaluation/json_tree.hpp"

namespace plait::protocol {

/// The object or array that the payload starts with. The tree is empty if there is none, or if
/// another object follows: to take the first record for the message would hide the others.
JsonTree read_leniently(ByteView payload);

}  // namespace plait::protocol

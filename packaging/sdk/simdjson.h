// The one function that the SDK's sources take from simdjson. It adds no symbol to that namespace,
// so an application may link the real library too.
#pragma once

#include "utf8.hpp"

namespace simdjson {
using plait::sdk::validate_utf8;
}  // namespace simdjson

// A shape in the words of tc-netem(8), as nearly as they can say it.
#pragma once

#include <string>

#include "lab/shape.hpp"

namespace plait::lab::wan {

/// What follows `netem` in a `tc qdisc` command.
std::string netem_options(const Shape& shape);

}  // namespace plait::lab::wan

// Names one fetch of a page.
#pragma once

#include <cstdint>

namespace plait::broker::history {

enum class Ticket : std::uint64_t { none };

}  // namespace plait::broker::history

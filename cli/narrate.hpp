// The demo's voice.
#pragma once

#include <fmt/format.h>

#include "cli/output.hpp"

namespace plait::cli {

/// Writes a line. Throws std::runtime_error once nobody reads.
template <class... Args>
void narrate(fmt::format_string<Args...> format, Args&&... args) {
  if (!write_output(fmt::format(format, std::forward<Args>(args)...) + '\n')) {
    throw std::runtime_error("stopped before the end");
  }
}

}  // namespace plait::cli

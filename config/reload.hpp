// Which settings a running broker can take over from a changed file.
#pragma once

#include "config/settings.hpp"

namespace plait::config {

struct Reload {
  Settings settings;
  /// What differs in the file, and stays as it is until a restart.
  std::vector<std::string_view> postponed;
};

Reload plan_reload(Settings running, Settings wanted);

}  // namespace plait::config

// Policies, work queues and the set of brokers are the core's, so an edge asks its hub about them.
#pragma once

#include <string_view>

namespace plait::broker::edge {

inline bool is_for_hub(std::string_view command) {
  return command == "topic set" || command == "topic rm" || command == "retire" ||
         command.starts_with("group ");
}

}  // namespace plait::broker::edge

// The shape of an emulated overlay: named sites, and links with a delay each way.
#pragma once

#include <string>
#include <vector>

#include "protocol/time.hpp"

namespace plait::lab {

struct Topology {
  /// `from` dials `to`.
  struct Link {
    std::string from;
    std::string to;
    Duration forward{};
    Duration backward{};
  };

  /// The brokers' names.
  std::vector<std::string> sites;
  std::vector<Link> links;
};

}  // namespace plait::lab

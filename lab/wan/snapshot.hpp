// What a running lab tells about itself.
#pragma once

#include "lab/wan/backend.hpp"

namespace plait::lab::wan {

struct Snapshot {
  struct Site {
    std::string name;
    /// Both are inside `network`, if the site has one.
    std::string address;
    std::string dashboard;
    std::string network;
    std::string log;
    /// Zero while the broker is not running.
    int pid = 0;
  };

  struct Direction {
    std::string from;
    std::string to;
    Conditions conditions;
  };

  BackendKind backend = BackendKind::relay;
  /// Why it is that back end.
  std::string reason;
  std::vector<Site> sites;
  /// Each link forward, then backward.
  std::vector<Direction> directions;

  /// The sites and links, enough to check a step against.
  [[nodiscard]] Topology outline() const;
};

/// As `plait lab status --json` prints it.
std::string to_json(const Snapshot& snapshot);
Snapshot parse_snapshot(std::string_view json);

}  // namespace plait::lab::wan

// The sites of a testbed, which are numbered from 0, and the links between them.
#pragma once

#include <vector>

#include "lab/shape.hpp"

namespace plait::faults {

struct Layout {
  /// `from` dials `to`, which is the greater.
  struct Pair {
    std::size_t from = 0;
    std::size_t to = 0;
    lab::Shape shape;
  };

  std::size_t sites = 0;
  std::vector<Pair> links;

  static Layout mesh(std::size_t sites, const lab::Shape& each) {
    Layout layout{sites};
    for (std::size_t to = 1; to < sites; ++to) {
      for (std::size_t from = 0; from < to; ++from) layout.links.push_back({from, to, each});
    }
    return layout;
  }

  static Layout chain(std::size_t hops, const lab::Shape& each) {
    Layout layout{hops + 1};
    for (std::size_t hop = 0; hop < hops; ++hop) layout.links.push_back({hop, hop + 1, each});
    return layout;
  }

  /// Disjoint paths of two hops, from the first site to the last.
  static Layout fan(std::size_t paths, const lab::Shape& each) {
    Layout layout{paths + 2};
    for (std::size_t relay = 1; relay <= paths; ++relay) {
      layout.links.push_back({0, relay, each});
      layout.links.push_back({relay, paths + 1, each});
    }
    return layout;
  }
};

}  // namespace plait::faults

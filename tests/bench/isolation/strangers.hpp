// What the strangers do. docs/performance.md has the method.
#pragma once

#include "sites.hpp"

namespace plait::isolation {

struct Run {
  Sites& sites;
  Dialect dialect;
  /// Where the stranger subscribes. Its publisher is at a.
  char site;
  /// Multiplies times and amounts.
  double scale;

  [[nodiscard]] Door home() const { return sites.door(site, dialect); }
  [[nodiscard]] Door origin() const { return sites.door('a', dialect); }
  [[nodiscard]] Duration scaled(Duration time) const {
    return std::chrono::duration_cast<Duration>(time * scale);
  }
  [[nodiscard]] std::size_t scaled(std::size_t count) const {
    return 1 + static_cast<std::size_t>(static_cast<double>(count - 1) * scale);
  }
};

/// What became of the stranger.
struct Fate {
  std::string text;
  /// It was treated as Plait promises.
  bool right = true;
};

struct Stranger {
  std::string_view name;
  std::function<Fate(const Run&)> act;
  /// Where it subscribes, for a run each.
  std::string_view sites = "ab";
  std::vector<Dialect> dialects{Dialect::sdk, Dialect::mqtt};
  std::vector<System> peers{};
  Layout layout{};
  /// Where the bystanders' link leads: to the stranger's site, unless that is itself the trouble.
  char far_site = 'b';
};

/// The bystanders' topics are this and a digit.
inline constexpr char bystander_topic = 'y';

std::vector<Stranger> all_strangers();

}  // namespace plait::isolation

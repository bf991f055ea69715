// Plays the story of one seed in the world that the seed picks.
#pragma once

#include <fmt/format.h>

#include "outcome.hpp"

namespace plait::chaos {

/// An exception, such as that of a broker which spins, is a violation too.
template <class AnyWorld, class AnyStory>
Outcome play(const Seed& seed) {
  Outcome outcome;
  AnyWorld world(seed.number);
  if (seed.edges) world.add_edges();
  if (seed.verbose) world.sim.on_log = [](const std::string& line) { fmt::print("{}\n", line); };
  world.sim.log("run", world.describe());
  try {
    AnyStory(world, outcome).run();
  } catch (const std::exception& error) {
    outcome.violations.push_back(fmt::format("exception: {}", error.what()));
  }
  outcome.digest = world.sim.digest();
  return outcome;
}

}  // namespace plait::chaos

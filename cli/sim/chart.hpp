// Latency CDFs as inline SVG. Routing modes differ in their last percent, so each further nine of
// the share gets the same height, and latency is on a logarithmic scale.
#pragma once

#include "lab/sim/trial.hpp"

namespace plait::cli {

struct Curve {
  lab::sim::Mode mode;
  const lab::sim::Score* score;
};

/// The curves, of which there is at least one, are of the same deliveries.
std::string latency_chart(std::span<const Curve> curves, std::optional<Duration> budget);

}  // namespace plait::cli

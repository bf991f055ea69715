#include "overlay/transport/loss_meter.hpp"

#include <cmath>

namespace plait::overlay {
namespace {

/// In packets. Both averages also fade with time, for a link that sends few.
constexpr std::array half_lives{256.0, 2048.0};
constexpr Duration time_half_life = 2min;
/// A run of losses that is longer than both of these was an outage.
constexpr Duration outage_time = 150ms;
constexpr std::size_t outage_packets = 4;

}  // namespace

void LossMeter::add(Instant sent, bool lost) {
  if (lost) {
    if (run_++ == 0) run_began_ = sent;
    return;
  }
  const bool outage = run_ > outage_packets && sent - run_began_ > outage_time;
  const auto run = static_cast<double>(outage ? 0 : run_);
  run_ = 0;
  const Duration passed = sent - std::min(sent, last_arrived_);
  last_arrived_ = sent;
  const double age = protocol::to_seconds(passed) / protocol::to_seconds(time_half_life);
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    Tally& tally = tallies_.at(i);
    const double kept = std::exp2(-age - ((run + 1) / half_lives.at(i)));
    tally = {(tally.sent * kept) + run + 1, (tally.lost * kept) + run,
             (tally.runs * kept) + (run > 0 ? 1 : 0)};
  }
  doubt_ *= std::exp2(-(run + 1) / half_lives[0]);
}

double LossMeter::persistence() const {
  const Tally& tally = tallies_[1];
  return (tally.lost - tally.runs) / (tally.lost + 1);
}

}  // namespace plait::overlay

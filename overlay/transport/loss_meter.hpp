// Estimates how many of a link's packets are lost, and in how long runs. It keeps a quick average,
// which follows the onset of loss, and a slow one, which remembers rare loss. An outage is not
// loss.
#pragma once

#include <array>

#include "protocol/base/time.hpp"

namespace plait::overlay {

class LossMeter {
 public:
  /// Takes each packet's fate, in the order of sending.
  void add(Instant sent, bool lost);

  /// The share that is lost.
  [[nodiscard]] double loss() const { return share(tallies_[1]); }
  /// The same, but zero until there have been enough losses to be sure of it.
  [[nodiscard]] double proven_loss() const { return tallies_[1].runs >= 3.5 ? loss() : 0; }
  /// The share to be prepared for: the greater of the two averages.
  [[nodiscard]] double recent_loss() const { return std::max(share(tallies_[0]), loss()); }
  /// What a link that has carried little is presumed to lose besides.
  [[nodiscard]] double doubt() const { return doubt_; }
  /// The chance that a loss is followed by another.
  [[nodiscard]] double persistence() const;

 private:
  struct Tally {
    double sent = 0;
    double lost = 0;
    double runs = 0;
  };

  static double share(const Tally& tally) { return tally.lost / std::max(tally.sent, 16.0); }

  std::array<Tally, 2> tallies_;
  double doubt_ = 0.04;
  Instant last_arrived_ = never;
  /// The losses since then.
  std::size_t run_ = 0;
  Instant run_began_;
};

}  // namespace plait::overlay

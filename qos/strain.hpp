// Turns readings of "too much" into a state that does not flicker. Bad news counts once it has
// lasted, and good news much later if the trouble keeps returning.
#pragma once

#include "protocol/time.hpp"

namespace plait::qos {

class Strain {
 public:
  explicit Strain(Duration patience) : patience_(patience) {}

  void observe(bool strained, Duration elapsed, Instant now);
  /// It has to last again before more is done about it.
  void forgive() { felt_ = std::min(felt_, patience_ / 2); }

  [[nodiscard]] bool felt() const { return felt_ > 0s; }
  /// It is half way to being urgent, or overloaded: no time to take more on.
  [[nodiscard]] bool pressing() const { return overloaded_ || 2 * felt_ >= patience_; }
  [[nodiscard]] bool urgent() const { return felt_ >= patience_; }
  /// From when it is urgent until nothing of it is left.
  [[nodiscard]] bool overloaded() const { return overloaded_; }
  /// The last overload came soon after the one before.
  [[nodiscard]] bool relapsed() const;
  [[nodiscard]] bool calm(Instant now) const { return !overloaded_ && now >= calm_at_; }

 private:
  Duration patience_;
  Duration felt_{};
  bool overloaded_ = false;
  Duration hold_{};
  Instant calm_at_ = Instant::min();
};

}  // namespace plait::qos

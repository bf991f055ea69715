// One turn of a node: its parts are advanced once each, in six phases. turn.cpp has the order, and
// the reasons for it. A part's deadline counts because it is in that table, so none can be
// forgotten.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "protocol/base/time.hpp"

namespace plait::broker {

struct Layers;

class Turn {
 public:
  Turn(Layers& layers, Instant now);

  void run(Now now);
  [[nodiscard]] Instant next_deadline() const;
  /// Tells the overlay if the broker itself has stood still, so that it does not blame its peers.
  void notice_stall(Instant now);
  /// The broker has shut down.
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  struct Step {
    std::function<void(Now)> run;
    /// Null if only events give it work.
    std::function<Instant()> deadline{};
  };
  using Phase = std::vector<Step>;

  /// The part's advance(), for a part without timers.
  template <class Part>
  static Step untimed(Part& part);
  /// The same, with the part's next_deadline().
  template <class Part>
  static Step step(Part& part);
  /// The step counts only once the broker has heard from its neighbours.
  [[nodiscard]] Step once_ready(const Step& inner) const;
  /// A step that only a broker of the core has, and one that only an edge has.
  [[nodiscard]] Step in_core(const Step& inner) const;
  [[nodiscard]] Step at_edge(std::function<void(Now)> run,
                             std::function<Instant()> deadline = {}) const;
  Phase expire();
  Phase announce();
  Phase deliver();
  Phase consume();
  Phase send();
  Phase save();
  void finish_if_drained(Now now);

  Layers& layers_;
  /// When the overlay expects its next turn.
  Instant overlay_due_;
  bool finished_ = false;
  std::array<Phase, 6> phases_{expire(), announce(), deliver(), consume(), send(), save()};
};

}  // namespace plait::broker

// The brokers that one unit's owner may turn to: which should be its backup, and which it leaves
// alone for a while, because a change came to nothing with them.
#pragma once

#include "broker/queries/units/context.hpp"

namespace plait::broker::queries {

class Partners {
 public:
  explicit Partners(Context& context) : context_(context) {}

  /// For twice as long each time, up to a limit.
  void shun(BrokerId broker, Instant now);
  [[nodiscard]] bool shuns(BrokerId broker, Instant now) const;

  /// The least burdened of those that are near, which may be the seat's backup. Not if that is
  /// `inherited`: a new replica there would take the place of the one that the seat counts on.
  [[nodiscard]] std::optional<Holder> choose_backup(const Seat& seat, bool inherited,
                                                    Instant now) const;
  /// Of one that was just chosen: it has clearly fewer of this broker's units than the `current`
  /// backup, or is near while that is not.
  [[nodiscard]] bool is_better_backup(BrokerId other, BrokerId current) const;

 private:
  struct Shunned {
    Instant until;
    Duration length{};
  };

  Context& context_;
  std::map<BrokerId, Shunned> shunned_;
};

}  // namespace plait::broker::queries

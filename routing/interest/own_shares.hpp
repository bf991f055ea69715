// The shared groups that have members at this broker, as its summary lists them.
#pragma once

#include <map>
#include <set>

#include "routing/interest/summary_entries.hpp"

namespace plait::routing {

class OwnShares {
 public:
  explicit OwnShares(SummaryLimits limits) : limits_(limits) {}

  /// Throws Refusal if the share would be one too many.
  void check_room(const Share& share) const;
  /// Adds to the share's number of members, and of connected members. Either may be negative.
  void count(const Share& share, int members, int present);

  [[nodiscard]] bool changed() const { return !touched_.empty(); }
  /// Adds the changes since the last call.
  void take_changes(wire::SummaryT& update);
  void list_announced(wire::SummaryT& whole) const;
  /// Each with whether it is away.
  [[nodiscard]] const std::map<Share, bool>& announced() const { return announced_; }

 private:
  struct Members {
    int all = 0;
    int present = 0;
  };

  SummaryLimits limits_;
  std::map<Share, Members> shares_;
  std::size_t bytes_ = 0;
  std::set<Share> touched_;
  /// Each with whether it was announced as away.
  std::map<Share, bool> announced_;
};

}  // namespace plait::routing

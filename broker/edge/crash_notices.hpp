// A hub tells of an edge's crash under the topics that it knew the edge to use. The edge may have
// had messages on others, which it never got to advertise. So it tells the subscriptions from
// before its start itself, as each further topic of its clients turns up.
#pragma once

#include "protocol/pattern_set.hpp"
#include "qos/arrival.hpp"

namespace plait::broker::edge {

class CrashNotices {
 public:
  using Report = std::function<void(const qos::Loss&)>;

  CrashNotices(Instant started, Report report) : started_(started), report_(std::move(report)) {}

  /// A hub has found that the last incarnation crashed, and has told of it under those patterns.
  void handle_crash(const std::vector<std::string>& told) {
    crashed_ = true;
    note_told(told);
  }
  /// Call it before any message under a new pattern enters a lane.
  void handle_advertised(const std::vector<std::string>& patterns) {
    if (!crashed_) return;
    const std::vector<std::string> further = protocol::beyond(patterns, told_);
    if (further.empty()) return;
    report_({.cause = wire::GapCause::origin_lost,
             .patterns = further,
             .confirmed_until = started_,
             .told = told_});
    note_told(further);
  }

 private:
  void note_told(const std::vector<std::string>& patterns) {
    told_ = protocol::beyond(std::move(told_), patterns);
    std::ranges::copy(patterns, std::back_inserter(told_));
  }

  Instant started_;
  Report report_;
  bool crashed_ = false;
  std::vector<std::string> told_;
};

}  // namespace plait::broker::edge

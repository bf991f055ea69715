#include "qos/control/succession.hpp"

namespace plait::qos {
namespace {

/// Longer than it takes an owner that is cut off to notice, and to hold its results.
constexpr Duration orphan_timeout = 10s;
constexpr Duration turn_length = 1s;
constexpr Duration succession_step = 50ms;

}  // namespace

Duration Succession::timeout_of(const Assignment& assignment) const {
  const Instance self = membership_.self();
  const bool no_backup = assignment.backup == Instance() || assignment.backup == self ||
                         membership_.ended(assignment.backup);
  const Duration wait = membership_.ended(assignment.owner) && no_backup
                            ? 0s
                            : std::max(orphan_timeout, 2 * down_after_);
  if (assignment.owner.broker() == self.broker()) return wait;
  const auto rank = std::ranges::find(assignment.voters, self.broker(), &control::Voter::broker) -
                    assignment.voters.begin();
  return wait + (1 + rank) * turn_length;
}

Instant Succession::advance(const Assignment& assignment, const Standing& standing,
                            Instant& orphaned_since, Instant now) {
  const Instance self = membership_.self();
  const bool inherits = standing.inherits.has_value();
  const bool lost = membership_.lost(assignment.owner, now);
  const bool able = !standing.closing && membership_.can_decide(assignment);
  const bool orphaned = able && lost && !inherits &&
                        (assignment.backup == Instance() || assignment.backup == self ||
                         membership_.lost(assignment.backup, now));
  orphaned_since = orphaned ? std::min(orphaned_since, now) : never;

  const std::string owner = membership_.name_of_owner(assignment);
  const bool own = assignment.owner.broker() == self.broker();
  std::string reason;
  if (able && inherits && (lost || standing.faster)) {
    reason = lost ? fmt::format("it was the backup when {} was lost", owner)
                  : fmt::format("it overtook {}, which kept lagging", owner);
  } else if (orphaned && now - orphaned_since >= timeout_of(assignment) &&
             (own || (ready() && standing.may_adopt()))) {
    reason = own ? "it started again with its broker"
                 : fmt::format("it started again after {} was lost with no backup left", owner);
  }
  if (reason.empty()) {
    ownership_.withdraw(assignment.key);
  } else {
    ownership_.propose(membership_.hand_over(assignment, self, standing.inherits.value_or(0),
                                             std::move(reason), now),
                       now);
  }
  if (membership_.up(assignment.owner) || !able) return never;
  return now + (inherits || own ? succession_step : turn_length / 4);
}

}  // namespace plait::qos

#include "broker/queries/units/succession.hpp"

namespace plait::broker::queries {
namespace {

/// Longer than it takes an owner that is cut off to notice, and to hold its results.
constexpr Duration orphan_patience = 10s;
constexpr Duration turn_length = 1s;
constexpr Duration succession_step = 50ms;

bool may_adopt(const Context& context, const Definition& definition) {
  try {
    const RightsPtr rights = rights_for(context.services, definition);
    for (const std::string& pattern : definition.sources)
      rights->require(Action::subscribe, pattern);
  } catch (const protocol::Refusal&) {
    return false;
  }
  return context.services.readiness.ready() && context.host.size() < max_queries &&
         context.liveness.hosting(context.liveness.self().broker());
}

Duration patience_of(const Context& context, const Seat& seat) {
  const Liveness& liveness = context.liveness;
  const Holder self = liveness.self();
  const bool no_backup =
      seat.backup == Holder() || seat.backup == self || liveness.ended(seat.backup);
  const Duration wait =
      liveness.ended(seat.owner) && no_backup
          ? 0s
          : std::max(orphan_patience, 2 * context.services.options.overlay.down_after);
  if (seat.owner.broker() == self.broker()) return wait;
  const auto rank =
      std::ranges::find(seat.voters, self.broker(), &letters::Voter::broker) - seat.voters.begin();
  return wait + (1 + rank) * turn_length;
}

}  // namespace

Instant Succession::advance(Context& context, const Definition& definition, const Seat& seat,
                            const Standby* standby, Instant now) {
  const Liveness& liveness = context.liveness;
  const Holder self = liveness.self();
  const bool inherits = standby != nullptr && standby->backs(seat) && standby->whole();
  const bool lost = liveness.lost(seat.owner, now);
  const bool able = !context.closing && liveness.can_decide(seat);
  const bool orphaned =
      able && lost && !inherits &&
      (seat.backup == Holder() || seat.backup == self || liveness.lost(seat.backup, now));
  orphaned_since_ = orphaned ? std::min(orphaned_since_, now) : never;

  const std::string owner = context.name_of_owner(seat);
  const bool own = seat.owner.broker() == self.broker();
  std::string reason;
  if (able && inherits && (lost || standby->faster())) {
    reason = lost ? fmt::format("it was the backup when {} was lost", owner)
                  : fmt::format("it overtook {}, which kept lagging", owner);
  } else if (orphaned && now - orphaned_since_ >= patience_of(context, seat) &&
             (own || may_adopt(context, definition))) {
    reason = own ? "it started again with its broker"
                 : fmt::format("it started again after {} was lost with no backup left", owner);
  }
  if (reason.empty()) {
    context.seats.withdraw(seat.key);
  } else {
    context.seats.propose(
        context.seat_for(seat, self, inherits ? standby->tenure() : 0, std::move(reason), now),
        now);
  }
  if (liveness.up(seat.owner) || !able) return never;
  return now + (inherits || own ? succession_step : turn_length / 4);
}

}  // namespace plait::broker::queries

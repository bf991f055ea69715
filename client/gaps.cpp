#include "client/gaps.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait {

std::string to_string(const Gap& gap) {
  const std::string from = gap.origin.empty() ? "" : " from " + protocol::printable(gap.origin);
  if (gap.cause == GapCause::unreachable)
    return fmt::format("the history{} is unreachable for now: {}", from, gap.reason);
  if (gap.count == 0) return fmt::format("messages{} may have been lost: {}", from, gap.reason);
  return fmt::format("up to {} message{}{} lost: {}", gap.count, gap.count == 1 ? "" : "s", from,
                     gap.reason);
}

std::string to_string(const BudgetNotice& notice) {
  const std::string origin = protocol::printable(notice.origin);
  if (notice.met) return fmt::format("a path from {} meets the budget again", origin);
  return fmt::format("no path from {} meets the budget of {}; the fastest takes {:.1f} ms", origin,
                     protocol::format_duration(notice.budget), protocol::to_millis(notice.fastest));
}

namespace client {

Gap make_gap(wire::GapCause cause, std::uint64_t count, std::string origin) {
  const auto gap = [&](GapCause known, const char* reason) {
    return Gap{known, count, std::move(origin), reason};
  };
  switch (cause) {
    case wire::GapCause::slow_consumer:
      return gap(GapCause::slow_consumer, "the subscriber did not keep up");
    case wire::GapCause::origin_overflow:
      return gap(GapCause::origin_overflow, "the publisher's broker ran out of buffer");
    case wire::GapCause::expired:
      return gap(GapCause::expired, "they could not be delivered in time");
    case wire::GapCause::origin_lost:
      return gap(GapCause::origin_lost, "the publisher's broker was lost");
    case wire::GapCause::publisher_moved:
      return gap(GapCause::publisher_moved, "a publisher moved to another broker");
    case wire::GapCause::retention:
      return gap(GapCause::retention, "they outlived their topic's retention");
    case wire::GapCause::unreachable:
      return gap(GapCause::unreachable, "no broker that holds it answers");
    case wire::GapCause::query_loss:
      return gap(GapCause::query_loss,
                 "the query that publishes them lost state, or left rows out");
    default:
      return gap(GapCause::other, "the broker gave a cause that this release does not know");
  }
}

void widen(Gap& gap, const Gap& next) {
  gap.count = gap.count == 0 || next.count == 0 ? 0 : gap.count + next.count;
  if (gap.origin != next.origin) gap.origin.clear();
}

}  // namespace client
}  // namespace plait

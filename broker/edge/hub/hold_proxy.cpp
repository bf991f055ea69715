#include "broker/edge/hub/hold_proxy.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t max_edge_holds = 64;
constexpr std::size_t max_held_publishers = 1024;

}  // namespace

void HoldProxy::handle(const wire::HoldsT& note, Instant now) {
  link_.spend(20us + (1us * static_cast<int>(note.holds.size())));
  const Rights& rights = *session_.rights;
  std::set<BrokerId> origins = downstream_.origins(now);
  std::set<routing::ShareId> busy;
  std::vector<wire::HoldT> holds;
  for (const wire::HoldT& hold : note.holds) {
    if (hold.share != 0) {
      busy.insert(routing::ShareId{hold.share});
      continue;
    }
    protocol::check_received([&] { protocol::check_pattern(hold.pattern); });
    std::vector<std::string> patterns = rights.rules_on(Action::subscribe, true, hold.pattern);
    if (rights.unrestricted()) patterns = {hold.pattern};
    for (const std::string& rule : patterns) {
      wire::HoldT own{.pattern = protocol::intersection(rule, hold.pattern),
                      .credit = (std::min(hold.credit, qos::RemoteHolds::ample) + origins.size()) /
                                (origins.size() + 1)};
      if (hold.publishers.size() <= max_held_publishers) own.publishers = hold.publishers;
      if (holds.size() < max_edge_holds && rights.allows(Action::subscribe, own.pattern))
        holds.push_back(std::move(own));
    }
  }
  interests_.mark_busy(busy);

  const bool grants = holds.empty() || std::ranges::any_of(holds, &wire::HoldT::credit);
  progressed_at_ = grants ? now : std::min(progressed_at_, now);
  if (now - progressed_at_ > 2 * stuck_after_) holds.clear();
  wire::HoldsT own{.number = static_cast<std::uint64_t>(now.time_since_epoch().count())};
  if (origins.erase(hub_) > 0) own.holds = holds;
  own_origin_.handle_note(link_.id, own, now);
  holds_.handle_edge(link_.id, std::move(holds), std::move(origins), now);
}

}  // namespace plait::broker::edge

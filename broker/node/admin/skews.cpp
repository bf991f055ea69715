#include "broker/node/admin/skews.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "protocol/base/errors.hpp"

namespace plait::broker::admin {
namespace {

constexpr Duration skew_interval = 1s;
/// A smaller skew, or change of one, is not announced.
constexpr Duration notable_skew = 500ms;

std::string skew_key(std::string_view broker) {
  return fmt::format("skew/{}", broker);
}

/// The value is a JSON object of milliseconds by neighbour.
Duration announced_skew(const overlay::Registry& registry, std::string_view from,
                        std::string_view to) {
  const wire::RegistryEntryT* entry = registry.find(skew_key(from));
  if (entry == nullptr) return 0s;
  boost::json::error_code error;
  const boost::json::value skews = boost::json::parse(entry->value, error);
  const boost::json::value* skew = skews.is_object() ? skews.get_object().if_contains(to) : nullptr;
  if (skew == nullptr || !skew->is_int64()) return 0s;
  constexpr std::int64_t widest = std::chrono::years(100) / 1ms;
  return std::chrono::milliseconds(std::clamp(skew->get_int64(), -widest, widest));
}

}  // namespace

std::optional<Duration> Skews::of(BrokerId broker) const {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  const std::vector<BrokerId> path = link_state.path_to(broker);
  if (path.size() == 1) return 0s;
  const overlay::Link* link = path.empty() ? nullptr : overlay_.links().find(path[1]);
  std::optional<Duration> skew = link != nullptr ? link->transport.wall().skew() : std::nullopt;
  for (std::size_t hop = 2; skew && hop < path.size(); ++hop) {
    *skew += announced_skew(overlay_.registry(), link_state.name_of(path[hop - 1]),
                            link_state.name_of(path[hop]));
  }
  return skew;
}

void Skews::advance(Now now) {
  for (auto& [peer, link] : overlay_.links().all()) link.transport.wall().set_clocks(now);
  if (now.steady < announce_at_) return;
  announce_at_ = now.steady + skew_interval;
  const std::string& self = overlay_.self().name;
  boost::json::object skews;
  bool changed = false;
  for (const auto& [peer, link] : overlay_.links().all()) {
    const Duration old = announced_skew(overlay_.registry(), self, link.name);
    const Duration skew = link.transport.wall().skew().value_or(old);
    changed = changed || std::chrono::abs(skew - old) > notable_skew;
    if (std::chrono::abs(skew) > notable_skew) skews[link.name] = skew / 1ms;
  }
  if (!changed) return;
  try {
    overlay_.write_registry(skew_key(self), boost::json::serialize(skews), now.wall);
  } catch (const protocol::InputError&) {
    // The registry is full, and it is tried again.
    return;
  }
}

}  // namespace plait::broker::admin

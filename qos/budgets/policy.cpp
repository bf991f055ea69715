#include "qos/budgets/policy.hpp"

#include <array>

#include <boost/algorithm/string/predicate.hpp>

#include "protocol/base/choice.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/units.hpp"

namespace plait::qos {
namespace {

// In the order of the enumerations.
constexpr auto routing_names = std::to_array<std::string_view>(
    {"direct", "best", "reactive", "multipath", "adaptive", "coded"});
constexpr auto delivery_names = std::to_array<std::string_view>({"reliable", "timely", "durable"});

}  // namespace

RoutingMode parse_routing(std::string_view text) {
  return protocol::parse_choice<RoutingMode>("routing mode", routing_names, text);
}

Delivery parse_delivery(std::string_view text) {
  return protocol::parse_choice<Delivery>("delivery", delivery_names, text);
}

Duration parse_retention(std::string_view text) {
  if (boost::iequals(text, "none")) return 0s;
  const Duration age = protocol::parse_duration(text);
  if (age < 1s || age > 36'500 * 24h)
    throw protocol::InputError("a retention is from 1s to 36500d, or none");
  return age;
}

std::size_t parse_retention_size(std::string_view text) {
  if (boost::iequals(text, "none")) return 0;
  const std::size_t size = protocol::parse_size(text);
  if (size < 1 * KiB) throw protocol::InputError("a retention's size is at least 1KiB, or none");
  return size;
}

std::optional<Duration> parse_budget(std::string_view text) {
  if (boost::iequals(text, "none")) return std::nullopt;
  return protocol::check_budget(protocol::parse_duration(text));
}

std::string_view to_string(RoutingMode mode) {
  return routing_names.at(static_cast<std::size_t>(mode));
}

std::string_view to_string(Delivery delivery) {
  return delivery_names.at(static_cast<std::size_t>(delivery));
}

Duration parse_ack_timeout(std::string_view text) {
  const Duration timeout = protocol::parse_duration(text);
  if (timeout < 10ms || timeout > 30 * 24h)
    throw protocol::InputError(fmt::format("{} is not from 10ms to 30d", protocol::quote(text)));
  return timeout;
}

}  // namespace plait::qos

// What a user declares for the topics under a pattern.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/time.hpp"

namespace plait::qos {

enum class RoutingMode : std::uint8_t { direct, best };
enum class Delivery : std::uint8_t { reliable };

struct Policy {
  /// Empty in the policy of the topics that no pattern names.
  std::string pattern;
  RoutingMode routing = RoutingMode::best;
  Delivery delivery = Delivery::reliable;

  bool operator==(const Policy&) const = default;
};

inline constexpr std::size_t max_policies = 1000;

/// Each takes any letter case, and throws InputError with a suggestion.
RoutingMode parse_routing(std::string_view text);
Delivery parse_delivery(std::string_view text);

std::string_view to_string(RoutingMode mode);
std::string_view to_string(Delivery delivery);

}  // namespace plait::qos

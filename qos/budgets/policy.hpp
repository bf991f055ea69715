// What a user declares for the topics under a pattern.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace plait::qos {

enum class RoutingMode : std::uint8_t { direct, best, reactive, multipath, adaptive, coded };
enum class Delivery : std::uint8_t { reliable, timely, durable };

/// What each log of a durable topic keeps. Zero is no limit.
struct Retention {
  Duration age = 7 * 24h;
  std::size_t size = 0;

  bool operator==(const Retention&) const = default;
};

struct Policy {
  /// Empty in the policy of the topics that no pattern names.
  std::string pattern;
  RoutingMode routing = RoutingMode::adaptive;
  Delivery delivery = Delivery::reliable;
  std::optional<Duration> budget{};
  /// How many routes carry a copy under `multipath`, or a stripe under `coded`.
  std::optional<std::size_t> paths{};
  Retention retention{};
  /// How many brokers store a durable message before it is acknowledged.
  std::size_t copies = 1;
  /// For work queues: how long a member has for a job, and how often a job is tried.
  Duration ack_timeout = 30s;
  std::size_t max_deliveries = 5;

  [[nodiscard]] bool has_paths() const {
    return routing == RoutingMode::multipath || routing == RoutingMode::coded;
  }
  [[nodiscard]] std::size_t path_count() const {
    return paths.value_or(routing == RoutingMode::coded ? 4 : 2);
  }
  bool operator==(const Policy&) const = default;
};

inline constexpr std::size_t max_policies = 1000;
inline constexpr std::size_t max_paths = 8;
inline constexpr std::size_t max_copies = 8;
inline constexpr std::size_t most_deliveries = 1'000'000;

/// Each throws InputError with the cause. Words take any letter case.
RoutingMode parse_routing(std::string_view text);
Delivery parse_delivery(std::string_view text);
/// "none" is no limit.
Duration parse_retention(std::string_view text);
std::size_t parse_retention_size(std::string_view text);
Duration parse_ack_timeout(std::string_view text);
/// "none" is no budget.
std::optional<Duration> parse_budget(std::string_view text);

std::string_view to_string(RoutingMode mode);
std::string_view to_string(Delivery delivery);

}  // namespace plait::qos

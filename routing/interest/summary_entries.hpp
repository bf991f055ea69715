// What a summary lists besides interests, and how each kind of entry goes on the wire.
#pragma once

#include <string>

#include <wire_generated.h>

#include "protocol/base/ids.hpp"
#include "routing/fields/field_check.hpp"
#include "routing/interest/summary.hpp"

namespace plait::routing {

/// A subscriber's request for a budget on a pattern. Unlike an interest, it is never widened.
struct RequestedBudget {
  std::string pattern;
  Duration budget;

  auto operator<=>(const RequestedBudget&) const = default;
};

/// How many different requested budgets one broker may have.
inline constexpr std::size_t max_budgets = 256;

/// A query's request to hear how far event time has come on a pattern, whatever its filter lets by.
struct Watch {
  std::string pattern;
  /// The expression that gives a message's time.
  std::string clock;

  auto operator<=>(const Watch&) const = default;
};

/// Different watches that one broker may have, and the length of a clock.
inline constexpr std::size_t max_watches = 128;
inline constexpr std::size_t max_clock_size = 1 * KiB;

/// What members of a shared group want. It is never widened either, because an origin gives a
/// message to one broker of the group, which therefore has to want it.
struct Share {
  GroupId group;
  Interest interest;

  auto operator<=>(const Share&) const = default;
};

/// Names a share at one broker. A group's id covers the pattern.
enum class ShareId : std::uint64_t { none };

inline ShareId share_id(GroupId group, std::string_view filter) {
  return ShareId{static_cast<std::uint64_t>(group) + protocol::stable_hash(filter)};
}

/// Different shares that one broker may have, and the size of their patterns and filters together.
inline constexpr std::size_t max_shares = 10'000;
inline constexpr std::size_t max_share_bytes = 1 * MiB;

inline wire::InterestT to_wire(const Share& share, bool away) {
  return {.pattern = share.interest.pattern,
          .filter = share.interest.filter,
          .group = share.group,
          .away = away};
}

inline wire::InterestT to_wire(const Interest& interest) {
  return {.pattern = interest.pattern, .filter = interest.filter};
}

inline wire::InterestT to_wire(const RequestedBudget& requested) {
  return {.pattern = requested.pattern, .budget_us = protocol::to_micros(requested.budget)};
}

inline wire::InterestT to_wire(const Watch& watch) {
  return {.pattern = watch.pattern, .clock = watch.clock};
}

}  // namespace plait::routing

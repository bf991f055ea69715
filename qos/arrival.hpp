// What the lanes hand to a broker's own subscribers, and what they need to know in return.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "protocol/batch.hpp"
#include "qos/claims.hpp"
#include "qos/lane_key.hpp"
#include "qos/slice.hpp"
#include "qos/terms.hpp"

namespace plait::qos {

/// The names of the brokers that a message passed, from its origin to here.
using Trail = std::shared_ptr<const std::vector<std::string>>;

/// Ages that have crossed links are exact only to this.
inline constexpr Duration age_error = 250ms;

/// An unbroken stretch of a publisher's sequences that one origin took.
struct ProducerEpoch {
  /// 0 for a publisher's first epoch.
  std::uint64_t first_sequence = 0;
  /// The epoch's age when the origin took the batch.
  Duration age{};
  /// The batch is its publisher's retry, so an earlier epoch may have had it too.
  bool retry = false;
  /// Both as in wire::Data.
  std::uint64_t hole_end = 0;
  bool overtakes = false;
};

/// The `hole_end` of an epoch without holes. No sequence is lower.
inline constexpr std::uint64_t no_hole = 1;

/// Replaces a first epoch for messages that an origin's previous incarnation left in its store.
/// Their publisher may repeat them to the new one, and no real epoch begins with this sequence.
inline constexpr std::uint64_t resent_epoch = 1;

struct Arrival {
  protocol::BatchPtr batch;
  protocol::Selection wanted;
  /// When the origin took the batch, on this broker's clock.
  Instant born;
  Trail trail;
  ProducerEpoch epoch{};
  Terms terms{};
  /// Null if no shared group here is to get any.
  ClaimsPtr claims{};
  /// Its origin took it for an earlier incarnation of this broker.
  bool inherited = false;
  /// As in wire::Destination.
  std::uint32_t latest_of = 0;

  [[nodiscard]] bool for_groups_only() const { return claims && claims->exclusive; }
  [[nodiscard]] Instant expiry() const { return terms.expiry(born); }
};

struct Loss {
  /// Whose topics may be affected; empty for any.
  std::string_view pattern{};
  std::string_view origin{};
  wire::GapCause cause;
  /// 0 for an unknown number.
  std::uint64_t count = 0;
  /// The messages are in a log.
  bool durable = false;
  /// As far as is known, the origin never took a publish.
  bool unlikely = false;
  /// If there are any, they take the place of `pattern`.
  std::span<const std::string> patterns{};
  /// Subscriptions that were confirmed before the first, or after the second, have missed nothing.
  Instant confirmed_since = Instant::min();
  Instant confirmed_until = never;
  /// Subscriptions that overlap one of these have been told already.
  std::span<const std::string> told{};

  /// Whether `test` holds for a pattern that may be affected.
  template <class Test>
  [[nodiscard]] bool any_pattern(const Test& test) const {
    return patterns.empty() ? pattern.empty() || test(pattern)
                            : std::ranges::any_of(patterns, test);
  }
};

class Subscribers {
 public:
  Subscribers() = default;
  Subscribers(const Subscribers&) = delete;
  Subscribers& operator=(const Subscribers&) = delete;
  virtual ~Subscribers() = default;

  /// Returns the messages that it has delivered. They are the first, and all unless they alone take
  /// more than a slice.
  virtual protocol::Selection deliver(LaneKey lane, const Arrival& arrival, Slice& slice,
                                      Instant now) = 0;
  virtual void report(const Loss& loss, Instant now) = 0;
  /// Whether the broker is so short of time or memory that the whole lane has to wait.
  [[nodiscard]] virtual bool hold(LaneKey lane) const = 0;
  /// Whether the lane has to wait before these messages, for a gap that may have to precede them.
  [[nodiscard]] virtual bool awaits_gap(LaneKey /*lane*/, const Arrival& /*next*/) const {
    return false;
  }
  /// For one that passes messages on, and answers for them until they have arrived: how many
  /// deliveries of the lane it has taken, and how many of those are settled. A lane is
  /// acknowledged only as far as that.
  struct Custody {
    std::uint64_t taken = 0;
    std::uint64_t settled = 0;
  };
  [[nodiscard]] virtual Custody custody(LaneKey /*lane*/) const { return {}; }
};

}  // namespace plait::qos

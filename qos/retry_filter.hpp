// Makes a retried publish harmless. A publisher that loses its broker repeats at the next one what
// was not acknowledged, and the first broker may have sent some of it on. The two copies come in
// different origins' lanes, so only the publisher's own sequence shows that they are the same.
//
// Within a lane, a publisher's sequences rise. For each publisher this remembers the spans that its
// last few origins have delivered, and lets through only what comes after them. A span lies
// within one stay, so whatever falls inside it went through its origin.
//
// Two origins with different policies put one batch into different lanes. For that case the last
// few batches are also remembered one by one.
#pragma once

#include <set>

#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "qos/arrival.hpp"

namespace plait::qos {

class RetryFilter {
 public:
  /// A publisher is remembered for at least `memory`, or until this many others have been seen.
  static constexpr std::size_t max_publishers = 100'000;

  explicit RetryFilter(Duration memory) : memory_(memory) {}

  enum class Verdict : std::uint8_t {
    fresh,
    repeat,
    /// Later messages have been delivered, so these can only be reported as lost.
    overtaken,
  };
  /// The subscriptions, each with its client, that have been told of one move.
  using Warned = std::set<std::pair<PublisherId, SubscriptionId>>;

  struct Result {
    Verdict verdict;
    /// Set if these are fresh, and messages from before their stay may still be missing. Valid
    /// until the next call.
    Warned* warned = nullptr;
  };
  Result check(LaneKey lane, const Arrival& arrival, Instant now);

 private:
  struct Span {
    Incarnation origin;
    std::uint64_t stay;
    std::uint64_t first;
    std::uint64_t end;
    /// Nothing shows that all which came before its stay has arrived.
    bool after_hole;
    Warned warned;
  };
  using Spans = boost::container::small_vector<Span, 1>;

  struct Passed {
    Incarnation origin;
    std::uint64_t first_sequence;
    protocol::Selection messages;
  };

  struct History {
    boost::container::flat_map<LaneId, Spans> lanes;
    /// A ring, in which `batches` counts the writes.
    std::vector<Passed> recent;
    std::size_t batches = 0;

    [[nodiscard]] bool has_passed(Incarnation origin, const Arrival& arrival) const;
    void remember(Incarnation origin, const Arrival& arrival);
  };

  History& history_of(PublisherId publisher, Instant now);

  Duration memory_;
  /// Two generations: the older is dropped whole, which needs no bookkeeping per publisher.
  boost::unordered_flat_map<PublisherId, History> young_;
  boost::unordered_flat_map<PublisherId, History> old_;
  Instant ages_at_;
};

}  // namespace plait::qos

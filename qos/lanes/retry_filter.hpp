// Makes a retried publish harmless. A publisher that loses its broker repeats at the next one what
// was not acknowledged, and the first broker may have sent some of it on. The two copies come in
// different origins' lanes, so only the publisher's own sequence shows that they are the same.
//
// The first broker may also have died with messages that it had acknowledged. So this follows each
// producer epoch, to see whether it begins where an earlier one was seen to end.
#pragma once

#include <set>

#include "protocol/sequences.hpp"
#include "protocol/stream_marks.hpp"
#include "qos/arrival.hpp"

namespace plait::qos {

class RetryFilter {
 public:
  /// `memory` is how long the overlay keeps messages for a broker that is out of reach.
  explicit RetryFilter(Duration memory) : memory_(memory) {}

  /// The subscriptions, each with its client, that have been told of one move.
  using Warned = std::set<std::pair<PublisherId, SubscriptionId>>;

  struct Result : protocol::StreamMarks::Sorted {
    /// Set if some are fresh, and messages from before their epoch may still be missing. Valid
    /// until the next call.
    Warned* warned = nullptr;
    /// Why some are overtaken: the publisher went on elsewhere, or its broker restarted.
    wire::GapCause cause = wire::GapCause::publisher_moved;
    /// Our earlier incarnation may have delivered the fresh ones without saving a mark.
    bool maybe_seen = false;
  };
  Result check(LaneKey lane, const Arrival& arrival, Instant now);
  /// For the messages that a group has claimed here. This broker may have had them before for
  /// other subscribers, while the group's copies went to a broker that has lost them.
  protocol::StreamMarks::Sorted check_claim(LaneKey lane, const Arrival& arrival, GroupId group);

  /// The filter's state for one publisher's topic, as it is kept through a restart.
  struct Memory {
    protocol::StreamMarks::Stream stream;
    LaneKey lane;
    std::uint64_t epoch_first;
    protocol::StreamMarks::Mark mark{};
  };
  /// Fills in the mark.
  void recall(Memory& memory) { memory.mark = marks_[memory.stream]; }
  void restore(const Memory& memory);

 private:
  /// What one producer epoch has delivered in one lane and its side lanes.
  struct Span {
    Incarnation origin;
    std::uint64_t epoch;
    std::uint64_t end;
    /// Nothing shows that all which came before this epoch has arrived.
    bool after_hole;
    /// All earlier epochs came from earlier incarnations of the same broker.
    bool restarted;
    Warned warned;
    /// The first sequence that no earlier incarnation of this broker can have had, or 0.
    std::uint64_t first_unseen = 0;
  };
  using Spans = boost::container::small_vector<Span, 1>;

  bool is_unseen(LaneKey lane, const wire::Provenance& provenance);
  Span& span_of(LaneKey lane, BrokerId origin, PublisherId publisher, std::uint64_t epoch);

  Duration memory_;
  protocol::StreamMarks marks_;
  protocol::Generations<std::pair<PublisherId, LaneId>, Spans> spans_{50'000};
};

}  // namespace plait::qos

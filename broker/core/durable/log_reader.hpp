// One subscription's place in each log that concerns it.
//
// A cursor is *live* while the log's lane brings it every message. Whatever breaks that (a replay,
// a full outbox, a loss on the way, a restart) leaves the cursor where it is, and it fetches pages
// from the log until it has caught up with the lane again. Offsets drop whatever comes both ways.
#pragma once

#include <list>
#include <set>

#include "broker/core/session_link.hpp"
#include "broker/store/message_ids.hpp"
#include "protocol/base/generations.hpp"
#include "protocol/batch.hpp"
#include "protocol/position.hpp"
#include "protocol/sequences.hpp"
#include "qos/arrival.hpp"
#include "qos/control/request.hpp"

namespace plait::broker {
struct Session;
}

namespace plait::broker::durable {

/// What a subscriber asks of the durable topics.
struct Replay {
  protocol::Position from{};
  /// With it, only durable messages from before then are wanted.
  std::optional<WallTime> until{};
  /// An acknowledged position under this name takes the place of `from`, unless that is `resumed`.
  std::string name{};
  bool resumed = false;
};

/// The first entry that a reader meets of a publisher's later producer epoch. See log_order.hpp.
struct Stop {
  PublisherId publisher;
  std::uint64_t sequence;
  WallTime taken;
  /// The reader has had the message before that epoch, under the same policy.
  bool seamless;
};

struct Cursor {
  std::string origin;
  /// Tells this log's messages from those of its origin's other logs.
  LaneId lane;
  /// The next offset to read. Until that is known, the reader's `since` stands for it.
  std::optional<std::uint64_t> next{};
  /// As in Position::earlier.
  std::uint64_t earlier = 0;
  /// Set while the cursor asks about `earlier`: `next` is in a lost branch, and this is the lowest
  /// offset to go back to.
  std::optional<std::uint64_t> floor{};
  /// Where it was when it last went back, or 0.
  std::uint64_t reached = 0;
  /// The incarnation of the origin whose lane it takes; none unless it is live.
  Incarnation live{};
  /// How far each incarnation's lane has gone while the cursor was not live. The incarnation that
  /// makes it live again drops the others, whose offsets may be from a lost branch.
  std::map<Incarnation, std::uint64_t> passed_over{};
  /// The origin's wall clock cannot be trusted with `since`, so it asks by age.
  bool by_age = false;
  /// Set while it waits before that entry.
  std::optional<Stop> stop{};
  /// When the origin took the last entry that a page gave it.
  WallTime passed{};

  qos::RequestId request_id{};
  std::uint32_t page_size = 0;
  Instant resting_until{};
  /// The holders that have no more to give, for as long as the overlay stays as it is.
  std::set<BrokerId> exhausted{};
  /// One of those holders gave all that it had.
  bool drained = false;
  /// The subscriber gets a gap if the log turns out to be cut short.
  bool established = false;
  /// The cursor may be from before a rollback was known, and so have gone past LogRecord::branch.
  bool may_lack_branch = false;
  /// The cursor has reached the log's end at least once.
  bool caught_up = false;
  /// Nothing more can come.
  bool finished = false;
  /// The subscriber has been told that no holder can be reached.
  bool stranded = false;
  /// The offsets that have been searched and those that remain, for its progress.
  std::uint64_t searched = 0;
  std::uint64_t left = 0;

  [[nodiscard]] bool behind() const { return live == Incarnation::none && !finished; }
  /// It is behind, and has not found that there is nothing to be had for now.
  [[nodiscard]] bool has_more() const { return behind() && resting_until == Instant(); }
  /// Whether the cursor has moved back, and had read up to `end` in the leader epoch that it left.
  [[nodiscard]] bool has_had(std::uint64_t end) const {
    return end <= reached && reached - end < protocol::least_offset_jump;
  }
  void move_to(std::uint64_t offset);
  void move_back(std::uint64_t offset);
  /// Whether `earlier` shows better where it parted from a branch than `fork`, a guess by clocks.
  [[nodiscard]] bool knows_fork_better(std::uint64_t fork) const;
};

struct LogReader {
  SessionLink session;
  SubscriptionId id;
  Replay replay;
  /// It names `from` or a name, and is not just a subscriber to live messages.
  bool replaying = false;

  std::map<LogId, Cursor> cursors{};
  /// Where it began. Its `since` is set once it has begun.
  protocol::Position start{};
  /// That `since` on the steady clock, unless it is in the future or by an unknown clock.
  std::optional<Instant> began{};
  std::uint64_t summary_version = 0;
  /// Every topic of its pattern is durable.
  bool durable = false;
  bool paused = false;
  /// Its subscription cannot be confirmed before its start is known and, if it is named, saved.
  bool starting = true;
  bool saving = false;
  /// It is on DurableDelivery's list of readers that are starting or behind.
  bool listed = false;

  /// The sequences that one epoch of a publisher has had in one log.
  struct ProducerEpoch {
    LogId log;
    /// The hash of the log's pattern.
    std::uint64_t policy;
    std::uint64_t epoch_first;
    std::uint64_t first;
    /// Its origin marks holes, so `sequences` also filters retries in the logs of other policies.
    bool exact = true;
    protocol::SequenceSet sequences{};
  };
  /// Null unless two of its logs can have the same topic, or there are results of a query.
  std::unique_ptr<protocol::Generations<PublisherId, std::vector<ProducerEpoch>>> epochs{};
  /// For a work queue: the messages that it has left out as repeats, in the order of each log.
  std::map<LogId, std::list<protocol::SequenceRange>> repeats{};
  /// The log in which it has met each of the latest ids. Null unless there are `epochs` and ids.
  std::unique_ptr<protocol::Generations<store::IdDigest, LogId>> ids{};
  struct Policy {
    std::string pattern;
    std::uint64_t hash;
  };
  std::map<LogId, Policy> policies{};

  /// The part of `run` to deliver, of a batch that came in the lane of incarnation `sender`.
  wire::Run take_live(Incarnation sender, const protocol::Batch& batch, wire::Run run,
                      bool has_room);
  void watch_epochs();
  /// Nothing unless the batch begins a later producer epoch, as far as this reader knows.
  std::optional<Stop> stop_for(const protocol::Batch& batch, std::uint64_t epoch_first);
  /// Whether a batch from a lane has to be left to the pages, for another log to go first.
  bool may_overtake(const protocol::Batch& batch, std::uint64_t epoch_first);
  /// Leaves out the retries and duplicates whose firsts another origin's log has delivered.
  protocol::Selection without_retries(const protocol::Batch& batch, const qos::ProducerEpoch& epoch,
                                      wire::Run run);
  protocol::Selection duplicates_among(const protocol::Batch& batch,
                                       const protocol::Selection& messages);

  /// A new replay first finds where it starts in each log, and is confirmed with those offsets.
  /// What retention takes from then on is a gap, even if the reader has had no message of that log
  /// yet.
  [[nodiscard]] bool seeks_start() const;
  [[nodiscard]] bool behind() const;
  /// Its stretch of history has been read to the end.
  [[nodiscard]] bool finished() const { return replay.until && !starting && !behind(); }
  /// How far it has put messages into its outbox.
  [[nodiscard]] protocol::Position position() const;
};

using LogReaderPtr = std::shared_ptr<LogReader>;

/// Null if its subscription or its session has ended.
inline LogReaderPtr lock_alive(const std::weak_ptr<LogReader>& weak) {
  LogReaderPtr reader = weak.lock();
  return reader && reader->session != nullptr ? reader : nullptr;
}

}  // namespace plait::broker::durable

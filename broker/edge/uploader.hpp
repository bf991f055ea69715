// Brings an edge's logs to the core. It reads each from where the core has it, and keeps a window
// of that in the topic's lane, so days of backlog take no memory and no more of the link than any
// other lane. A message keeps its publisher and sequence, so the core stores it once however often
// it comes.
//
// What the hub's rules or policies keep out is *withheld*, and is offered again when they change.
#pragma once

#include "broker/core/durable/log_writer.hpp"
#include "broker/core/queues/done_jobs.hpp"
#include "broker/edge/core_view.hpp"
#include "protocol/wire/log_entry.hpp"
#include "qos/lanes/outbound.hpp"

namespace plait::broker::edge {

class Uploader {
 public:
  /// Throws WireError if the store's record is malformed.
  Uploader(const overlay::Self& self, store::Storage& storage, durable::LogDirectory& directory,
           const durable::LogStates& states, durable::LogWriter& writer, CoreView& view,
           routing::RemoteSummaries& summaries, qos::LaneTable& table, qos::Outbound& outbound);

  /// `online` is whether a hub serves the edge, and has said what the core wants. Returns whether
  /// it has given the lanes anything.
  bool advance(bool online, Now now);
  [[nodiscard]] Instant next_deadline() const {
    return std::min(save_at_, unfinished_ ? Instant() : never);
  }
  void save();
  /// As Distributor::is_private.
  std::function<bool(const protocol::Batch&)> is_private;
  /// Whether retention has taken messages before their upload, since the last call.
  bool take_overtaken() { return std::exchange(overtaken_, false); }
  /// As LogCleaner::awaited_from.
  [[nodiscard]] std::uint64_t awaited_from(LogId log) const {
    const auto found = logs_.find(log);
    return found != logs_.end() ? found->second.uploaded : UINT64_MAX;
  }
  /// Where the messages begin that no hub has been sent.
  [[nodiscard]] protocol::Position unsent() const;
  /// They go up marked, so that the core does not give them out again.
  queues::DoneJobs& done_jobs() { return done_; }
  /// How many durable messages the core has yet to be offered, or to store.
  [[nodiscard]] std::uint64_t waiting() const;

 private:
  /// All below `end` is in the core once the stretches have been consumed.
  struct Flight {
    qos::Outbound::Fence stretches;
    std::uint64_t end;
  };
  struct Log {
    std::uint64_t uploaded = 0;
    /// The next offset to read from the store.
    std::uint64_t next = 0;
    std::string pattern{};
    std::deque<protocol::LogEntry> page{};
    bool reading = false;
    Instant resting_until{};
    std::deque<Flight> flights{};
    /// The topics that are withheld, and the offset of the first such message.
    protocol::PatternSet withheld{advertised_patterns};
    std::uint64_t withheld_from = UINT64_MAX;
    /// Below `again_until` it is read once more, for these topics alone.
    std::vector<std::string> again{};
    std::uint64_t again_until = 0;
  };

  void follow_directory();
  /// Goes back, if the core has come to want something that was withheld.
  void rewind(LogId id, Log& log);
  /// Those of the messages that are to go now. It notes the topics of the withheld ones.
  protocol::Selection choose(Log& log, const protocol::Batch& batch, qos::Slice& slice);
  void settle(LogId id, Log& log, Instant now);
  void read(LogId id, Log& log, Instant now);
  /// Whether another log that can have the same topics has an earlier entry to go.
  [[nodiscard]] bool waits_for_others(const Log& log) const;
  /// Returns false if its lanes have no room for its next entry.
  bool send_next(Log& log, qos::Slice& slice, Now now);

  const overlay::Self& self_;
  store::Storage& storage_;
  durable::LogDirectory& directory_;
  const durable::LogStates& states_;
  durable::LogWriter& writer_;
  CoreView& view_;
  qos::LaneTable& table_;
  qos::Outbound& outbound_;
  routing::Matches matches_;
  routing::BatchMatcher matcher_;

  std::map<LogId, Log> logs_;
  queues::DoneJobs done_;
  std::uint64_t followed_ = 0;
  std::uint64_t widenings_ = 0;
  Instant save_at_ = never;
  bool unfinished_ = false;
  bool overtaken_ = false;
};

}  // namespace plait::broker::edge

// Takes one scan's news from its tap as fast as the dataflow has room, and cuts it into batches.
// The batches of named queries are recorded, and each is then worked off on its own, so while the
// dataflow is busy they are cut less often, up to a twentieth of a second's work each.
#pragma once

#include "broker/queries/meter.hpp"
#include "broker/queries/tap.hpp"
#include "broker/queries/tenant.hpp"

namespace plait::broker::queries {

using query_layer::FeedId;
using query_layer::Resumption;

class Feed {
 public:
  /// Messages of one origin that equal filters on one topic have in common.
  using Substream = std::pair<std::uint64_t, BrokerId>;

  /// It enters itself in `stirred` whenever it has something to pump, or has been confirmed. Throws
  /// InputError.
  Feed(const Services& services, query_layer::Dataflow& dataflow, FeedId id, RightsPtr rights,
       std::optional<history::Replay> replay, Resumption resumption, Duration idle,
       std::set<FeedId>& stirred, Instant now);
  ~Feed() { stirred_.erase(id_); }
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  /// Each with the feed's place among its query's.
  std::map<Recorder*, std::size_t, Recorder::Order> recorders;

  /// Returns whether it has nothing left.
  bool pump(Instant now);
  /// When pump() has work, if no event comes first.
  [[nodiscard]] Instant next_deadline() const;
  /// Of the `stalled` origins, those that it has heard count as unreachable too.
  void tick(query_layer::Tick tick, const std::set<BrokerId>& stalled, Instant now);
  /// Gives a new scan the grace that the tick has.
  void prime(const query_layer::Tick& tick, Instant now);

  /// Of a confirmed feed: how far the dataflow has been given its input.
  [[nodiscard]] letters::FeedStateT state(Instant now) const;
  /// The dataflow has been given all up to that serial of the tap's outbox.
  [[nodiscard]] bool has_read(std::uint64_t serial) const {
    return start_.backlog.empty() && tap_.outbox().written() >= serial;
  }
  /// Until then it reads on, however far behind the dataflow is.
  void hurry(std::uint64_t serial) { hurried_to_ = serial; }
  [[nodiscard]] const Tap& tap() const { return tap_; }
  /// When each source that has a time was last heard, or could not be.
  std::map<query_layer::Source, Instant> sources;
  /// In bytes.
  [[nodiscard]] const Meter<Substream>& meter() const { return meter_; }

 private:
  [[nodiscard]] bool has_room() const;
  /// Returns whether it has found that it may have missed messages.
  bool own_up();
  std::optional<query_layer::News> take(Instant now);
  void add(query_layer::News news, Instant now);
  void measure(const query_layer::Messages& messages, Instant now);
  void cut(Instant now);
  void announce_logs();
  void retire_logs();

  const Services& services_;
  query_layer::Dataflow& dataflow_;
  FeedId id_;
  std::set<FeedId>& stirred_;
  bool timed_;
  Duration idle_;
  Tap tap_;
  /// What is left of it. Its frontier has the streams that may still repeat what was read before.
  Resumption start_;
  /// The operators' clock, less this broker's.
  Duration clock_offset_;
  /// The loss is told again after the news that may lie before it.
  bool loss_follows_ = false;

  std::vector<query_layer::News> batch_;
  std::size_t batch_bytes_ = 0;
  /// How long the batch should keep the workers busy, and each of its messages.
  Duration batch_time_{};
  Duration message_time_{};
  Instant cut_at_;
  /// It gives a busy dataflow no more until then.
  Instant fed_until_;
  /// The last batch was full before the news ran out.
  bool has_more_ = false;
  std::optional<std::uint64_t> hurried_to_;
  Instant pumped_at_;
  bool lagging_ = false;

  protocol::Position position_;
  query_layer::Frontier frontier_;
  query_layer::Speakers speakers_;
  /// The logs whose history holds the windows open, and those that have done so.
  std::set<LogId> expected_;
  std::set<LogId> announced_;
  bool ended_ = false;

  std::uint64_t filter_hash_;
  Meter<Substream> meter_;
};

}  // namespace plait::broker::queries

// Takes one scan's news from its SourceReader as fast as the dataflow has room, and cuts it into
// batches. The batches of named queries are recorded, and each is then worked off on its own, so
// while the dataflow is busy they are cut less often, up to a twentieth of a second's work each.
#pragma once

#include "query_layer/cluster/clock_skews.hpp"
#include "query_layer/cluster/meter.hpp"
#include "query_layer/cluster/missing_sources.hpp"
#include "query_layer/cluster/sink.hpp"
#include "query_layer/cluster/source_reader.hpp"

namespace plait::query_layer {

class Feed {
 public:
  /// Messages of one origin that equal filters on one topic have in common.
  using Substream = std::pair<std::uint64_t, BrokerId>;

  /// The feed enters itself in `stirred` whenever it has something to pump, or has been confirmed.
  /// Throws InputError.
  Feed(overlay::LinkStateDatabase& link_state, ClockSkews& skews, Dataflow& dataflow, FeedId id,
       const Account& account, const std::optional<StartPoint>& replay, Resumption resumption,
       const TimeOptions& time, std::set<FeedId>& stirred, Instant now);
  ~Feed() { stirred_.erase(id_); }
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  /// The recorded queries that read this feed, each with the feed's index among its own.
  std::map<Recorder*, std::size_t, Recorder::Order> recorders;
  /// For the Outlook: the least that a query with state has which reads this feed, or else 0.
  std::size_t allowance = 0;

  /// Gives the dataflow what it has room for. Returns whether nothing is left.
  bool pump(Instant now);
  /// When pump() has work, if no event comes first.
  [[nodiscard]] Instant next_deadline() const;
  /// Tells the dataflow if its outlook has changed. No allowance is above `most`.
  void look_out(std::size_t most, Instant now);
  /// The `stalled` origins that are sources of this feed count as unreachable too.
  void tick(Tick tick, const std::set<BrokerId>& stalled, Instant now);
  /// Gives a new scan the grace that the tick has.
  void prime(const Tick& tick, Instant now);

  /// How far the dataflow has been given its input. The feed has to be confirmed.
  [[nodiscard]] control::FeedStateT state(Instant now) const;
  /// The dataflow has been given all up to that item of its subscription.
  [[nodiscard]] bool has_read(std::uint64_t serial) const {
    return start_.backlog.empty() && reader_.status().taken >= serial;
  }
  /// Reads up to that item, however far behind the dataflow is.
  void hurry(std::uint64_t serial) { hurried_to_ = serial; }
  [[nodiscard]] const SourceReader& reader() const { return reader_; }
  /// When each source of event time was last heard, or found unreachable.
  std::map<Source, Instant> sources;
  /// In bytes.
  [[nodiscard]] const Meter<Substream>& meter() const { return meter_; }

 private:
  [[nodiscard]] bool has_room() const;
  /// Returns whether the feed has just found that it may have missed messages.
  bool detect_loss();
  std::optional<News> take(Instant now);
  void add(News news, Instant now);
  void measure(const Messages& messages, Instant now);
  void cut(Instant now);
  void announce_logs();
  void retire_logs();
  /// Call when no news is left.
  void finish_reading(Instant now);
  void add_outlook();
  void add_loss();

  overlay::LinkStateDatabase& link_state_;
  ClockSkews& skews_;
  Dataflow& dataflow_;
  FeedId id_;
  std::set<FeedId>& stirred_;
  bool timed_;
  Duration idle_;
  bool reference_;
  /// It reads its durable topics from some time in the past.
  bool replays_;
  SourceReader reader_;
  /// What is left of the resumption. Its frontier has the streams that may still repeat messages.
  Resumption start_;
  /// The operators' clock, less this broker's.
  Duration clock_offset_;
  /// The loss is told again after the news that may lie before it.
  bool loss_follows_ = false;
  /// After a loss, the retained messages are read again to show which references still hold.
  bool rereads_ = false;
  Instant reread_at_;

  bool catching_up_;
  MissingSources missing_;
  std::size_t most_allowance_ = 0;
  std::optional<Outlook> outlook_;

  std::vector<News> batch_;
  std::size_t batch_bytes_ = 0;
  /// How long the batch should keep the workers busy, and each of its messages.
  Duration batch_time_{};
  Duration message_time_{};
  Instant cut_at_;
  /// A busy dataflow gets no further batch until then.
  Instant fed_until_;
  /// The last batch was full before the news ran out.
  bool has_more_ = false;
  std::optional<std::uint64_t> hurried_to_;
  Instant pumped_at_;
  bool lagging_ = false;

  protocol::Position position_;
  Frontier frontier_;
  Speakers speakers_;
  /// The logs whose history holds the windows open, and those that have done so.
  std::set<LogId> expected_;
  std::set<LogId> announced_;
  bool ended_ = false;

  std::uint64_t filter_hash_;
  Meter<Substream> meter_;
};

}  // namespace plait::query_layer

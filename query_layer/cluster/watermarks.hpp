// Watermarks from before the filter. A query's filter runs at the sources, so a source whose
// messages all fail it would look silent. The query's broker therefore announces a watch, and each
// origin answers with watermarks: the newest time among what it has taken, to count once the wanted
// messages before it have been delivered. A watermark that is lost only delays a window, and the
// last ones before a path's trouble are sent again, round it or after it.
//
// A query that reads another's results has a watch too, which that one's owner answers with its own
// watermark. So a long window's silence is not taken for idleness.
//
// A hub believes no more of an edge than it could publish. So in place of a watermark an edge sends
// the message with that time, a few times a second, and the hub makes the watermark from it.
#pragma once

#include "qos/lanes/inbound.hpp"
#include "qos/lanes/outbound.hpp"
#include "query_layer/cluster/pub_sub.hpp"
#include "routing/interest/summary_exchange.hpp"

namespace plait::query_layer {

enum class WatchId : std::uint64_t {};
WatchId id_of(const routing::Watch& watch);

class Watermarks {
 public:
  /// Gets each watermark of its watch, once the messages before that have been delivered.
  using Listener = std::function<void(const Watermark&)>;
  using Listeners = std::multimap<WatchId, Listener>;

  Watermarks(overlay::Overlay& overlay, routing::SummaryExchange& summaries,
             routing::Router& router, const qos::Outbound& outbound, const qos::Inbound& inbound)
      : overlay_(overlay),
        summaries_(summaries),
        router_(router),
        outbound_(outbound),
        inbound_(inbound) {}

  /// Has the origins send watermarks for the watch, unless there is no room for it.
  std::optional<Listeners::iterator> listen(const routing::Watch& watch, Listener listener);
  void stop_listening(const routing::Watch& watch, Listeners::iterator listener);

  /// An edge gets none from the core.
  [[nodiscard]] bool from_every_origin() const { return !overlay_.is_edge(); }

  /// Notes the event times of messages that were published here and have been routed.
  void observe(LaneId lane, const qos::Arrival& part);
  /// At an edge: those of the messages that its hub needs to tell the time.
  protocol::Selection samples(LaneId lane, const qos::Arrival& part, Instant now);
  /// At a hub: an edge's query has come this far with its results under that watch.
  void relay(const routing::Watch& watch, PublisherId results_of, std::int64_t time_us,
             WallTime now);
  /// As PubSub::publish_watermark.
  void announce(std::string_view topic, PublisherId publisher, const LeastTime& least);
  void handle_note(BrokerId from, const wire::ProgressT& progress, Instant now);

  /// Sends watermarks, and hands those that are due to the listeners.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return newest_.empty() ? never : quiet_until_; }

 private:
  struct Watched {
    std::string pattern;
    std::shared_ptr<const protocol::Filter> clock;
    std::vector<BrokerId> watchers;
  };
  struct Awaited {
    wire::ProgressT progress;
    Instant since{};
  };

  struct Sent {
    wire::ProgressT progress;
    Instant at;
    routing::Path path;
    bool at_risk = false;
  };

  struct Sample {
    EventTime step{dawn_of_time};
    Instant at{};
  };

  /// Calls `visit` with each watch that covers some of the messages, the newest of their times, and
  /// the message that has it.
  void for_each_newest(const qos::Arrival& part,
                       const std::function<void(WatchId, EventTime, std::size_t)>& visit);
  bool is_troubled(BrokerId watcher);
  void repeat_at_risk(Instant now);
  void follow_summaries();
  void note(WatchId watch, LaneId lane, PublisherId results_of, EventTime time);
  void add_watch(BrokerId watcher, const routing::Watch& watch);
  void send(BrokerId watcher, wire::ProgressT progress, Instant now);

  overlay::Overlay& overlay_;
  routing::SummaryExchange& summaries_;
  routing::Router& router_;
  const qos::Outbound& outbound_;
  const qos::Inbound& inbound_;

  std::uint64_t version_ = 0;
  std::map<WatchId, Watched> watches_;
  routing::MatchIndex index_;
  /// By their ids in the index.
  std::vector<WatchId> indexed_;
  routing::Matches matches_{index_};
  routing::BatchMatcher matcher_;
  protocol::FieldReader fields_;

  Listeners listeners_;
  /// With the publisher if they are results.
  std::map<std::tuple<WatchId, LaneId, PublisherId>, protocol::EventTime> newest_;
  /// The last watermark of each key that was sent to each watcher.
  std::map<std::pair<decltype(newest_)::key_type, BrokerId>, Sent> sent_;
  std::map<std::pair<WatchId, LaneId>, Sample> samples_;
  std::uint64_t routes_ = 0;
  Instant quiet_until_;
  std::map<std::pair<WatchId, Source>, Awaited> awaited_;
};

}  // namespace plait::query_layer

// Runs queries at this broker: it opens the feeds that the dataflow needs, tells them the time, and
// hands results to the tenants. All the work on rows is in the tasks, which the shell runs
// elsewhere.
#pragma once

#include <boost/json/object.hpp>
#include <stored_generated.h>

#include "broker/queries/feed.hpp"
#include "broker/queries/tenant.hpp"

namespace plait::broker::queries {

using query_layer::QueryId;

/// On one broker, and also of the named queries of a whole overlay.
inline constexpr std::size_t max_queries = 4096;

/// Throws Refusal unless they allow every topic that the plan may read.
void require_sources(const Rights& rights, const query_layer::Step& plan);

struct Launch {
  query_layer::StepPtr plan;
  query_layer::TimeOptions time;
  /// Without it the query starts now.
  std::optional<history::Replay> replay{};
  /// Takes the place of `replay`.
  std::optional<stored::CheckpointT> checkpoint{};
};

class Host {
 public:
  explicit Host(const Services& services)
      : services_(services), dataflow_(services.options.queries) {}

  /// Throws InputError, which may be a Refusal. The tenant stops the query before it is destroyed.
  QueryId start(const Launch& launch, Tenant& tenant, Now now);
  void stop(QueryId id);
  /// Grows with whatever a checkpoint would show.
  [[nodiscard]] std::uint64_t activity(QueryId id) const;
  /// The query's state and positions, if it is confirmed and has no work in progress.
  [[nodiscard]] std::optional<stored::CheckpointT> checkpoint(QueryId id) const;
  /// Stops its input until then, so that the work in progress can end.
  void hold(QueryId id, Instant until);
  /// Fails the queries that have lost a right.
  void handle_reload(Instant now);

  /// Call before publishes are admitted.
  void publish(Now now);
  /// Call after messages are handed out.
  void consume(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  /// Whether a query has been confirmed since the last call.
  bool take_confirmed() { return std::exchange(confirmed_, false); }

  query_layer::Dataflow& dataflow() { return dataflow_; }
  [[nodiscard]] std::size_t size() const { return queries_.size(); }
  /// The query's counts and rates, as `plait query list` shows them.
  [[nodiscard]] boost::json::object report(QueryId id, Instant now) const;

 private:
  struct Sample {
    Instant at;
    std::uint64_t read = 0;
    std::uint64_t written = 0;
  };
  struct Running {
    query_layer::StepPtr plan;
    Tenant* tenant;
    /// Rates are measured from the older.
    std::array<Sample, 2> samples;
    std::uint64_t written = 0;

    /// The results that are being written, and how far that has got.
    query_layer::ChunkPtr results{};
    std::size_t table = 0;
    std::size_t row = 0;
  };

  /// Returns whether it has no results left.
  bool write_results(QueryId id, Running& query, Now now);
  void open_feeds(QueryId id, const Launch& launch, const RightsPtr& rights, Instant now);
  void tell_of_confirmations();
  query_layer::Tick make_tick(Duration length);
  void tick(Instant now);

  const Services& services_;
  query_layer::Dataflow dataflow_;
  std::set<FeedId> stirred_;
  std::map<FeedId, Feed> feeds_;
  std::multimap<WatchId, FeedId> watchers_;
  std::map<QueryId, Running> queries_;
  std::set<QueryId> unconfirmed_;
  std::set<QueryId> unwritten_;
  Instant ticked_at_;
  Instant sample_at_;
  Bytes records_;
  std::uint64_t loners_ = 0;
  bool confirmed_ = false;
};

}  // namespace plait::broker::queries

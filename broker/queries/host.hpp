// Runs queries at this broker: it opens the feeds that the dataflow needs, tells them the time, and
// hands results to the tenants. All the work on rows is in the tasks, which the shell runs
// elsewhere.
#pragma once

#include <boost/json/object.hpp>

#include "broker/queries/feed.hpp"
#include "broker/queries/tenant.hpp"

namespace plait::broker::queries {

using query_layer::QueryId;

/// On one broker, and also of the named queries of a whole overlay.
inline constexpr std::size_t max_queries = 4096;

/// Throws Refusal unless they allow every topic that the plan may read.
void require_sources(const Rights& rights, const query_layer::Step& plan);

class Host {
 public:
  explicit Host(const Services& services)
      : services_(services), dataflow_(services.options.queries) {}

  /// Throws InputError, which may be a Refusal. The tenant stops the query before it is destroyed.
  QueryId start(const query_layer::StepPtr& plan, const query_layer::TimeOptions& time,
                Tenant& tenant, Now now);
  void stop(QueryId id);
  /// Fails the queries that have lost a right.
  void handle_reload(Instant now);

  /// Call before publishes are admitted.
  void publish(Now now);
  /// Call after messages are handed out.
  void consume(Instant now);
  [[nodiscard]] Instant next_deadline() const;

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
};

}  // namespace plait::broker::queries

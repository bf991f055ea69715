// Runs queries at this broker: it opens the feeds that the dataflow needs, tells them the time, and
// hands results to the tenants. All the work on rows is in the tasks, which the shell runs
// elsewhere.
#pragma once

#include <boost/json/object.hpp>

#include "broker/queries/feed.hpp"

namespace plait::broker::queries {

using query_layer::QueryId;

/// On one broker, and also of the named queries of a whole overlay.
inline constexpr std::size_t max_queries = 4096;

/// Throws Refusal unless they allow every topic that the plan may read.
void require_sources(const Rights& rights, const query_layer::Step& plan);

/// The rows that were read and left out, as `plait query list` shows them.
boost::json::object tally_report(const query_layer::Tally& tally);

struct Launch {
  query_layer::StepPtr plan;
  query_layer::TimeOptions time;
  /// Without it the query starts now.
  std::optional<history::Replay> replay{};
  /// It does not start afresh, and so shares with nobody.
  bool resumes = false;
};

class Host {
 public:
  explicit Host(const Services& services)
      : services_(services), dataflow_(services.options.queries) {}

  /// Each throws InputError, which may be a Refusal. The tenant stops the query before it is
  /// destroyed.
  QueryId start(const Launch& launch, Tenant& tenant, Now now);
  /// A recorded query has no input until it is connected, with a resumption for each feed or none.
  QueryId prepare(const Launch& launch, Recorder& recorder, Now now);
  void connect(QueryId id, std::vector<Resumption> resumptions, Instant now);
  void stop(QueryId id);
  /// Fails the queries that have lost a right.
  void handle_reload(Instant now);
  /// Time stands still for the queries from now on, so that their last checkpoints stay current.
  void handle_shutdown() { closing_ = true; }

  /// Call before publishes are admitted.
  void publish(Now now);
  /// Call after messages are handed out.
  void consume(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  /// The origins of the results that cannot come while some broker is out of reach.
  std::function<std::set<BrokerId>()> stalled;

  query_layer::Dataflow& dataflow() { return dataflow_; }
  [[nodiscard]] std::size_t size() const { return queries_.size(); }
  [[nodiscard]] std::span<Feed* const> feeds_of(QueryId id) const { return queries_.at(id).feeds; }
  /// Its results that have not been written.
  const ResultReader& results_of(QueryId id);
  /// In workers, over the last few seconds.
  [[nodiscard]] double load(QueryId id, Instant now) const;
  /// The query's counts and rates, as `plait query list` shows them.
  [[nodiscard]] boost::json::object report(QueryId id, Instant now) const;

 private:
  struct Sample {
    Instant at;
    std::uint64_t read = 0;
    std::uint64_t written = 0;
    Duration busy{};
  };
  struct Running {
    Launch launch;
    Tenant* tenant;
    Recorder* recorder;
    ResultReader results;
    /// Rates are measured from the older.
    std::array<Sample, 2> samples{};
    std::vector<Feed*> feeds{};
    std::uint64_t written = 0;
  };

  QueryId add(const Launch& launch, Tenant& tenant, Recorder* recorder, Now now);
  /// Returns whether it has no results left.
  static bool write_results(Running& query, Now now);
  void pump_feeds(Instant now);
  void tell_of_confirmations();
  query_layer::Tick make_tick(Duration length);
  void tick(Instant now);
  [[nodiscard]] Sample sample(QueryId id, Instant now) const;

  const Services& services_;
  query_layer::Dataflow dataflow_;
  std::set<FeedId> stirred_;
  /// Feeds that let their next batch fill, so that a turn need not look at them.
  std::set<std::pair<Instant, FeedId>> resting_;
  std::map<FeedId, Instant> rests_until_;
  std::map<FeedId, Feed> feeds_;
  std::map<QueryId, Running> queries_;
  std::set<QueryId> unconfirmed_;
  std::set<QueryId> unwritten_;
  Instant ticked_at_;
  Instant sample_at_;
  std::uint64_t loners_ = 0;
  bool closing_ = false;
};

}  // namespace plait::broker::queries

// Runs queries at this broker: it opens the feeds that the dataflow needs, tells them the time, and
// hands results to the sinks. All the work on rows is in the tasks, which the shell runs elsewhere.
#pragma once

#include <boost/json/object.hpp>

#include "query_layer/cluster/catalog.hpp"
#include "query_layer/cluster/feed.hpp"

namespace plait::query_layer {

/// Throws Refusal unless the account may subscribe to every topic that the plan may read.
void require_sources(const Account& account, const Step& plan);

/// The rows that were read and left out, as `plait query list` shows them.
boost::json::object tally_report(const Tally& tally);

struct Launch {
  StepPtr plan;
  TimeOptions time;
  /// Without it the query starts now.
  std::optional<StartPoint> replay{};
  /// The query goes on from a checkpoint or a gap, and so shares no stage.
  bool resumes = false;
};

/// For a client's own query. Throws InputError.
Launch launch_for(const wire::SubscribeT& request);

class Host {
 public:
  Host(const RuntimeOptions& options, PubSub& pub_sub, overlay::Overlay& overlay,
       routing::Router& router, protocol::Random& random)
      : options_(options),
        pub_sub_(pub_sub),
        overlay_(overlay),
        router_(router),
        random_(random),
        dataflow_(options) {}

  /// The query's creator, under this broker's rules. Throws Refusal unless those let it publish the
  /// results.
  AccountPtr log_in(const Definition& definition);

  /// Each throws InputError, which may be a Refusal. The sink stops the query before it is
  /// destroyed.
  QueryId start(const Launch& launch, Sink& sink, Now now);
  /// A recorded query has no input until it is connected, with a resumption for each feed or none.
  QueryId prepare(const Launch& launch, Recorder& recorder, Now now);
  void connect(QueryId id, std::vector<Resumption> resumptions, Instant now);
  void stop(QueryId id);
  /// Fails the queries that have lost a right.
  void handle_reload(Instant now);
  /// Time stands still for the queries from now on, so that their last checkpoints stay current.
  void handle_shutdown() { closing_ = true; }

  /// Hands the results that are ready to their sinks.
  void publish(Now now);
  /// Feeds the dataflow what has been delivered.
  void consume(Now clocks);
  [[nodiscard]] Instant next_deadline() const;

  /// Gives the origins of the results that cannot come while some broker is out of reach.
  std::function<std::set<BrokerId>()> stalled;
  /// Tells whether some named query publishes on a topic of that pattern.
  std::function<bool(std::string_view pattern)> has_results;
  /// A named query has come that publishes on the topic.
  void expect_results(std::string_view topic);
  /// What the broker has for all its buffers. Corrections take a quarter of it at most.
  std::size_t shared_memory = SIZE_MAX;

  [[nodiscard]] const RuntimeOptions& options() const { return options_; }
  [[nodiscard]] bool closing() const { return closing_; }
  PubSub& pub_sub() { return pub_sub_; }
  protocol::Random& random() { return random_; }
  Dataflow& dataflow() { return dataflow_; }
  ClockSkews& skews() { return skews_; }
  [[nodiscard]] std::size_t size() const { return queries_.size(); }
  [[nodiscard]] std::span<Feed* const> feeds_of(QueryId id) const { return queries_.at(id).feeds; }
  /// The query's results that have not been written.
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
    Sink* sink;
    Recorder* recorder;
    ResultReader results;
    /// Rates are measured from the older.
    std::array<Sample, 2> samples{};
    std::vector<Feed*> feeds{};
    std::uint64_t written = 0;
  };

  QueryId add(const Launch& launch, Sink& sink, Recorder* recorder, Now now);
  /// Returns whether the query has no results left.
  static bool write_results(Running& query, Now now);
  void pump_feeds(Instant now);
  void tell_of_confirmations();
  [[nodiscard]] std::size_t most_allowance() const;
  Tick make_tick(Duration length);
  void tick(Instant now);
  [[nodiscard]] Sample sample(QueryId id, Instant now) const;

  const RuntimeOptions& options_;
  PubSub& pub_sub_;
  overlay::Overlay& overlay_;
  routing::Router& router_;
  protocol::Random& random_;
  Dataflow dataflow_;
  ClockSkews skews_;
  std::set<FeedId> stirred_;
  /// Feeds that let their next batch fill, so that a turn need not look at them.
  protocol::TimerQueue<FeedId> resting_;
  std::map<FeedId, Feed> feeds_;
  std::map<QueryId, Running> queries_;
  std::set<QueryId> unconfirmed_;
  std::set<QueryId> unwritten_;
  Instant ticked_at_;
  Instant sample_at_;
  std::uint64_t last_unshared_ = 0;
  bool closing_ = false;
};

}  // namespace plait::query_layer

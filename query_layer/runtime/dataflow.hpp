// The running queries of one broker, as a graph of stages in which equal sub-plans are one. News
// goes in at the feeds, tasks go out to workers and come back, and results come out of each query.
// Queues are bounded, so a query whose results are not taken ends up leaving its feeds without
// room.
#pragma once

#include "query_layer/runtime/options.hpp"
#include "query_layer/runtime/stage.hpp"

namespace plait::query_layer {

/// The stage of a scan.
using FeedId = StageId;

struct QueryFigures {
  Tally tally;
  std::size_t state_bytes = 0;
  /// When the oldest message that it has not finished with arrived.
  Instant behind_since = never;
  EventTime watermark = dawn_of_time;
  /// How many of its stages serve other queries too.
  std::size_t shared_stages = 0;
  /// Its share of the time that its stages have worked.
  Duration busy{};
};

/// A query as it was between two news.
struct Snapshot {
  /// The news and results below this came before it.
  std::uint64_t sequence = 0;
  Blocks state{};
  Tally tally{};
};

/// Calls `visit` with the JSON of each row of a query's results.
template <class Visit>
void for_each_result(const Chunk& results, const Visit& visit) {
  for (const auto& table : std::get<Rows>(results.content).tables) {
    for (std::size_t row = 0; row < table->size(); ++row)
      visit(std::get<std::string_view>(table->at(0, row)));
  }
}

/// The Outlook's allowance for a query with that limit, so that corrections take half of it at
/// most. 0 for a query without state.
inline std::size_t allowance_for(const Step& plan, std::size_t memory_limit) {
  const std::size_t keepers = count_keepers(plan);
  return keepers == 0 ? 0 : memory_limit / 2 / std::max<std::size_t>(keepers, 2);
}

/// How a query is added to a dataflow.
struct Terms {
  TimeOptions time{};
  /// Only queries of one owner share stages, and only if both or neither are `exact`.
  std::string owner{};
  bool exact = false;
  /// If it does not read all messages: those from before this are missing.
  std::optional<WallTime> since{};
  /// Its input has an end, and its results are final. Its owner has no other query.
  bool bounded = false;
};

class Dataflow {
 public:
  explicit Dataflow(const RuntimeOptions& options)
      : options_(options), scheduler_(options.workers) {}
  ~Dataflow();
  Dataflow(const Dataflow&) = delete;
  Dataflow& operator=(const Dataflow&) = delete;

  /// Where queries with an end put the rows that outgrow their memory.
  OpenSpill open_spill;

  QueryId add(const StepPtr& plan, const Terms& terms, WallTime now);
  /// Returns the feeds that no query reads any longer.
  std::vector<FeedId> remove(QueryId id);

  [[nodiscard]] std::vector<FeedId> feeds_of(QueryId id) const;
  [[nodiscard]] const Scan& scan_of(FeedId id) const {
    return std::get<Scan>(stage(id).step().work);
  }
  [[nodiscard]] bool has_room(FeedId id) const { return !stage(id).inlet().full(); }
  /// Returns the sequence of the batch, which the results that it leads to also carry.
  std::uint64_t push(FeedId id, std::span<const News> batch, Instant now, Instant clock);
  void push(FeedId id, const News& news, Instant now) { push(id, {&news, 1}, now, now); }
  /// When the oldest news arrived that the feed or a stage after it has yet to finish.
  [[nodiscard]] Instant busy_since(FeedId id) const;
  /// Roughly how long a message keeps the workers busy. Nothing until some stage has had one.
  [[nodiscard]] std::optional<Duration> time_per_message(FeedId id) const;
  /// The feed has read all that it was given, and something after it waits for time to pass.
  [[nodiscard]] bool wants_ticks(FeedId id) const {
    return stage(id).oldest() == nullptr && stage(id).waiting();
  }
  /// The query holds rows that the passing of time will release.
  [[nodiscard]] bool waits_for_time(QueryId id) const {
    return std::ranges::any_of(queries_.at(id).stages, &Stage::holds_rows);
  }
  /// See Stage::set_lagging.
  void set_lagging(FeedId id, bool lagging);

  /// Retries the stalled stages. Call a few times a second, so that a stuck query holds up those
  /// that share with it only briefly.
  void review() { stirred_.merge(stalled_); }
  /// Null if there is none, or no worker for it.
  TaskPtr poll_task(Instant now);
  void finish(TaskPtr task, Duration took, Instant now);

  /// The queries that have gained results, or have failed, since the last call.
  std::set<QueryId> take_changed() { return std::exchange(changed_, {}); }
  /// The next chunk of rows, whose one column is JSON text. Null if there is none.
  ChunkPtr take_results(QueryId id);
  /// Empty unless it has stopped, after which it should be removed.
  [[nodiscard]] const std::string& failure(QueryId id) const { return queries_.at(id).failure; }
  [[nodiscard]] QueryFigures figures(QueryId id) const;

  /// Stops the query with the most state, unless that has fewer bytes than `least`. Says if it did.
  bool fail_largest(std::size_t least, const std::string& reason);

  /// The oldest chunk that the query has yet to finish. Null if there is none.
  [[nodiscard]] const Chunk* oldest(QueryId id) const {
    return queries_.at(id).stages.back()->oldest();
  }

  /// The query has to be exact, or have no work in progress. Each stage is saved as the news so far
  /// has passed it, so the others work on. Returns the snapshot's sequence. One at a time.
  std::uint64_t begin_snapshot(QueryId id);
  /// Nothing until the snapshot is whole, at which point the query counts as changed.
  std::optional<Snapshot> take_snapshot(QueryId id);
  /// For a query of the same statement that has just been added and shares nothing. Its stages
  /// read the state in tasks, before any news. It fails if they cannot.
  void restore(QueryId id, Blocks state, const Tally& tally = {});

 private:
  struct Place {
    std::unique_ptr<Stage> stage;
    std::string signature;
    std::size_t queries = 0;
    JobId job{};
    bool fed = false;
    bool ended = false;
    /// The queries whose snapshots wait for it, oldest first.
    std::vector<QueryId> awaited_by{};
    /// While its query is restored: the state, if it is the stage's turn, and who is next.
    std::unique_ptr<SavedState> source{};
    StageId restores_next{};
    std::optional<Stage::Work> restoring{};
  };
  struct Query {
    /// Each once, and after its inputs.
    std::vector<Stage*> stages;
    Inlet results;
    /// What shared stages had counted before the query came, less the counts that it restored.
    Tally inherited;
    std::string failure;
    std::optional<Snapshot> snapshot;
    /// What the snapshot has so far.
    std::map<const Stage*, Blocks> saved;
  };

  [[nodiscard]] Stage& stage(StageId id) const { return *places_.at(id).stage; }
  [[nodiscard]] std::vector<QueryId> queries_after(StageId id) const;
  Stage& build(const StepPtr& step, const Terms& terms, Setup setup, WallTime now, Query& query);
  /// Gives the End to every feed of the query, once each has had it.
  void end(FeedId id, Instant now);
  /// Gives its state to the snapshots that it has come up to. Returns false if that takes a task.
  bool contribute(Place& place);
  void start_batches(Instant now);
  void stop_sharing(StageId id);
  void check_memory(const Stage& grown);
  void fail(QueryId id, std::string reason);

  RuntimeOptions options_;
  Scheduler scheduler_;
  std::map<StageId, Place> places_;
  std::map<std::string, StageId, std::less<>> by_signature_;
  std::map<QueryId, Query> queries_;
  std::map<JobId, StageId> jobs_;
  std::uint64_t last_id_ = 0;
  std::uint64_t last_news_ = 0;
  std::size_t tasks_out_ = 0;
  std::size_t snapshots_ = 0;

  /// Stages that may be able to start a batch.
  std::set<StageId> stirred_;
  /// Joins that wait for the stages before one of their inputs.
  std::set<StageId> held_;
  std::set<StageId> stalled_;
  std::set<QueryId> changed_;
  std::vector<TaskPtr> discards_;
};

}  // namespace plait::query_layer

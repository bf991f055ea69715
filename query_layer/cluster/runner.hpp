// Runs one unit at this broker, for its owner or for a backup that speculates. It numbers the
// results so that every broker that runs the same entries gives them the same identities: by their
// count if the query has state, and by their messages if it has none.
#pragma once

#include "query_layer/cluster/host.hpp"
#include "query_layer/cluster/output_commit.hpp"

namespace plait::query_layer {

class Runner final : public Recorder {
 public:
  enum class Start : std::uint8_t {
    /// A new query.
    first,
    /// The entries since the checkpoint, if any, are lost, so its results are a new series.
    after_gap,
    /// The results go on with the checkpoint's series.
    seamless
  };

  /// `from` may be null unless the start is seamless. `stir` is called whenever the runner has
  /// news. Errors here and in the calls below are not thrown, but become its `failure`.
  Runner(Host& host, Definition definition, Key key, Start start, const Checkpoint* from,
         std::function<void()> stir, Now now);
  ~Runner() override;

  /// Runs the next entry of the lineage after the checkpoint. Only before `connect`.
  void replay(const Entry& entry, Instant arrived);
  void connect(std::vector<Resumption> resumptions, Instant now);
  void handle_failure(const std::string& reason, Instant now) override;

  /// If set, called with each new entry.
  std::function<void(const EntryPtr&, Instant)> on_entry;
  /// The unit's input waits while this is false.
  bool accepts_input = true;
  /// Results of entries from `safe` on wait, and with `held` all do. Neither holds back a query
  /// without state, whose results are the same however it runs.
  void release(std::optional<std::uint64_t> safe, bool held, Now now);
  /// Some results wait for their entries to reach the backup.
  [[nodiscard]] bool awaits_backup();

  /// Passes the watermark on to the queries that read the results, once those before it have been
  /// delivered. Returns when to call again.
  Instant publish_watermark(Instant now);

  /// With `last`, no result after it is published until `reopen`.
  void begin_checkpoint(bool last, Instant now);
  void reopen() { closed_from_ = UINT64_MAX; }
  [[nodiscard]] bool checkpointing() const { return pending_.has_value(); }
  /// Null until the checkpoint is whole.
  CheckpointPtr take_checkpoint(Instant now);
  /// Since the last checkpoint began: the bytes of its entries, and whether more than ticks came.
  [[nodiscard]] std::size_t lineage_bytes() const { return lineage_bytes_; }
  [[nodiscard]] bool dirty() const { return dirty_; }

  [[nodiscard]] QueryId id() const override { return id_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool receiving() const { return receiving_; }
  [[nodiscard]] const Step& plan() const { return *plan_; }
  [[nodiscard]] const Definition& definition() const { return definition_; }
  [[nodiscard]] std::span<Feed* const> feeds() const { return host_.feeds_of(id_); }
  /// The sources that may be holding the unit's windows open.
  std::vector<control::Source> sources(Instant now);
  OutputCommit& output() { return output_; }
  /// The number of the next entry, and of the first that has not been worked off.
  [[nodiscard]] std::uint64_t entries() const { return entries_; }
  [[nodiscard]] std::uint64_t done();
  [[nodiscard]] Duration lag(Instant now) const;
  [[nodiscard]] boost::json::object report(Instant now) const;

 private:
  struct Pending {
    Checkpoint checkpoint;
    std::uint64_t sequence;
    bool has_state = false;
    /// Once the results before it have been written: how many batches `output_` had had.
    std::optional<std::uint64_t> batches{};
    Instant delivery_deadline = never;
  };

  void restore(const Checkpoint& from, Start start, Key key, Now now);
  AccountPtr renew_rights() override { return host_.log_in(definition_); }
  [[nodiscard]] bool takes_input() const override { return accepts_input; }
  void record(Entry entry, std::uint64_t sequence, Instant now) override;
  [[nodiscard]] std::uint64_t first_barred() const;
  [[nodiscard]] bool has_room(const ResultReader::Row& next) const override;
  std::size_t write(ResultReader& results, Now now) override;
  void close_pending();
  void handle_change(Instant /*now*/) override { stir_(); }
  void handle_receiving(const std::vector<std::string>& unreachable) override;

  Host& host_;
  Definition definition_;
  std::function<void()> stir_;
  OutputCommit output_;
  StepPtr plan_;
  bool stateless_ = false;
  QueryId id_{};
  bool receiving_ = false;
  std::string failure_;
  boost::json::object last_figures_;

  PublisherId publisher_;
  std::uint64_t written_ = 0;
  std::uint64_t rejected_ = 0;

  /// The watermark that was passed on last, and the next, with the number of batches before it.
  EventTime watermark_told_ = dawn_of_time;
  Instant watermark_told_at_;
  bool has_readers_ = false;
  std::optional<std::pair<EventTime, std::uint64_t>> next_watermark_;
  /// By the expressions with which readers take a time from the results.
  std::map<std::string, std::optional<Timing>> timings_;

  std::uint64_t entries_ = 0;
  /// The dataflow's sequences of the newest entries: those not worked off, and those not safe.
  std::deque<std::uint64_t> undone_;
  std::deque<std::uint64_t> unsafe_;
  bool guarded_ = false;
  std::uint64_t closed_from_ = UINT64_MAX;

  std::optional<Pending> pending_;
  std::size_t lineage_bytes_ = 0;
  bool dirty_ = true;
};

}  // namespace plait::query_layer

// One running step, which any number of queries may share. It works in micro-batches: each takes
// what has arrived, is cut into slices of about half a millisecond and, if large, into strands of
// partitions, and ends by handing one chunk to each reader. A slice of a strand is a task.
//
// Where those batches end depends on timing, and the order of results may. An *exact* stage gives
// the same chunks whenever it is given the same: its batch is the news of one sequence, or one
// chunk of rows, and it never passes a reader over.
#pragma once

#include "query_layer/runtime/inlet.hpp"
#include "query_layer/runtime/task.hpp"

namespace plait::query_layer {

enum class StageId : std::uint64_t { none };
enum class QueryId : std::uint64_t { none };

class Stage {
 public:
  /// A stage, or else a query.
  struct Reader {
    Inlet* inlet;
    Stage* stage = nullptr;
    QueryId query{};
  };

  /// What a scheduler needs to know of a batch.
  struct Work {
    std::size_t tasks;
    std::size_t ready;
    std::optional<Duration> size;
  };

  /// It reads from `inputs` until it is destroyed.
  Stage(StageId id, StepPtr step, std::vector<Stage*> inputs, const Setup& setup, bool exact);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  void add_reader(Reader reader);
  void remove_reader(const Inlet& inlet);
  /// The stage's input is about to be lost. Until further notice, readers that are full go without,
  /// so that they take no others with them.
  void set_lagging(bool lagging) { lagging_ = lagging; }

  /// Starts a batch, unless one is running, none has arrived or a reader has no room. A reader that
  /// keeps others waiting for long goes without.
  std::optional<Work> start(std::size_t workers, Instant now);
  /// Once for each task that is ready.
  TaskPtr next_task(JobId job, std::size_t memory_limit);
  /// Returns whether a further task has become ready.
  bool finish(Task& task, Duration took);

  [[nodiscard]] StageId id() const { return id_; }
  [[nodiscard]] const Step& step() const { return *step_; }
  [[nodiscard]] const std::vector<Stage*>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Reader>& readers() const { return readers_; }
  Inlet& inlet() { return inlets_.front(); }
  /// The stage waits for one of several readers, and a timeout may end that wait.
  [[nodiscard]] bool stalled() const { return blocked_since_ != never && readers_.size() > 1; }
  [[nodiscard]] bool running() const { return batch_.has_value(); }
  /// The oldest chunk that it, or a stage that it reads from, has yet to finish. Null if none.
  [[nodiscard]] const Chunk* oldest() const;
  /// It holds rows that the passing of time will release.
  [[nodiscard]] bool holds_rows() const { return waiting_; }
  /// It or a stage after it does.
  [[nodiscard]] bool waiting() const;

  /// These are as of the last batch.
  [[nodiscard]] const Progress& progress() const { return progress_; }
  [[nodiscard]] Tally tally() const;
  /// This counts the results of a running batch too.
  [[nodiscard]] std::size_t bytes() const { return bytes_ + (batch_ ? batch_->results.bytes : 0); }

  /// Measured on the last task.
  [[nodiscard]] std::optional<Duration> time_per_row() const { return time_per_row_; }
  [[nodiscard]] Duration busy() const { return busy_; }

  /// Between batches: its state, unless saving that is work for a task.
  const Blocks* saved();
  /// Starts a batch whose one task saves the state.
  Work start_saving() { return start_chore(Task::Kind::save); }
  /// Starts the first batch, whose one task restores the state once it is given its `source`.
  Work start_restoring() { return start_chore(Task::Kind::restore); }
  /// For a stage that is about to be destroyed. Null if its state is small.
  TaskPtr discard();

 private:
  struct Slice {
    std::vector<Piece> pieces;
    std::size_t rows = 0;
  };
  struct Strand {
    std::size_t next_slice = 0;
    bool running = false;
  };
  struct Batch {
    std::vector<Slice> slices;
    std::vector<Strand> strands;
    std::size_t unfinished;
    Chunk results;
    Task::Kind kind = Task::Kind::slice;
  };

  Work start_chore(Task::Kind kind);
  [[nodiscard]] bool blocked() const;
  [[nodiscard]] std::optional<std::size_t> next_side() const;
  /// Null once the batch that began with `first` has all that it may take.
  [[nodiscard]] std::optional<std::size_t> next_side(const Chunk& first) const;
  Slice cut_slice(const Chunk& first);
  std::span<OperatorPtr> operators_of(std::size_t strand);
  /// Whether it is that stage, or comes after it.
  [[nodiscard]] bool follows(StageId id) const;
  void pass_rejects(const Piece& piece, Chunk& results) const;
  void learn(std::size_t rows, Duration took);
  void take_stock();
  void end_batch();

  StageId id_;
  StepPtr step_;
  std::vector<Stage*> inputs_;
  std::vector<Inlet> inlets_;
  std::vector<Reader> readers_;
  bool exact_;
  bool lagging_ = false;
  Instant blocked_since_ = never;

  std::vector<OperatorPtr> operators_;
  std::optional<Batch> batch_;
  /// Rows in a slice.
  std::size_t quantum_ = 64;
  std::optional<Duration> time_per_row_;

  Progress progress_;
  Tally tally_;
  std::size_t bytes_ = 0;
  bool waiting_ = false;
  Duration busy_{};
  /// Empty once a batch has run.
  Blocks saved_;
};

}  // namespace plait::query_layer

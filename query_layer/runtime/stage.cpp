#include "query_layer/runtime/stage.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration slice_time = 500us;
constexpr std::size_t max_quantum = 4096;
constexpr std::size_t max_slices = 16;
/// Saving less takes no longer than handing out a task.
constexpr std::size_t small_state = 16 * KiB;
/// As long as publishers wait for a subscriber that takes nothing.
constexpr Duration reader_timeout = 1500ms;

const Chunk* older(const Chunk* a, const Chunk* b) {
  return a == nullptr || (b != nullptr && b->sequence < a->sequence) ? b : a;
}

}  // namespace

Stage::Stage(StageId id, StepPtr step, std::vector<Stage*> inputs, const Setup& setup, bool exact)
    : id_(id),
      step_(std::move(step)),
      inputs_(std::move(inputs)),
      inlets_(std::max<std::size_t>(inputs_.size(), 1)),
      exact_(exact),
      operators_(make_operators(*step_, setup)) {
  for (std::size_t side = 0; side < inputs_.size(); ++side)
    inputs_[side]->add_reader({&inlets_[side], this});
}

Stage::~Stage() {
  for (std::size_t side = 0; side < inputs_.size(); ++side)
    inputs_[side]->remove_reader(inlets_[side]);
}

void Stage::add_reader(Reader reader) {
  readers_.push_back(reader);
  if (progress_ != Progress())
    reader.inlet->push(std::make_shared<const Chunk>(Chunk{Rows{{}, progress_}}));
}

void Stage::remove_reader(const Inlet& inlet) {
  std::erase_if(readers_, [&](const Reader& reader) { return reader.inlet == &inlet; });
}

bool Stage::blocked() const {
  const auto is_full = [](const Reader& reader) { return reader.inlet->full(); };
  if (exact_) return std::ranges::any_of(readers_, is_full);
  const auto is_awaited = [&](const Reader& reader) {
    return !lagging_ && is_full(reader) && !reader.inlet->abandoned();
  };
  return std::ranges::all_of(readers_, is_full) || std::ranges::any_of(readers_, is_awaited);
}

/// A join takes its inputs in the order in which they reached the broker, the right one first.
std::optional<std::size_t> Stage::next_side() const {
  if (inlets_.size() == 1)
    return inlets_[0].front() != nullptr ? std::optional<std::size_t>(0) : std::nullopt;
  const Chunk* left = older(inlets_[0].front(), inputs_[0]->oldest());
  const Chunk* right = older(inlets_[1].front(), inputs_[1]->oldest());
  const std::size_t side = older(right, left) == right && right != nullptr ? 1 : 0;
  return inlets_[side].front() != nullptr ? std::optional(side) : std::nullopt;
}

std::optional<std::size_t> Stage::next_side(const Chunk& first) const {
  const std::optional<std::size_t> side = next_side();
  if (!side || !exact_) return side;
  const Chunk* next = inlets_[*side].front();
  const bool belongs = inputs_.empty() ? next->sequence == first.sequence : next == &first;
  return belongs ? side : std::nullopt;
}

Stage::Slice Stage::cut_slice(const Chunk& first) {
  Slice slice;
  while (slice.rows < quantum_) {
    const std::optional<std::size_t> side = next_side(first);
    if (!side) break;
    const auto* rows = std::get_if<Rows>(&inlets_[*side].front()->content);
    const bool whole = takes_whole_chunks(*step_) || (rows != nullptr && rows->revises);
    Piece& piece = slice.pieces.emplace_back(
        inlets_[*side].take(*side, whole ? SIZE_MAX : quantum_ - slice.rows));
    piece.settles = !exact_;
    slice.rows += std::max<std::size_t>(piece.end - piece.begin, 1);
  }
  return slice;
}

std::optional<Stage::Work> Stage::start(std::size_t workers, Instant now) {
  const std::optional<std::size_t> side = batch_ ? std::nullopt : next_side();
  if (!side) return std::nullopt;
  blocked_since_ = std::min(blocked_since_, now);
  if (now - blocked_since_ >= reader_timeout) {
    for (const Reader& reader : readers_) reader.inlet->give_up();
  }
  if (blocked()) return std::nullopt;
  blocked_since_ = never;
  std::vector<Slice> slices;
  std::size_t rows = 0;
  const Chunk& first = *inlets_[*side].front();
  while ((exact_ || slices.size() < max_slices) && next_side(first))
    rows += slices.emplace_back(cut_slice(first)).rows;
  saved_.clear();
  const std::size_t strands = slices.size() > 1 ? std::min(workers, operators_.size()) : 1;
  Work work{slices.size() * strands, strands, time_per_row_};
  if (work.size) *work.size *= static_cast<std::int64_t>(rows);
  Chunk results{Rows(), 0, 0, first.arrived, first.sequence};
  for (const Slice& slice : slices) {
    for (const Piece& piece : slice.pieces) pass_rejects(piece, results);
  }
  batch_ = {std::move(slices), std::vector<Strand>(strands), work.tasks, std::move(results)};
  return work;
}

bool Stage::follows(StageId id) const {
  return id == id_ ||
         std::ranges::any_of(inputs_, [&](const Stage* input) { return input->follows(id); });
}

void Stage::pass_rejects(const Piece& piece, Chunk& results) const {
  const auto* rows = std::get_if<Rows>(&piece.chunk->content);
  if (rows == nullptr || piece.begin > 0) return;
  for (const Reject& reject : rows->rejects) {
    // Both inputs of a join may come from one stage.
    if (piece.side > 0 && inputs_.front()->follows(StageId{reject.stage})) continue;
    std::get<Rows>(results.content).rejects.push_back(reject);
    results.bytes += sizeof reject + reject.json.size();
  }
}

std::span<OperatorPtr> Stage::operators_of(std::size_t strand) {
  const auto start = [&](std::size_t of) {
    return of * operators_.size() / batch_.value().strands.size();
  };
  return std::span(operators_).subspan(start(strand), start(strand + 1) - start(strand));
}

TaskPtr Stage::next_task(JobId job, std::size_t memory_limit) {
  Batch& batch = batch_.value();
  const auto strand = std::ranges::min_element(batch.strands, {}, [](const Strand& each) {
    return each.running ? SIZE_MAX : each.next_slice;
  });
  const auto index = static_cast<std::size_t>(strand - batch.strands.begin());
  Slice& slice = batch.slices[strand->next_slice++];
  strand->running = true;
  std::vector<OperatorPtr> operators;
  std::ranges::move(operators_of(index), std::back_inserter(operators));
  std::vector<Piece> pieces = batch.strands.size() == 1 ? std::move(slice.pieces) : slice.pieces;
  return std::make_unique<Task>(Task{batch.kind, step_, std::move(operators), std::move(pieces),
                                     slice.rows, memory_limit, job, index});
}

bool Stage::finish(Task& task, Duration took) {
  Batch& batch = batch_.value();
  std::ranges::move(task.operators, operators_of(task.strand).begin());
  busy_ += took;
  if (batch.kind != Task::Kind::slice) {
    saved_ = std::move(task.state);
    batch_.reset();
    take_stock();
    return false;
  }
  learn(task.rows, took * batch.strands.size());
  tally_.add(task.results->tally());
  Rows& rows = std::get<Rows>(batch.results.content);
  for (Reject& reject : std::exchange(task.results->rejects(), {})) {
    reject.stage = static_cast<std::uint64_t>(id_);
    rows.rejects.push_back(std::move(reject));
  }
  batch.results.size += task.results->size();
  batch.results.bytes += task.results->bytes();
  rows.revises = rows.revises || task.results->revises();
  if (task.results->size() > 0) rows.tables.push_back(std::move(task.results));
  Strand& strand = batch.strands[task.strand];
  strand.running = false;
  const bool more = strand.next_slice < batch.slices.size();
  if (--batch.unfinished == 0) end_batch();
  return more;
}

void Stage::learn(std::size_t rows, Duration took) {
  time_per_row_ = took / rows;
  if (took > 2 * slice_time) {
    quantum_ = std::clamp<std::size_t>(rows * slice_time / took, 1, quantum_);
  } else if (rows >= quantum_ && took < slice_time / 2) {
    quantum_ = std::min(2 * quantum_, max_quantum);
  }
}

void Stage::take_stock() {
  progress_ = operators_.front()->progress();
  waiting_ = std::ranges::any_of(operators_, &Operator::waiting);
  bytes_ = 0;
  for (const OperatorPtr& each : operators_) bytes_ += each->bytes();
}

void Stage::end_batch() {
  Chunk results = std::move(batch_.value().results);
  batch_.reset();
  const Progress before = progress_;
  take_stock();
  if (const std::optional<std::uint64_t> sequel = operators_.front()->sequel())
    inlet().push(std::make_shared<const Chunk>(Chunk{End(), 0, 0, results.arrived, *sequel}));
  Rows& rows = std::get<Rows>(results.content);
  if (results.size == 0 && rows.rejects.empty() && progress_ == before) return;
  rows.progress = progress_;
  // Tasks end in any order.
  std::ranges::sort(rows.rejects, {},
                    [](const Reject& each) { return std::tie(each.spot, each.json); });
  const auto chunk = std::make_shared<const Chunk>(std::move(results));
  for (const Reader& reader : readers_) {
    if (reader.inlet->full() && !exact_) {
      reader.inlet->skip(*chunk);
    } else {
      reader.inlet->push(chunk);
    }
  }
}

const Chunk* Stage::oldest() const {
  const Chunk* found = batch_ && batch_->kind == Task::Kind::slice ? &batch_->results : nullptr;
  for (const Inlet& inlet : inlets_) found = older(found, inlet.front());
  for (const Stage* input : inputs_) found = older(found, input->oldest());
  return found;
}

bool Stage::waiting() const {
  return waiting_ || std::ranges::any_of(readers_, [](const Reader& reader) {
           return reader.stage != nullptr && reader.stage->waiting();
         });
}

Tally Stage::tally() const {
  Tally tally = tally_;
  for (const Inlet& inlet : inlets_) tally.lost += inlet.lost();
  return tally;
}

const Blocks* Stage::saved() {
  if (saved_.empty() && bytes_ <= small_state) saved_ = save_operators(*step_, operators_);
  return saved_.empty() ? nullptr : &saved_;
}

Stage::Work Stage::start_chore(Task::Kind kind) {
  batch_ = {std::vector<Slice>(1), std::vector<Strand>(1), 1, Chunk{Rows()}, kind};
  return {1, 1, std::nullopt};
}

TaskPtr Stage::discard() {
  if (bytes_ <= small_state) return nullptr;
  return std::make_unique<Task>(Task{.kind = Task::Kind::discard,
                                     .step = step_,
                                     .operators = std::move(operators_),
                                     .state = std::move(saved_)});
}

}  // namespace plait::query_layer

#include "query_layer/runtime/dataflow.hpp"

#include <ranges>

#include <fmt/format.h>

#include "query_layer/sql/parts.hpp"

namespace plait::query_layer {
namespace {

/// More than a plan has stages with state, so a query within this share in each is within its
/// limit.
constexpr std::size_t memory_shares = 256;

/// A watermark this near to the clock is one of live messages.
constexpr Micros present_span = 1min;

/// Whether a new query would find in a scan that has been fed what it would in one of its own. It
/// would miss retained messages, and a replay of old events would find its windows closed.
bool can_join_late(const Stage& stage, const TimeOptions& time, WallTime now) {
  const auto& scan = std::get<Scan>(stage.step().work);
  const EventTime present = std::chrono::floor<Micros>(now - time.lateness);
  return !scan.retained &&
         (!scan.clock || std::chrono::abs(stage.progress().watermark - present) < present_span);
}

void visit_from(Stage& stage, std::set<StageId>& seen, const std::function<void(Stage&)>& visit) {
  if (!seen.insert(stage.id()).second) return;
  visit(stage);
  for (const Stage::Reader& reader : stage.readers()) {
    if (reader.stage != nullptr) visit_from(*reader.stage, seen, visit);
  }
}

/// The stage, and each that comes after it.
void visit_from(Stage& stage, const std::function<void(Stage&)>& visit) {
  std::set<StageId> seen;
  visit_from(stage, seen, visit);
}

}  // namespace

Dataflow::~Dataflow() {
  while (!places_.empty()) places_.erase(std::prev(places_.end()));
}

QueryId Dataflow::add(const StepPtr& plan, const Terms& terms, WallTime now) {
  const QueryId id{++last_id_};
  Query& query = queries_[id];
  Setup setup{terms.time};
  if (terms.since) setup.started = std::chrono::floor<Micros>(*terms.since);
  if (terms.bounded) {
    setup.sorting = sorting_for(*plan);
    setup.sorting->memory_limit = options_.memory_limit / distinct_scans_of(*plan).size();
    setup.sorting->open_spill = open_spill;
  }
  build(plan, terms, setup, now, query).add_reader({&query.results, nullptr, id});
  for (const Stage* each : query.stages) query.inherited.add(each->tally());
  return id;
}

Stage& Dataflow::build(const StepPtr& step, const Terms& terms, Setup setup, WallTime now,
                       Query& query) {
  const TimeOptions& time = terms.time;
  // A stage that is not exact may pass a slow reader over.
  const bool exact = terms.exact || terms.bounded;
  std::vector<Stage*> inputs;
  std::string signature;
  for (const StepPtr& input : step->inputs) {
    inputs.push_back(&build(input, terms, setup, now, query));
    signature += fmt::format("{} ", static_cast<std::uint64_t>(inputs.back()->id()));
  }
  if (const auto* scan = std::get_if<Scan>(&step->work)) {
    signature = fmt::format("{}:{} {} {} ", terms.owner.size(), terms.owner, exact,
                            time.corrections.count());
    if (scan->clock) signature += fmt::format("{} {} ", time.lateness.count(), time.idle.count());
  }
  signature += step->signature;

  StageId& id = by_signature_[signature];
  if (id == StageId::none || (places_.at(id).fed && !can_join_late(stage(id), time, now))) {
    id = StageId{++last_id_};
    if (inputs.size() == 1 && !is_stateless(inputs[0]->step()))
      setup.joined = inputs[0]->progress().watermark;
    places_[id] = {std::make_unique<Stage>(id, step, std::move(inputs), setup, exact),
                   std::move(signature)};
    stirred_.insert(id);
  }
  Place& place = places_.at(id);
  if (std::ranges::find(query.stages, place.stage.get()) == query.stages.end()) {
    query.stages.push_back(place.stage.get());
    ++place.queries;
  }
  return *place.stage;
}

std::vector<FeedId> Dataflow::remove(QueryId id) {
  const auto query = queries_.extract(id);
  changed_.erase(id);
  if (query.mapped().snapshot) --snapshots_;
  query.mapped().stages.back()->remove_reader(query.mapped().results);
  std::vector<FeedId> closed;
  for (const Stage* each : query.mapped().stages | std::views::reverse) {
    const StageId stage_id = each->id();
    Place& place = places_.at(stage_id);
    stirred_.insert(stage_id);
    std::erase(place.awaited_by, id);
    if (--place.queries > 0) continue;
    if (each->inputs().empty()) closed.push_back(stage_id);
    stop_sharing(stage_id);
    scheduler_.cancel(place.job);
    jobs_.erase(place.job);
    stirred_.erase(stage_id);
    held_.erase(stage_id);
    stalled_.erase(stage_id);
    if (TaskPtr task = place.stage->discard()) discards_.push_back(std::move(task));
    places_.erase(stage_id);
  }
  return closed;
}

/// A newer stage may have taken its signature, and then keeps it.
void Dataflow::stop_sharing(StageId id) {
  const auto named = by_signature_.find(places_.at(id).signature);
  if (named != by_signature_.end() && named->second == id) by_signature_.erase(named);
}

std::vector<FeedId> Dataflow::feeds_of(QueryId id) const {
  std::vector<FeedId> feeds;
  for (const Stage* each : queries_.at(id).stages) {
    if (each->inputs().empty()) feeds.push_back(each->id());
  }
  return feeds;
}

std::uint64_t Dataflow::push(FeedId id, std::span<const News> batch, Instant now, Instant clock) {
  Place& place = places_.at(id);
  ++last_news_;
  for (const News& news : batch) {
    if (std::holds_alternative<End>(news)) {
      end(id, now);
      continue;
    }
    const auto* messages = std::get_if<Messages>(&news);
    const std::size_t size = messages != nullptr ? messages->wanted.size() : 0;
    const std::size_t bytes = messages != nullptr ? messages->batch->footprint() : 0;
    place.fed =
        place.fed || !(std::holds_alternative<Tick>(news) || std::holds_alternative<Outlook>(news));
    place.stage->inlet().push(
        std::make_shared<const Chunk>(Chunk{news, size, bytes, now, last_news_, clock}));
  }
  stirred_.insert(id);
  return last_news_;
}

/// A join could not merge its inputs while one had yet to begin.
void Dataflow::end(FeedId id, Instant now) {
  places_.at(id).ended = true;
  const std::vector<FeedId> feeds = feeds_of(queries_after(id).front());
  if (!std::ranges::all_of(feeds, [&](FeedId each) { return places_.at(each).ended; })) return;
  for (const FeedId each : feeds) {
    stage(each).inlet().push(std::make_shared<const Chunk>(Chunk{End(), 0, 0, now, last_news_}));
    stirred_.insert(each);
  }
}

Instant Dataflow::busy_since(FeedId id) const {
  const Stage* last = &stage(id);
  while (last->readers().front().stage != nullptr) last = last->readers().front().stage;
  const Chunk* chunk = last->oldest();
  return chunk != nullptr && chunk->sequence != 0 ? chunk->arrived : never;
}

std::optional<Duration> Dataflow::time_per_message(FeedId id) const {
  if (!stage(id).time_per_row()) return std::nullopt;
  Duration total{};
  for (const Stage* at = &stage(id); at != nullptr; at = at->readers().front().stage)
    total += at->time_per_row().value_or(0s);
  return total / options_.workers;
}

void Dataflow::set_lagging(FeedId id, bool lagging) {
  visit_from(stage(id), [&](Stage& each) {
    each.set_lagging(lagging);
    stirred_.insert(each.id());
  });
}

std::vector<QueryId> Dataflow::queries_after(StageId id) const {
  std::vector<QueryId> found;
  visit_from(stage(id), [&](const Stage& each) {
    for (const Stage::Reader& reader : each.readers()) {
      if (reader.stage == nullptr) found.push_back(reader.query);
    }
  });
  return found;
}

bool Dataflow::contribute(Place& place) {
  Stage& at = *place.stage;
  while (!place.awaited_by.empty() && !at.running()) {
    const QueryId id = place.awaited_by.front();
    Query& query = queries_.at(id);
    Snapshot& snapshot = query.snapshot.value();
    if (const Chunk* next = at.oldest(); next != nullptr && next->sequence < snapshot.sequence)
      break;
    const Blocks* state = at.saved();
    if (state == nullptr) return false;
    query.saved.emplace(&at, *state);
    snapshot.tally.add(at.tally());
    if (query.saved.size() == query.stages.size()) changed_.insert(id);
    place.awaited_by.erase(place.awaited_by.begin());
  }
  return true;
}

void Dataflow::start_batches(Instant now) {
  while (!stirred_.empty()) {
    const StageId id = stirred_.extract(stirred_.begin()).value();
    Place& place = places_.at(id);
    std::optional<Stage::Work> work =
        place.source ? std::exchange(place.restoring, {}) : std::nullopt;
    if (!work)
      work = contribute(place) ? place.stage->start(options_.workers, now)
                               : place.stage->start_saving();
    if (work) {
      place.job = scheduler_.add(work->tasks, work->ready, work->size, now);
      jobs_.emplace(place.job, id);
      for (const Stage* input : place.stage->inputs()) stirred_.insert(input->id());
    } else if (place.stage->stalled()) {
      stalled_.insert(id);
    } else if (place.stage->inputs().size() > 1 && place.stage->oldest() != nullptr) {
      held_.insert(id);
    }
  }
}

TaskPtr Dataflow::poll_task(Instant now) {
  if (tasks_out_ > options_.workers) return nullptr;
  if (!discards_.empty()) {
    ++tasks_out_;
    TaskPtr task = std::move(discards_.back());
    discards_.pop_back();
    return task;
  }
  start_batches(now);
  const std::optional<JobId> job =
      jobs_.empty() ? std::nullopt : scheduler_.next(now, tasks_out_ == options_.workers);
  if (!job) return nullptr;
  ++tasks_out_;
  Place& place = places_.at(jobs_.at(*job));
  TaskPtr task = place.stage->next_task(*job, options_.memory_limit);
  task->source = std::move(place.source);
  return task;
}

void Dataflow::finish(TaskPtr task, Duration took, Instant now) {
  --tasks_out_;
  const auto job = jobs_.find(task->job);
  if (job == jobs_.end()) {
    // Its stage has gone.
    task->kind = Task::Kind::discard;
    if (!task->operators.empty()) discards_.push_back(std::move(task));
    return;
  }
  Stage& done = stage(job->second);
  if (!task->failure.empty()) {
    for (const QueryId id : queries_after(done.id())) fail(id, task->failure);
    stop_sharing(done.id());
    scheduler_.cancel(task->job);
    jobs_.erase(job);
    return;
  }
  scheduler_.finish(task->job, took, done.finish(*task, took), now);
  if (const auto next = places_.find(places_.at(done.id()).restores_next);
      task->source && next != places_.end()) {
    next->second.source = std::move(task->source);
    stirred_.insert(next->first);
  }
  check_memory(done);
  if (done.running()) return;

  jobs_.erase(job);
  stirred_.insert(done.id());
  stirred_.merge(held_);
  // A stage that is given nothing may still have come up to a snapshot.
  if (snapshots_ > 0) visit_from(done, [&](const Stage& each) { stirred_.insert(each.id()); });
  for (const Stage::Reader& reader : done.readers()) {
    if (reader.inlet->front() == nullptr) continue;
    if (reader.stage != nullptr) {
      stirred_.insert(reader.stage->id());
    } else {
      changed_.insert(reader.query);
    }
  }
}

void Dataflow::check_memory(const Stage& grown) {
  if (grown.bytes() <= options_.memory_limit / memory_shares) return;
  for (const QueryId id : queries_after(grown.id())) {
    std::size_t bytes = 0;
    // A scan and a selection keep to bounds of their own.
    for (const Stage* each : queries_.at(id).stages) {
      const auto& work = each->step().work;
      if (!std::holds_alternative<Scan>(work) && !std::holds_alternative<Select>(work))
        bytes += each->bytes();
    }
    if (bytes > options_.memory_limit) fail(id, memory_failure(options_.memory_limit));
  }
}

bool Dataflow::fail_largest(std::size_t least, const std::string& reason) {
  std::optional<QueryId> largest;
  for (const auto& [id, query] : queries_) {
    const std::size_t bytes = figures(id).state_bytes;
    if (!query.failure.empty() || bytes < least) continue;
    largest = id;
    least = bytes;
  }
  if (largest) fail(*largest, reason);
  return largest.has_value();
}

void Dataflow::fail(QueryId id, std::string reason) {
  queries_.at(id).failure = std::move(reason);
  changed_.insert(id);
}

ChunkPtr Dataflow::take_results(QueryId id) {
  Query& query = queries_.at(id);
  if (query.results.front() == nullptr) return nullptr;
  if (query.results.full()) stirred_.insert(query.stages.back()->id());
  return query.results.take(0, SIZE_MAX).chunk;
}

QueryFigures Dataflow::figures(QueryId id) const {
  const Query& query = queries_.at(id);
  QueryFigures figures;
  for (const Stage* each : query.stages) {
    figures.tally.add(each->tally());
    figures.state_bytes += each->bytes();
    const std::size_t users = places_.at(each->id()).queries;
    figures.shared_stages += users > 1 ? 1 : 0;
    figures.busy += each->busy() / users;
  }
  figures.tally.subtract(query.inherited);
  figures.tally.lost += query.results.lost();
  figures.watermark = query.stages.back()->progress().watermark;
  for (const Chunk* chunk : {query.results.front(), query.stages.back()->oldest()}) {
    if (chunk != nullptr && chunk->sequence != 0)
      figures.behind_since = std::min(figures.behind_since, chunk->arrived);
  }
  return figures;
}

std::uint64_t Dataflow::begin_snapshot(QueryId id) {
  Query& query = queries_.at(id);
  query.snapshot = {++last_news_};
  ++snapshots_;
  for (const Stage* each : query.stages) {
    Place& place = places_.at(each->id());
    place.awaited_by.push_back(id);
    if (!contribute(place) || !place.awaited_by.empty()) stirred_.insert(each->id());
  }
  return last_news_;
}

std::optional<Snapshot> Dataflow::take_snapshot(QueryId id) {
  Query& query = queries_.at(id);
  if (!query.snapshot || query.saved.size() < query.stages.size()) return std::nullopt;
  for (const Stage* each : query.stages)
    std::ranges::move(query.saved.extract(each).mapped(),
                      std::back_inserter(query.snapshot->state));
  query.snapshot->tally.subtract(query.inherited);
  --snapshots_;
  return std::exchange(query.snapshot, {});
}

void Dataflow::restore(QueryId id, Blocks state, const Tally& tally) {
  Query& query = queries_.at(id);
  StageId next{};
  for (Stage* each : query.stages | std::views::reverse) {
    Place& place = places_.at(each->id());
    place.restoring = each->start_restoring();
    place.restores_next = std::exchange(next, each->id());
  }
  places_.at(next).source = std::make_unique<SavedState>(SavedState{std::move(state)});
  stirred_.insert(next);
  query.inherited.subtract(tally);
}

}  // namespace plait::query_layer

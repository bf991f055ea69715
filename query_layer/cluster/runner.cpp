#include "query_layer/cluster/runner.hpp"

#include "protocol/wire/log_entry.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/row_operator.hpp"
#include "query_layer/sql/parts.hpp"

namespace plait::query_layer {
namespace {

/// Results that take longer to be delivered go into the checkpoint.
constexpr Duration delivery_timeout = 500ms;
/// An idle source is kept this long, so one that comes and goes does not churn the assignment.
constexpr Duration source_memory = 10min;
constexpr std::size_t max_sources = 256;
/// While windows are open, readers hear of the watermark this often, whether or not it moves.
constexpr Duration watermark_heartbeat = 500ms;
constexpr Duration delivery_poll = 20ms;
constexpr std::size_t max_timings = 128;

}  // namespace

Runner::Runner(Host& host, Definition definition, Key key, Start start, const Checkpoint* from,
               std::function<void()> stir, Now now)
    : host_(host),
      definition_(std::move(definition)),
      stir_(std::move(stir)),
      output_(host.pub_sub(), host.random().next(), stir_, now.steady),
      publisher_(publisher_of_series(key, host.random().next())) {
  try {
    plan_ = plan_part(definition_.sql, part_of(key));
    stateless_ = is_stateless(*plan_);
    Launch launch{plan_, definition_.time, {}, start != Start::first};
    if (!definition_.from.empty()) launch.replay = {protocol::Position::parse(definition_.from)};
    id_ = host.prepare(launch, *this, now);
    if (from != nullptr) restore(*from, start, key, now);
  } catch (const protocol::InputError& error) {
    handle_failure(error.what(), now.steady);
  } catch (const protocol::WireError& error) {
    handle_failure(fmt::format("its checkpoint cannot be read: {}", error.what()), now.steady);
  }
}

void Runner::restore(const Checkpoint& from, Start start, Key key, Now now) {
  if (from.head.feeds.size() != host_.dataflow().feeds_of(id_).size())
    throw protocol::WireError("it is of another plan");
  // Of two halves, the first keeps the counts.
  const bool counts = start == Start::seamless || key.index() < std::max(key.of() / 2, 1);
  host_.dataflow().restore(id_, from.state, counts ? Tally::of(from.head.tally) : Tally());
  entries_ = from.index;
  if (counts) std::tie(written_, rejected_) = std::tie(from.head.written, from.head.rejected);
  if (start == Start::seamless) publisher_ = from.head.publisher;
  for (const protocol::LogEntry& each : protocol::LogEntry::decode_all({}, joined(from.results))) {
    if (!each.batch->holds_results()) throw protocol::WireError("it holds other messages");
    output_.publish(each.batch, now);
  }
}

Runner::~Runner() {
  if (id_ != QueryId::none) host_.stop(id_);
}

void Runner::connect(std::vector<Resumption> resumptions, Instant now) {
  try {
    if (failure_.empty()) host_.connect(id_, std::move(resumptions), now);
  } catch (const protocol::InputError& error) {
    handle_failure(error.what(), now);
  }
}

void Runner::handle_failure(const std::string& reason, Instant now) {
  if (!failure_.empty()) return;
  last_figures_ = report(now);
  failure_ = reason;
  for (const std::string_view name :
       {"rows_in_per_s", "rows_out_per_s", "lag_ms", "state_bytes", "load"})
    last_figures_[name] = 0;
  if (id_ != QueryId::none) host_.stop(id_);
  id_ = QueryId::none;
  stir_();
}

void Runner::handle_receiving(const std::vector<std::string>& /*unreachable*/) {
  receiving_ = true;
  stir_();
}

void Runner::replay(const Entry& entry, Instant arrived) {
  if (!failure_.empty()) return;
  Dataflow& dataflow = host_.dataflow();
  undone_.push_back(
      dataflow.push(dataflow.feeds_of(id_)[entry.feed], entry.news, arrived, entry.clock));
  ++entries_;
}

void Runner::record(Entry entry, std::uint64_t sequence, Instant now) {
  ++entries_;
  undone_.push_back(sequence);
  if (guarded_) unsafe_.push_back(sequence);
  lineage_bytes_ += entry.bytes();
  dirty_ = dirty_ || !entry.is_tick();
  if (!on_entry) return;
  on_entry(std::make_shared<const Entry>(std::move(entry)), now);
  stir_();
}

std::uint64_t Runner::done() {
  const Chunk* oldest = host_.dataflow().oldest(id_);
  while (!undone_.empty() && (oldest == nullptr || undone_.front() < oldest->sequence))
    undone_.pop_front();
  return entries_ - undone_.size();
}

std::vector<control::Source> Runner::sources(Instant now) {
  std::vector<control::Source> found;
  for (std::size_t at = 0; failure_.empty() && at < feeds().size(); ++at) {
    auto& heard = feeds()[at]->sources;
    std::erase_if(heard, [&](const auto& entry) {
      return now - entry.second > definition_.time.idle + source_memory;
    });
    for (const auto& [source, when] : heard) {
      if (found.size() < max_sources) found.emplace_back(at, source.origin, source.lane);
    }
  }
  return found;
}

Duration Runner::lag(Instant now) const {
  const Chunk* oldest = host_.dataflow().oldest(id_);
  return oldest == nullptr || oldest->sequence == 0 ? 0s : now - oldest->arrived;
}

void Runner::release(std::optional<std::uint64_t> safe, bool held, Now now) {
  guarded_ = safe && !stateless_;
  output_.hold(held && !stateless_, now);
  while (!unsafe_.empty() && (!guarded_ || entries_ - unsafe_.size() < safe)) unsafe_.pop_front();
}

bool Runner::awaits_backup() {
  const ResultReader& results = host_.results_of(id_);
  return !results.empty() && !unsafe_.empty() && results.front().sequence >= unsafe_.front();
}

std::uint64_t Runner::first_barred() const {
  return std::min(closed_from_, unsafe_.empty() ? UINT64_MAX : unsafe_.front());
}

bool Runner::has_room(const ResultReader::Row& next) const {
  return next.sequence < first_barred() && output_.has_room();
}

std::size_t Runner::write(ResultReader& results, Now now) {
  if (pending_ && results.front().sequence > pending_->sequence) close_pending();
  const std::uint64_t end =
      std::min(first_barred(), pending_ && !pending_->batches ? pending_->sequence : UINT64_MAX);
  const bool rejects = results.front().is_reject();
  std::uint64_t& count = rejects ? rejected_ : written_;
  const Spot first = stateless_ ? results.front().spot : Spot{0, count};
  protocol::Selection rows;
  Bytes records;
  const std::string topic = rejects ? definition_.rejects_topic() : definition_.into;
  results.append_records(records, topic, [&](const ResultReader::Row& row) {
    const Spot spot = stateless_ ? row.spot : Spot{0, count + rows.size()};
    const std::uint64_t index = spot.position - first.position;
    const bool fits = row.sequence < end && row.is_reject() == rejects &&
                      spot.stream == first.stream && index < protocol::max_batch_messages &&
                      (rows.empty() || index >= rows.end());
    if (fits) rows.add(protocol::run_of(index));
    return fits;
  });
  const PublisherId publisher =
      stateless_ ? publisher_of_stream(definition_.id, first.stream) : publisher_;
  const wire::Provenance provenance(rejects ? publisher_of_rejects(publisher) : publisher,
                                    protocol::first_result + first.position, {}, {}, 0, 0);
  output_.publish(std::make_shared<const protocol::Batch>(provenance, rows, records), now);
  count += rows.size();
  dirty_ = dirty_ || !pending_ || pending_->batches.has_value();
  return rejects ? 0 : rows.size();
}

Instant Runner::publish_watermark(Instant now) {
  if (!next_watermark_) {
    const EventTime watermark = host_.results_of(id_).watermark();
    const bool due = watermark > watermark_told_ ||
                     (now >= watermark_told_at_ + watermark_heartbeat &&
                      watermark != dawn_of_time && host_.dataflow().waits_for_time(id_));
    if (!due || output_.held()) return never;
    next_watermark_.emplace(watermark, output_.count());
  }
  if (output_.sweep() < next_watermark_->second) return has_readers_ ? now + delivery_poll : never;
  watermark_told_ = std::exchange(next_watermark_, {}).value().first;
  watermark_told_at_ = now;
  if (timings_.size() > max_timings) timings_.clear();
  has_readers_ = false;
  host_.pub_sub().publish_watermark(definition_.into, publisher_, [&](const std::string& clock) {
    const auto [place, fresh] = timings_.try_emplace(clock);
    if (fresh) place->second = timing_of_results(definition_.sql, clock);
    has_readers_ = has_readers_ || place->second;
    return place->second ? std::optional(least_time(watermark_told_, *place->second))
                         : std::nullopt;
  });
  return has_readers_ ? now + watermark_heartbeat : never;
}

void Runner::close_pending() {
  Pending& pending = pending_.value();
  if (pending.batches) return;
  pending.batches = output_.count();
  pending.checkpoint.head.written = written_;
  pending.checkpoint.head.rejected = rejected_;
}

void Runner::begin_checkpoint(bool last, Instant now) {
  Checkpoint checkpoint{entries_, {.publisher = publisher_}};
  for (const Feed* feed : feeds()) checkpoint.head.feeds.push_back(feed->state(now));
  pending_ = {std::move(checkpoint), host_.dataflow().begin_snapshot(id_)};
  if (last) closed_from_ = pending_->sequence;
  lineage_bytes_ = 0;
  dirty_ = false;
}

CheckpointPtr Runner::take_checkpoint(Instant now) {
  if (!pending_) return nullptr;
  Checkpoint& checkpoint = pending_->checkpoint;
  if (std::optional<Snapshot> snapshot = host_.dataflow().take_snapshot(id_)) {
    checkpoint.state = std::move(snapshot->state);
    checkpoint.head.tally = snapshot->tally.counts();
    pending_->has_state = true;
  }
  const ResultReader& results = host_.results_of(id_);
  if (!pending_->has_state || (!results.empty() && results.front().sequence < pending_->sequence))
    return nullptr;
  close_pending();
  const std::uint64_t batches = pending_->batches.value_or(0);
  pending_->delivery_deadline = std::min(pending_->delivery_deadline, now + delivery_timeout);
  if (output_.sweep() < batches) {
    if (now < pending_->delivery_deadline && !output_.held()) return nullptr;
    checkpoint.results = output_.undelivered(batches);
    checkpoint.head.lossy = output_.lossy();
    // The next checkpoint should do without these results.
    dirty_ = true;
  }
  return std::make_shared<const Checkpoint>(std::exchange(pending_, {}).value().checkpoint);
}

boost::json::object Runner::report(Instant now) const {
  boost::json::object report = id_ != QueryId::none ? host_.report(id_, now) : last_figures_;
  report["rows_out"] = written_;
  report["unstored"] = output_.refused();
  if (output_.refused() > 0) report["error"] = "some results were refused: " + output_.refusal();
  if (!failure_.empty()) report["error"] = failure_;
  return report;
}

}  // namespace plait::query_layer

#include "query_layer/cluster/feed.hpp"

namespace plait::query_layer {
namespace {

constexpr std::size_t full_batch = 256 * KiB;
constexpr Duration first_message_time = 100us;
constexpr Duration least_batch_time = 2ms;
constexpr Duration longest_batch_time = 50ms;
/// A checkpoint has to wait for what the dataflow has been given, so the rest waits outside.
constexpr Duration longest_lead = 1s;
constexpr Duration reread_interval = 5s;
constexpr Duration series_memory = 1h;
/// Further topics of an origin are measured as one.
constexpr std::size_t max_substreams = 256;

Subscription::Request request_for(const Scan& scan, const std::optional<StartPoint>& asked,
                                  const Resumption& resumption) {
  std::optional<StartPoint> start = asked;
  // What was in force at the start was published before it.
  if (start && scan.retained) start->from = protocol::Position::parse("earliest");
  return {.scan = scan,
          .start = resumption.position ? StartPoint{*resumption.position} : start,
          .retained = scan.retained && !resumption.seamless,
          .started = resumption.seamless,
          .continues = resumption.seamless ? std::optional(resumption.replaying) : std::nullopt,
          .resumes = resumption.position && !resumption.seamless &&
                     resumption.missed == Resumption::Missed::nothing};
}

}  // namespace

Feed::Feed(overlay::LinkStateDatabase& link_state, ClockSkews& skews, Dataflow& dataflow, FeedId id,
           const Account& account, const std::optional<StartPoint>& replay, Resumption resumption,
           const TimeOptions& time, std::set<FeedId>& stirred, Instant now)
    : link_state_(link_state),
      skews_(skews),
      dataflow_(dataflow),
      id_(id),
      stirred_(stirred),
      timed_(dataflow.scan_of(id).clock != nullptr),
      idle_(time.idle),
      reference_(dataflow.scan_of(id).retained),
      replays_(replay.has_value()),
      reader_(
          account, request_for(dataflow.scan_of(id), replay, resumption),
          [this] { stirred_.insert(id_); }, now),
      start_(std::move(resumption)),
      clock_offset_(start_.position ? start_.clock - now : 0s),
      catching_up_(!reader_.bounded() &&
                   (start_.seamless ? start_.replaying : replay || start_.position || reference_)),
      missing_(link_state, time),
      position_(start_.position.value_or(protocol::Position())),
      frontier_(start_.frontier),
      speakers_(std::move(start_.speakers)),
      filter_hash_(protocol::stable_hash(
          reader_.status().filtered ? dataflow.scan_of(id).filter->text() : "")),
      meter_(now) {
  speakers_.restart(now);
  for (const Source& source : start_.sources) sources[source] = now;
  if (!start_.seamless) return;
  for (const Watermark& watermark : start_.watermarks) reader_.add_watermark(watermark);
  stirred_.insert(id_);
}

bool Feed::has_room() const {
  return dataflow_.has_room(id_) &&
         (recorders.empty() || hurried_to_ ||
          dataflow_.busy_since(id_) > pumped_at_ - longest_lead) &&
         std::ranges::all_of(recorders, [](const auto& each) { return each.first->takes_input(); });
}

Instant Feed::next_deadline() const {
  if (!has_room() || reader_.status().fresh ||
      (start_.missed != Resumption::Missed::nothing && !reader_.confirmation()))
    return never;
  const Instant busy = recorders.empty() ? never : dataflow_.busy_since(id_);
  if (busy == never || hurried_to_) return {};
  if (has_more_ || reader_.status().bytes >= full_batch) return fed_until_;
  return std::max(fed_until_, cut_at_ + std::max(pumped_at_ - busy, least_batch_time));
}

bool Feed::pump(Instant now) {
  pumped_at_ = now;
  if (hurried_to_ && has_read(*hurried_to_)) hurried_to_.reset();
  reader_.subscription().advance(now);
  if (const bool lagging = reader_.status().lagging; std::exchange(lagging_, lagging) != lagging) {
    dataflow_.set_lagging(id_, lagging);
  }
  if (now < next_deadline()) return false;
  if (detect_loss()) {
    for (const Source& source : std::exchange(start_.sources, {})) {
      if (!start_.seamless) batch_.emplace_back(Watermark{source, expected_time});
    }
    add_loss();
    loss_follows_ = true;
  }
  announce_logs();
  if (!recorders.empty())
    message_time_ = dataflow_.time_per_message(id_).value_or(first_message_time);
  while (has_room() && batch_time_ < longest_batch_time && batch_bytes_ < full_batch) {
    std::optional<News> news = take(now);
    if (!news) {
      finish_reading(now);
      cut(now);
      has_more_ = false;
      return lagging_ == reader_.status().lagging && has_read(reader_.status().queued);
    }
    add(std::move(*news), now);
  }
  while (start_.backlog.empty()) {
    std::optional<News> watermark = reader_.take_watermark();
    if (!watermark) break;
    add(std::move(*watermark), now);
  }
  cut(now);
  has_more_ = true;
  return false;
}

void Feed::finish_reading(Instant now) {
  if (std::exchange(loss_follows_, false)) add_loss();
  retire_logs();
  if (catching_up_) {
    const History history = reader_.subscription().history();
    const auto is_awaited = [](const History::Log& log) { return !log.caught_up && !log.stranded; };
    catching_up_ = history.replaying &&
                   (!reader_.confirmation() || std::ranges::any_of(history.logs, is_awaited));
    add_outlook();
  }
  if (!rereads_ || now < reread_at_) return;
  rereads_ = false;
  reread_at_ = now + reread_interval;
  reader_.subscription().repeat_retained(now);
}

void Feed::add_loss() {
  batch_.emplace_back(Loss{0});
  rereads_ = reference_;
}

void Feed::add_outlook() {
  const Outlook outlook{std::min(allowance, most_allowance_), catching_up_, missing_.any()};
  if (allowance > 0 && !ended_ && std::exchange(outlook_, outlook) != outlook)
    batch_.emplace_back(outlook);
}

void Feed::look_out(std::size_t most, Instant now) {
  most_allowance_ = most;
  if (outlook_ && !has_room()) return;
  if (timed_ && !reader_.bounded()) {
    const bool current = missing_.any() && has_read(reader_.status().queued) && !reader_.fetching();
    if (missing_.review(sources, current, now)) add_loss();
  }
  add_outlook();
  cut(now);
}

bool Feed::detect_loss() {
  using enum Resumption::Missed;
  // An incarnation that has ended is reported as any lost origin is.
  std::erase_if(start_.unconfirmed, [&](const control::Instance& origin) {
    const wire::LinkStateT* record = link_state_.find(origin.broker());
    if (record == nullptr || record->incarnation != origin.incarnation()) return true;
    if (!link_state_.reachable(origin.broker())) return false;
    if (record->published) start_.missed = std::max(start_.missed, all_but_durable);
    return true;
  });
  const Resumption::Missed missed = std::exchange(start_.missed, nothing);
  return missed == anything ||
         (missed == all_but_durable && !reader_.subscription().history().durable);
}

std::optional<News> Feed::take(Instant now) {
  if (start_.backlog.empty()) return reader_.take(now);
  News news = std::move(start_.backlog.front());
  start_.backlog.pop_front();
  return news;
}

void Feed::add(News news, Instant now) {
  if (ended_) return;
  if (auto* messages = std::get_if<Messages>(&news)) {
    const protocol::Batch& batch = *messages->batch;
    if (!recorders.empty() && !messages->retained) {
      if (start_.seamless) messages->wanted = start_.frontier.beyond(*messages);
      if (messages->wanted.empty()) return;
      start_.frontier.forget(messages->spot().stream);
      if (frontier_.breaks_series(*messages)) add_loss();
      frontier_.pass(*messages);
      measure(*messages, now);
    }
    // The core's catalog lacks the queries that edges have made for themselves.
    if (timed_ && batch.holds_results()) reader_.subscription().watch_time();
    messages->skew = skews_.for_batch(batch);
    messages->logged = messages->retained && replays_ && reader_.subscription().history().durable;
    if (timed_ && !messages->retained) sources[messages->source] = now;
    if (timed_) speakers_.hear(*messages, now);
    if (batch.durable())
      position_.pass(batch.place().log(), batch.place().first_offset() + messages->wanted.end());
    batch_bytes_ += batch.footprint();
    batch_time_ += message_time_ * static_cast<std::int64_t>(messages->wanted.size());
  } else if (const auto* watermark = std::get_if<Watermark>(&news)) {
    sources[watermark->source] = now;
  } else if (std::holds_alternative<Loss>(news)) {
    rereads_ = reference_ && !reader_.bounded();
  }
  batch_.push_back(std::move(news));
  if (batch_bytes_ >= full_batch && recorders.empty()) cut(now);
}

/// A batch goes by the topic of its first message, which over many batches comes to the same.
void Feed::measure(const Messages& messages, Instant now) {
  const protocol::Batch& batch = *messages.batch;
  const BrokerId origin = batch.provenance().origin();
  Substream substream{filter_hash_ ^ static_cast<std::uint64_t>(origin), origin};
  const Substream of_topic{
      substream.first + protocol::stable_hash(batch.message(messages.wanted.first()).topic),
      origin};
  if (meter_.size() < max_substreams || meter_.has(of_topic)) substream = of_topic;
  meter_.add(substream, static_cast<double>(batch.size_of(messages.wanted)), now);
}

void Feed::cut(Instant now) {
  if (batch_.empty()) return;
  cut_at_ = now;
  // Twice as fast as the estimate, so that a wrong one leaves no worker idle.
  fed_until_ = now + std::exchange(batch_time_, {}) / 2;
  const Instant clock = now + clock_offset_;
  const std::uint64_t sequence = dataflow_.push(id_, batch_, now, clock);
  for (const auto& [recorder, place] : recorders)
    recorder->record({place, clock, batch_, reader_.fetching()}, sequence, now);
  batch_.clear();
  batch_bytes_ = 0;
}

/// Logs are read side by side, each at its own pace, so none may close a window before all have
/// begun.
void Feed::announce_logs() {
  if (!timed_) return;
  const History history = reader_.subscription().history();
  if (!history.replaying) return;
  for (const History::Log& log : history.logs) {
    if (!announced_.insert(log.id).second) continue;
    expected_.insert(log.id);
    batch_.emplace_back(Watermark{log.source, expected_time});
  }
}

void Feed::retire_logs() {
  if (expected_.empty() && !reader_.bounded()) return;
  const History history = reader_.subscription().history();
  for (const History::Log& log : history.logs) {
    if ((reader_.bounded() ? log.finished : log.caught_up) && expected_.erase(log.id) > 0)
      batch_.emplace_back(Quiet{log.source, log.finished});
  }
  if (history.finished && reader_.confirmation() && !std::exchange(ended_, true))
    batch_.emplace_back(End());
}

control::FeedStateT Feed::state(Instant now) const {
  return {.position = reader_.subscription().position(position_).text(),
          .frontier = frontier_.to_wire(),
          .clock_ns = (now + clock_offset_).time_since_epoch().count(),
          .replaying =
              !expected_.empty() || (catching_up_ && reader_.subscription().history().replaying),
          .speakers = speakers_.to_wire()};
}

void Feed::prime(const Tick& tick, Instant now) {
  if (timed_) batch_.emplace_back(tick);
  cut(now);
}

void Feed::tick(Tick tick, const std::set<BrokerId>& stalled, Instant now) {
  for (auto& [source, heard] : sources) {
    if (stalled.contains(source.origin)) tick.unreachable.push_back(source.origin);
    if (std::ranges::count(tick.unreachable, source.origin) > 0) heard = now;
  }
  // The series of a query's results come and go.
  std::erase_if(sources, [&](const auto& each) {
    return now - each.second > idle_ + series_memory &&
           !link_state_.members().contains(each.first.origin);
  });
  if ((!start_.unconfirmed.empty() || reader_.has_watermarks() || catching_up_ || rereads_) &&
      !pump(now))
    stirred_.insert(id_);
  // While it has history to fetch, its sources are not silent.
  if (!timed_ || !has_read(reader_.status().queued) ||
      start_.missed != Resumption::Missed::nothing || !dataflow_.wants_ticks(id_) || !has_room() ||
      reader_.fetching() || reader_.bounded())
    return;
  for (const Source& source : speakers_.take_deserted(tick.unreachable, idle_, now)) {
    sources.erase(source);
    batch_.emplace_back(Quiet{source, true});
  }
  prime(tick, now);
}

}  // namespace plait::query_layer

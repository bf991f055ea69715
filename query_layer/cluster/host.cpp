#include "query_layer/cluster/host.hpp"

#include "protocol/refusal.hpp"
#include "protocol/topic.hpp"
#include "query_layer/cluster/field_report.hpp"
#include "records/report_json.hpp"

namespace plait::query_layer {
namespace {

/// A tick costs a few tasks for each feed that waits, so many feeds get fewer.
Duration tick_interval(std::size_t feeds) {
  return std::clamp<Duration>(250us * feeds, 50ms, 500ms);
}

/// A resting feed does not hear that its dataflow has finished, so it looks from time to time.
Duration longest_rest(std::size_t feeds) {
  return std::clamp<Duration>(100us * feeds, 2ms, 100ms);
}

constexpr Duration sample_interval = 2s;
/// Sources nearer than this are as good as here.
constexpr Duration least_grace = 10ms;
/// A smaller skew is not worth showing.
constexpr Duration notable_skew = 1s;

/// When the query's input begins, if it may cut a window short. A stretch of history is what was
/// asked for, and a query that resumes has its start in its state.
std::optional<WallTime> start_of(const Launch& launch, WallTime now) {
  if (launch.resumes || (launch.replay && launch.replay->until)) return std::nullopt;
  const std::optional<WallTime> since = launch.replay ? launch.replay->from.since : now;
  return since == protocol::Position::parse("earliest").since ? std::nullopt : since;
}

}  // namespace

void require_sources(const Account& account, const Step& plan) {
  for (const Scan* scan : scans_of(plan)) account.require_subscribe(scan->pattern);
}

boost::json::object tally_report(const Tally& tally) {
  return {{"rows_in", tally.read},          {"late", tally.late},
          {"unreadable", tally.unreadable}, {"future", tally.future},
          {"oversized", tally.oversized},   {"lost", tally.lost}};
}

Launch launch_for(const wire::SubscribeT& request) {
  Launch launch{plan_query(request.query),
                {check_wait(Duration(request.lateness_ns)), check_wait(Duration(request.idle_ns))}};
  if (request.corrections_ns >= 0)
    launch.time.corrections = check_wait(Duration(request.corrections_ns));
  if (request.from.empty() && request.until_ns <= 0) return launch;
  StartPoint replay{protocol::Position::parse(request.from.empty() ? "earliest" : request.from)};
  if (request.until_ns > 0) replay.until = WallTime(Duration(request.until_ns));
  if (replay.until && replay.from.since > replay.until)
    throw protocol::InputError("`until` lies before `from`");
  launch.replay = replay;
  return launch;
}

AccountPtr Host::log_in(const Definition& definition) {
  AccountPtr account =
      pub_sub_.log_in(definition.user, definition.password_at == overlay_.self().name);
  account->require_publish(definition.into);
  return account;
}

QueryId Host::add(const Launch& launch, Sink& sink, Recorder* recorder, Now now) {
  if (queries_.size() >= max_queries) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the broker has its limit of {} queries", max_queries));
  }
  const AccountPtr account = sink.renew_rights();
  require_sources(*account, *launch.plan);
  if (queries_.empty()) ticked_at_ = now.steady;
  // Only exact stages keep two inputs in order, and then a client that is slow holds them up.
  const bool ordered = recorder == nullptr && has_step(*launch.plan, joins_by_arrival);
  // No user's name has a slash. A query that is not at the present shares no stage.
  const std::string owner = launch.replay || launch.resumes || ordered
                                ? fmt::format("/{}", ++last_unshared_)
                                : account->user();
  const bool bounded = launch.replay && launch.replay->until;
  const QueryId id = dataflow_.add(
      launch.plan,
      {launch.time, owner, recorder != nullptr || ordered, start_of(launch, now.wall), bounded},
      now.wall);
  queries_.emplace(id, Running{launch, &sink, recorder, {dataflow_, id, recorder != nullptr}});
  skews_.set_clock(now);
  return id;
}

QueryId Host::prepare(const Launch& launch, Recorder& recorder, Now now) {
  return add(launch, recorder, &recorder, now);
}

QueryId Host::start(const Launch& launch, Sink& sink, Now now) {
  const QueryId id = add(launch, sink, nullptr, now);
  try {
    connect(id, {}, now.steady);
  } catch (const protocol::InputError&) {
    stop(id);
    throw;
  }
  return id;
}

void Host::connect(QueryId id, std::vector<Resumption> resumptions, Instant now) {
  Running& query = queries_.at(id);
  query.samples.fill(sample(id, now));
  const AccountPtr account = query.sink->renew_rights();
  const std::vector<FeedId> ids = dataflow_.feeds_of(id);
  resumptions.resize(ids.size());
  const std::size_t allowance = allowance_for(*query.launch.plan, options_.memory_limit);
  for (std::size_t at = 0; at < ids.size(); ++at) {
    const auto [place, fresh] = feeds_.try_emplace(
        ids[at], overlay_.link_state(), skews_, dataflow_, ids[at], *account, query.launch.replay,
        std::move(resumptions[at]), query.launch.time, stirred_, now);
    Feed& feed = *query.feeds.emplace_back(&place->second);
    if (query.recorder != nullptr) feed.recorders.emplace(query.recorder, at);
    if (allowance > 0 && (feed.allowance == 0 || allowance < feed.allowance))
      feed.allowance = allowance;
    feed.look_out(most_allowance(), now);
    if (!fresh) continue;
    feed.prime(make_tick(0s), now);
    if (has_results && has_results(dataflow_.scan_of(ids[at]).pattern))
      feed.reader().subscription().watch_time();
  }
  unconfirmed_.insert(id);
}

void Host::expect_results(std::string_view topic) {
  for (const auto& [id, feed] : feeds_) {
    if (protocol::matches(dataflow_.scan_of(id).pattern, topic))
      feed.reader().subscription().watch_time();
  }
}

/// A power of two, so that it seldom changes.
std::size_t Host::most_allowance() const {
  return std::bit_floor(shared_memory / 4 / (2 * queries_.size()));
}

void Host::stop(QueryId id) {
  const auto query = queries_.extract(id);
  for (Feed* feed : query.mapped().feeds) {
    if (query.mapped().recorder != nullptr) feed->recorders.erase(query.mapped().recorder);
  }
  unconfirmed_.erase(id);
  unwritten_.erase(id);
  for (const FeedId feed : dataflow_.remove(id)) feeds_.erase(feed);
}

void Host::handle_reload(Instant now) {
  for (auto next = queries_.begin(); next != queries_.end();) {
    const Running& query = next++->second;
    try {
      require_sources(*query.sink->renew_rights(), *query.launch.plan);
    } catch (const protocol::InputError& error) {
      query.sink->handle_failure(error.what(), now);
    }
  }
}

void Host::publish(Now now) {
  for (const QueryId id : dataflow_.take_changed()) {
    Running& query = queries_.at(id);
    if (const std::string failure = dataflow_.failure(id); failure.empty()) {
      unwritten_.insert(id);
      query.results.refill();
      query.sink->handle_change(now.steady);
    } else {
      query.sink->handle_failure(failure, now.steady);
    }
  }
  std::erase_if(unwritten_, [&](QueryId id) { return write_results(queries_.at(id), now); });
}

bool Host::write_results(Running& query, Now now) {
  while (!query.results.empty() && query.sink->has_room(query.results.front()))
    query.written += query.sink->write(query.results, now);
  if (query.results.take_end()) query.sink->handle_end(now.steady);
  return query.results.empty();
}

const ResultReader& Host::results_of(QueryId id) {
  ResultReader& results = queries_.at(id).results;
  results.refill();
  if (!results.empty()) unwritten_.insert(id);
  return results;
}

void Host::pump_feeds(Instant now) {
  while (const std::optional<FeedId> id = resting_.pop(now)) {
    if (feeds_.contains(*id)) stirred_.insert(*id);
  }
  // A reference goes before the rows that came with it.
  for (const FeedId id : stirred_) {
    if (dataflow_.scan_of(id).retained) feeds_.at(id).pump(now);
  }
  std::erase_if(stirred_, [&](FeedId id) {
    Feed& feed = feeds_.at(id);
    if (feed.pump(now)) return true;
    const Instant due = feed.next_deadline();
    if (feed.recorders.empty() || due <= now || feed.reader().status().fresh) return false;
    resting_.set(id, std::min(due, now + longest_rest(feeds_.size())));
    return true;
  });
}

void Host::consume(Now clocks) {
  const Instant now = clocks.steady;
  skews_.set_clock(clocks);
  pump_feeds(now);
  tell_of_confirmations();
  if (!queries_.empty() && now >= ticked_at_ + tick_interval(feeds_.size())) tick(now);
}

void Host::tell_of_confirmations() {
  std::erase_if(unconfirmed_, [&](QueryId id) {
    const Running& query = queries_.at(id);
    const auto confirmed = [](const Feed* feed) {
      return feed->reader().confirmation().has_value();
    };
    if (!std::ranges::all_of(query.feeds, confirmed)) return false;
    query.sink->handle_receiving(
        query.feeds.back()->reader().confirmation().value_or(std::vector<std::string>()));
    return true;
  });
}

Tick Host::make_tick(Duration length) {
  Tick tick{length};
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  for (const auto& [broker, member] : link_state.members()) {
    if (broker == overlay_.self().id || !member.current()) continue;
    const routing::PathMeasure path = router_.measure(router_.steered(broker));
    if (path.suspect || !link_state.reachable(broker)) {
      tick.unreachable.push_back(broker);
    } else if (path.latency >= least_grace) {
      tick.grace = std::max(tick.grace, path.latency * 5 / 4);
    }
  }
  return tick;
}

void Host::tick(Instant now) {
  // While this broker stood still, its sources were not silent.
  const Tick tick =
      make_tick(std::min(now - std::exchange(ticked_at_, now), 2 * tick_interval(feeds_.size())));
  const std::set<BrokerId> origins = tick.unreachable.empty() ? std::set<BrokerId>() : stalled();
  for (auto& [id, feed] : feeds_) {
    if (closing_) break;
    feed.look_out(most_allowance(), now);
    feed.tick(tick, origins, now);
  }
  dataflow_.review();
  if (now < sample_at_) return;
  sample_at_ = now + sample_interval;
  for (auto& [id, query] : queries_) query.samples = {query.samples[1], sample(id, now)};
}

Host::Sample Host::sample(QueryId id, Instant now) const {
  const QueryFigures figures = dataflow_.figures(id);
  return {now, figures.tally.read, queries_.at(id).written, figures.busy};
}

Instant Host::next_deadline() const {
  const auto has_room = [&](QueryId id) {
    const Running& query = queries_.at(id);
    return query.sink->has_room(query.results.front());
  };
  if (std::ranges::any_of(unwritten_, has_room)) return ticked_at_;
  Instant deadline = queries_.empty() ? never : ticked_at_ + tick_interval(feeds_.size());
  deadline = std::min(deadline, resting_.next_deadline());
  for (const FeedId id : stirred_) deadline = std::min(deadline, feeds_.at(id).next_deadline());
  return deadline;
}

double Host::load(QueryId id, Instant now) const {
  const Sample& then = queries_.at(id).samples[0];
  return std::chrono::duration<double>(dataflow_.figures(id).busy - then.busy) /
         std::max<Duration>(now - then.at, sample_interval);
}

boost::json::object Host::report(QueryId id, Instant now) const {
  const Running& query = queries_.at(id);
  auto [tally, state_bytes, behind_since, watermark, shared_stages, busy] = dataflow_.figures(id);
  if (!query.results.empty()) behind_since = std::min(behind_since, query.results.since());
  std::size_t logs = 0;
  std::uint64_t read = 0;
  std::uint64_t total = 0;
  std::set<std::string> stranded;
  boost::json::object skews;
  for (const Feed* feed : query.feeds) {
    behind_since = std::min(behind_since, feed->reader().status().oldest);
    for (const History::Log& log : feed->reader().subscription().history().logs) {
      ++logs;
      total += log.searched + log.left;
      read += log.searched + (log.caught_up ? log.left : 0);
      if (log.stranded && log.behind) stranded.insert(log.origin);
    }
    for (const auto& [source, heard] : feed->sources) {
      const wire::LinkStateT* record = overlay_.link_state().find(source.origin);
      if (record != nullptr && !record->forgotten &&
          !overlay_.link_state().reachable(source.origin))
        stranded.insert(record->name);
      if (const Duration skew = skews_.of(source.origin);
          record != nullptr && std::chrono::abs(skew) >= notable_skew)
        skews[record->name] = std::chrono::round<std::chrono::milliseconds>(skew).count();
    }
  }
  const Sample& then = query.samples[0];
  const auto rate = [&](std::uint64_t rows) {
    return rows * 1000 / std::max<std::int64_t>((now - then.at) / 1ms, 1000);
  };
  boost::json::value event_time;
  if (watermark.time_since_epoch() >= 0s && watermark.time_since_epoch() < eternity)
    event_time = protocol::format_time(watermark);
  boost::json::object report = tally_report(tally);
  for (const Feed* feed : query.feeds)
    add_to_report(report, feed->reader().subscription().field_notice(now));
  report.insert({{"rows_out", query.written},
                 {"rows_in_per_s", rate(tally.read - then.read)},
                 {"rows_out_per_s", rate(query.written - then.written)},
                 {"lag_ms", (now - std::min(now, behind_since)) / 1ms},
                 {"load", records::rounded(load(id, now))},
                 {"watermark", event_time},
                 {"logs", logs},
                 {"history_read_percent", total == 0 ? 100 : 100 * read / total},
                 {"waiting_for", boost::json::array(stranded.begin(), stranded.end())},
                 {"clock_skew_ms", skews},
                 {"state_bytes", state_bytes},
                 {"shared_steps", shared_stages}});
  return report;
}

}  // namespace plait::query_layer

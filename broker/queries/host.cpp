#include "broker/queries/host.hpp"

#include "protocol/refusal.hpp"

namespace plait::broker::queries {
namespace {

/// A tick costs a few tasks for each feed that waits, so many feeds get fewer.
Duration tick_interval(std::size_t feeds) {
  return std::clamp<Duration>(250us * feeds, 50ms, 500ms);
}

constexpr Duration sample_interval = 2s;
/// Sources nearer than this are as good as here.
constexpr Duration least_grace = 10ms;

}  // namespace

void require_sources(const Rights& rights, const query_layer::Step& plan) {
  for (const query_layer::Scan* scan : query_layer::scans_of(plan))
    rights.require(Action::subscribe, scan->pattern);
}

QueryId Host::start(const Launch& launch, Tenant& tenant, Now now) {
  const query_layer::StepPtr& plan = launch.plan;
  if (queries_.size() >= max_queries) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the broker has its limit of {} queries", max_queries));
  }
  const RightsPtr rights = tenant.renew_rights();
  require_sources(*rights, *plan);
  if (queries_.empty()) ticked_at_ = now.steady;
  // No user's name has a slash. A query that is not at the present shares with nobody.
  const std::string owner =
      launch.replay || launch.checkpoint ? fmt::format("/{}", ++loners_) : rights->login().user;
  const QueryId id = dataflow_.add(plan, launch.time, owner, now.wall);
  queries_.emplace(id, Running{plan, &tenant, {Sample{now.steady}, Sample{now.steady}}});
  unconfirmed_.insert(id);
  try {
    if (launch.checkpoint) dataflow_.restore(id, launch.checkpoint->state);
    open_feeds(id, launch, rights, now.steady);
  } catch (const protocol::InputError&) {
    stop(id);
    throw;
  } catch (const protocol::WireError& error) {
    stop(id);
    throw protocol::InputError(fmt::format("its checkpoint cannot be read: {}", error.what()));
  }
  return id;
}

void Host::open_feeds(QueryId id, const Launch& launch, const RightsPtr& rights, Instant now) {
  const std::vector<FeedId> ids = dataflow_.feeds_of(id);
  if (launch.checkpoint && launch.checkpoint->positions.size() != ids.size())
    throw protocol::WireError("it is of another plan");
  for (std::size_t at = 0; at < ids.size(); ++at) {
    std::optional<history::Replay> replay = launch.replay;
    if (launch.checkpoint)
      replay = {.from = protocol::Position::parse(launch.checkpoint->positions[at])};
    const auto [place, fresh] = feeds_.try_emplace(ids[at], services_, dataflow_, ids[at], rights,
                                                   std::move(replay), stirred_, now);
    if (!fresh) continue;
    if (const std::optional<WatchId> watch = place->second.watch())
      watchers_.emplace(*watch, ids[at]);
    if (place->second.timed()) dataflow_.push(ids[at], make_tick(0s), now);
    if (launch.checkpoint && !launch.checkpoint->last) place->second.suspect_loss();
  }
}

std::uint64_t Host::activity(QueryId id) const {
  const query_layer::QueryFigures figures = dataflow_.figures(id);
  return figures.tally.read + figures.tally.lost + queries_.at(id).written +
         (unconfirmed_.contains(id) ? 0 : 1);
}

std::optional<stored::CheckpointT> Host::checkpoint(QueryId id) const {
  if (unconfirmed_.contains(id) || unwritten_.contains(id) || !dataflow_.at_rest(id))
    return std::nullopt;
  stored::CheckpointT checkpoint{.state = dataflow_.save(id)};
  for (const FeedId feed : dataflow_.feeds_of(id))
    checkpoint.positions.push_back(feeds_.at(feed).position().text());
  return checkpoint;
}

void Host::hold(QueryId id, Instant until) {
  for (const FeedId feed : dataflow_.feeds_of(id)) feeds_.at(feed).hold(until);
}

void Host::stop(QueryId id) {
  queries_.erase(id);
  unconfirmed_.erase(id);
  unwritten_.erase(id);
  for (const FeedId feed : dataflow_.remove(id)) {
    std::erase_if(watchers_, [&](const auto& entry) { return entry.second == feed; });
    feeds_.erase(feed);
  }
}

void Host::handle_reload(Instant now) {
  for (auto next = queries_.begin(); next != queries_.end();) {
    const Running& query = next++->second;
    try {
      require_sources(*query.tenant->renew_rights(), *query.plan);
    } catch (const protocol::InputError& error) {
      query.tenant->handle_failure(error.what(), now);
    }
  }
}

void Host::publish(Now now) {
  for (const QueryId id : dataflow_.take_changed()) {
    if (const std::string failure = dataflow_.failure(id); failure.empty()) {
      unwritten_.insert(id);
    } else {
      queries_.at(id).tenant->handle_failure(failure, now.steady);
    }
  }
  std::erase_if(unwritten_, [&](QueryId id) { return write_results(id, queries_.at(id), now); });
}

bool Host::write_results(QueryId id, Running& query, Now now) {
  bool more = true;
  bool ended = false;
  while (more && query.tenant->has_room()) {
    records_.clear();
    std::size_t count = 0;
    while (more && count < protocol::max_batch_messages &&
           records_.size() < protocol::full_batch_size) {
      const auto* tables =
          query.results ? &std::get<query_layer::Rows>(query.results->content).tables : nullptr;
      if (tables == nullptr || query.table == tables->size()) {
        ended = ended || (query.results &&
                          std::get<query_layer::Rows>(query.results->content).progress.ended);
        query.results = dataflow_.take_results(id);
        query.table = 0;
        more = query.results != nullptr;
        continue;
      }
      const query_layer::Table& table = *(*tables)[query.table];
      protocol::append_record(records_, {.topic = query.tenant->topic(),
                                         .payload = std::get<ByteView>(table.at(0, query.row))});
      ++count;
      if (++query.row < table.size()) continue;
      query.row = 0;
      ++query.table;
    }
    if (count > 0) query.tenant->write(records_, count, now);
    query.written += count;
  }
  if (ended) query.tenant->handle_end(now.steady);
  return !more;
}

void Host::consume(Instant now) {
  for (const auto& [watch, mark] : services_.marks.advance(now)) {
    for (auto [at, end] = watchers_.equal_range(watch); at != end; ++at)
      feeds_.at(at->second).add(mark);
  }
  std::erase_if(stirred_, [&](FeedId id) { return feeds_.at(id).pump(now); });
  tell_of_confirmations();
  if (!queries_.empty() && now >= ticked_at_ + tick_interval(feeds_.size())) tick(now);
}

void Host::tell_of_confirmations() {
  std::erase_if(unconfirmed_, [&](QueryId id) {
    const std::vector<FeedId> feeds = dataflow_.feeds_of(id);
    const auto confirmed = [&](FeedId feed) { return feeds_.at(feed).confirmation().has_value(); };
    if (!std::ranges::all_of(feeds, confirmed)) return false;
    confirmed_ = true;
    queries_.at(id).tenant->handle_receiving(
        feeds_.at(feeds.back()).confirmation().value_or(std::vector<std::string>()));
    return true;
  });
}

query_layer::Tick Host::make_tick(Duration length) {
  query_layer::Tick tick{length};
  overlay::Roster& roster = services_.overlay.roster();
  for (const auto& [broker, member] : roster.members()) {
    if (broker == services_.overlay.self().id || member.record.left || member.record.forgotten)
      continue;
    const routing::PathMeasure path = services_.router.measure(services_.router.steered(broker));
    if (path.suspect || !roster.reachable(broker)) {
      tick.unreachable.push_back(broker);
    } else if (path.latency >= least_grace) {
      tick.grace = std::max(tick.grace, path.latency * 5 / 4);
    }
  }
  return tick;
}

void Host::tick(Instant now) {
  // While this broker stood still, its sources were not silent.
  const query_layer::Tick tick =
      make_tick(std::min(now - std::exchange(ticked_at_, now), 2 * tick_interval(feeds_.size())));
  for (auto& [id, feed] : feeds_) feed.tick(tick, now);
  dataflow_.review();
  if (now < sample_at_) return;
  sample_at_ = now + sample_interval;
  for (auto& [id, query] : queries_)
    query.samples = {query.samples[1], {now, dataflow_.figures(id).tally.read, query.written}};
}

Instant Host::next_deadline() const {
  const auto has_room = [&](QueryId id) { return queries_.at(id).tenant->has_room(); };
  if (std::ranges::any_of(unwritten_, has_room)) return ticked_at_;
  Instant deadline = std::min(services_.marks.next_deadline(),
                              queries_.empty() ? never : ticked_at_ + tick_interval(feeds_.size()));
  for (const FeedId id : stirred_) {
    if (dataflow_.has_room(id)) deadline = std::min(deadline, feeds_.at(id).held_until());
  }
  return deadline;
}

boost::json::object Host::report(QueryId id, Instant now) const {
  const Running& query = queries_.at(id);
  auto [tally, state_bytes, behind_since, watermark, shared_stages] = dataflow_.figures(id);
  history::Headway headway;
  for (const FeedId feed : dataflow_.feeds_of(id)) {
    behind_since = std::min(behind_since, feeds_.at(feed).behind_since());
    if (const history::Follower* follower = feeds_.at(feed).follower()) follower->add_to(headway);
  }
  const Sample& then = query.samples[0];
  const auto rate = [&](std::uint64_t rows) {
    return rows * 1000 / std::max<std::int64_t>((now - then.at) / 1ms, 1000);
  };
  boost::json::value event_time;
  if (watermark.time_since_epoch() >= 0s) event_time = protocol::format_time(watermark);
  return {{"rows_in", tally.read},
          {"rows_out", query.written},
          {"rows_in_per_s", rate(tally.read - then.read)},
          {"rows_out_per_s", rate(query.written - then.written)},
          {"lag_ms", (now - std::min(now, behind_since)) / 1ms},
          {"watermark", event_time},
          {"logs", headway.logs},
          {"history_read_percent", headway.total == 0 ? 100 : 100 * headway.read / headway.total},
          {"waiting_for", boost::json::array(headway.stranded.begin(), headway.stranded.end())},
          {"state_bytes", state_bytes},
          {"shared_steps", shared_stages},
          {"late", tally.late},
          {"unreadable", tally.unreadable},
          {"future", tally.future},
          {"oversized", tally.oversized},
          {"lost", tally.lost}};
}

}  // namespace plait::broker::queries

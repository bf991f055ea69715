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

QueryId Host::start(const query_layer::StepPtr& plan, const query_layer::TimeOptions& time,
                    Tenant& tenant, Now now) {
  if (queries_.size() >= max_queries) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the broker has its limit of {} queries", max_queries));
  }
  const RightsPtr rights = tenant.renew_rights();
  require_sources(*rights, *plan);
  if (queries_.empty()) ticked_at_ = now.steady;
  const QueryId id = dataflow_.add(plan, time, rights->login().user, now.wall);
  queries_.emplace(id, Running{plan, &tenant, {Sample{now.steady}, Sample{now.steady}}});
  unconfirmed_.insert(id);
  try {
    for (const FeedId feed_id : dataflow_.feeds_of(id)) {
      const auto [place, fresh] =
          feeds_.try_emplace(feed_id, services_, dataflow_, feed_id, rights, stirred_, now.steady);
      if (!fresh) continue;
      if (const std::optional<WatchId> watch = place->second.watch())
        watchers_.emplace(*watch, feed_id);
      if (place->second.timed()) dataflow_.push(feed_id, make_tick(0s), now.steady);
    }
  } catch (const protocol::InputError&) {
    stop(id);
    throw;
  }
  return id;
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
  while (more && query.tenant->has_room()) {
    records_.clear();
    std::size_t count = 0;
    while (more && count < protocol::max_batch_messages &&
           records_.size() < protocol::full_batch_size) {
      const auto* tables =
          query.results ? &std::get<query_layer::Rows>(query.results->content).tables : nullptr;
      if (tables == nullptr || query.table == tables->size()) {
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
  if (now < sample_at_) return;
  sample_at_ = now + sample_interval;
  for (auto& [id, query] : queries_)
    query.samples = {query.samples[1], {now, dataflow_.figures(id).tally.read, query.written}};
}

Instant Host::next_deadline() const {
  const auto has_room = [&](QueryId id) { return queries_.at(id).tenant->has_room(); };
  const auto can_pump = [&](FeedId id) { return dataflow_.has_room(id); };
  if (std::ranges::any_of(unwritten_, has_room) || std::ranges::any_of(stirred_, can_pump))
    return ticked_at_;
  return std::min(services_.marks.next_deadline(),
                  queries_.empty() ? never : ticked_at_ + tick_interval(feeds_.size()));
}

boost::json::object Host::report(QueryId id, Instant now) const {
  const Running& query = queries_.at(id);
  auto [tally, state_bytes, behind_since, watermark, shared_stages] = dataflow_.figures(id);
  for (const FeedId feed : dataflow_.feeds_of(id))
    behind_since = std::min(behind_since, feeds_.at(feed).behind_since());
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
          {"state_bytes", state_bytes},
          {"shared_steps", shared_stages},
          {"late", tally.late},
          {"unreadable", tally.unreadable},
          {"future", tally.future},
          {"oversized", tally.oversized},
          {"lost", tally.lost}};
}

}  // namespace plait::broker::queries

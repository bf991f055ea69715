#include "query_layer/cluster/watermarks.hpp"

#include "protocol/topic.hpp"
#include "query_layer/operators/event_clock.hpp"
#include "query_layer/recovery/series.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration watermark_interval = 20ms;
/// A watermark whose messages take longer than this has been overtaken by them, or by a gap.
constexpr Duration watermark_lifetime = 10s;
/// Windows mostly end on such a step of event time, so its first message closes them as early as
/// all would. An edge also shows at least this often that it is not idle.
using SampleStep = std::chrono::duration<std::int64_t, std::ratio<1, 4>>;
constexpr Duration longest_unsampled = 1s;

}  // namespace

WatchId id_of(const routing::Watch& watch) {
  return WatchId{protocol::stable_hash(watch.pattern + '\0' + watch.clock)};
}

std::optional<Watermarks::Listeners::iterator> Watermarks::listen(const routing::Watch& watch,
                                                                  Listener listener) {
  if (watch.clock.size() > routing::max_clock_size || !summaries_.own().watches().add(watch))
    return std::nullopt;
  return listeners_.emplace(id_of(watch), std::move(listener));
}

void Watermarks::stop_listening(const routing::Watch& watch, Listeners::iterator listener) {
  summaries_.own().watches().remove(watch);
  listeners_.erase(listener);
}

void Watermarks::follow_summaries() {
  const std::uint64_t version =
      summaries_.own().watches().version() + summaries_.remote().watches_version();
  if (std::exchange(version_, version) == version) return;
  watches_.clear();
  indexed_.clear();
  samples_.clear();
  index_ = {};
  for (const routing::Watch& watch : summaries_.own().watches().announced())
    add_watch(overlay_.self().id, watch);
  for (const auto& [broker, held] : summaries_.remote().all()) {
    for (const routing::Watch& watch : held.watches) add_watch(broker, watch);
  }
}

void Watermarks::add_watch(BrokerId watcher, const routing::Watch& watch) {
  const WatchId id = id_of(watch);
  if (!watches_.contains(id)) {
    try {
      watches_.emplace(id, Watched{watch.pattern, protocol::Filter::compile(watch.clock), {}});
    } catch (const protocol::InputError&) {
      // The clock's expression is from a newer release. Its windows close as they do for a silent
      // source.
      return;
    }
    index_.add(watch.pattern, nullptr);
    indexed_.push_back(id);
  }
  watches_.at(id).watchers.push_back(watcher);
}

void Watermarks::for_each_newest(
    const qos::Arrival& part, const std::function<void(WatchId, EventTime, std::size_t)>& visit) {
  const WallTime taken = part.batch->taken();
  matcher_.match(*part.batch, part.wanted, {&matches_});
  for (const routing::Hit& hit : matches_.hits()) {
    const protocol::Filter& clock = *watches_.at(indexed_[hit.id]).clock;
    std::pair<std::optional<EventTime>, std::size_t> newest;
    for (std::size_t index = hit.run.first(); index < protocol::end_of(hit.run); ++index) {
      fields_.load(part.batch->message(index), taken);
      if (const auto time = clock.time_of(fields_))
        newest = std::max(newest, {credible_time(*time, taken), index});
    }
    if (newest.first) visit(indexed_[hit.id], *newest.first, newest.second);
  }
}

void Watermarks::observe(LaneId lane, const qos::Arrival& part) {
  follow_summaries();
  if (watches_.empty()) return;
  const PublisherId results_of =
      part.batch->holds_results() ? part.batch->provenance().publisher() : PublisherId::none;
  for_each_newest(part, [&](WatchId watch, EventTime time, std::size_t /*index*/) {
    note(watch, lane, results_of, time);
  });
}

protocol::Selection Watermarks::samples(LaneId lane, const qos::Arrival& part, Instant now) {
  follow_summaries();
  protocol::Selection chosen;
  if (watches_.empty()) return chosen;
  for_each_newest(part, [&](WatchId watch, EventTime time, std::size_t index) {
    if (std::ranges::count(watches_.at(watch).watchers, protocol::hubs_id()) == 0) return;
    Sample& last = samples_[{watch, lane}];
    const EventTime step = std::chrono::floor<SampleStep>(time);
    if (step <= last.step && now < last.at + longest_unsampled) return;
    last = {std::max(last.step, step), now};
    chosen = chosen.united(protocol::Selection(protocol::run_of(index)));
  });
  return chosen;
}

void Watermarks::relay(const routing::Watch& watch, PublisherId results_of, std::int64_t time_us,
                       WallTime now) {
  follow_summaries();
  const EventTime told{protocol::Micros(time_us)};
  const std::optional<EventTime> time =
      told > dawn_of_time && told < end_of_time ? credible_time(told, now) : std::nullopt;
  for (const auto& [id, watched] : watches_) {
    if (time && watched.clock->text() == watch.clock &&
        protocol::covers(watched.pattern, watch.pattern))
      note(id, {}, results_of, *time);
  }
}

void Watermarks::announce(std::string_view topic, PublisherId publisher, const LeastTime& least) {
  follow_summaries();
  for (const auto& [id, watched] : watches_) {
    if (!protocol::matches(watched.pattern, topic)) continue;
    if (const std::optional<EventTime> time = least(watched.clock->text()))
      note(id, {}, publisher, *time);
  }
}

void Watermarks::note(WatchId watch, LaneId lane, PublisherId results_of, EventTime time) {
  EventTime& held = newest_.try_emplace({watch, lane, results_of}, time).first->second;
  held = std::max(held, time);
}

void Watermarks::send(BrokerId watcher, wire::ProgressT progress, Instant now) {
  if (watcher == overlay_.self().id) return handle_note(watcher, progress, now);
  if (const qos::LaneSender* sender = outbound_.owing(progress.lane, watcher)) {
    progress.stream = sender->stream();
    progress.sequence = sender->next_sequence();
  }
  overlay_.links().send_note(router_.note_path(watcher), progress);
}

void Watermarks::handle_note(BrokerId from, const wire::ProgressT& progress, Instant now) {
  const protocol::EventTime time{protocol::Micros(progress.time_us)};
  if (time <= dawn_of_time || time >= end_of_time) return;
  const Source source = progress.results_of == PublisherId::none
                            ? Source{from, progress.lane}
                            : source_of_results(progress.results_of);
  // Watermarks that took different paths may come in any order.
  Awaited& held = awaited_.try_emplace({WatchId{progress.watch}, source}, progress).first->second;
  if (held.progress.time_us <= progress.time_us) held = {progress, now};
}

bool Watermarks::is_troubled(BrokerId watcher) {
  return !overlay_.link_state().reachable(watcher) ||
         router_.measure(router_.steered(watcher)).suspect;
}

void Watermarks::repeat_at_risk(Instant now) {
  for (auto at = sent_.begin(); at != sent_.end();) {
    const auto& [key, watcher] = at->first;
    Sent& sent = at->second;
    const bool recent = sent.at_risk || now - sent.at < watermark_lifetime;
    const bool troubled = recent && is_troubled(watcher);
    const bool at_risk = std::exchange(sent.at_risk, troubled);
    if (recent && !troubled && (at_risk || !router_.measure(sent.path).fits(Duration::max()))) {
      send(watcher, sent.progress, now);
      sent.path = router_.steered(watcher);
    }
    at = recent && watches_.contains(std::get<WatchId>(key)) ? std::next(at) : sent_.erase(at);
  }
}

void Watermarks::advance(Instant now) {
  if (std::exchange(routes_, router_.version()) != router_.version()) repeat_at_risk(now);
  if (!newest_.empty() && now >= quiet_until_) {
    quiet_until_ = now + watermark_interval;
    for (const auto& [key, time] : std::exchange(newest_, {})) {
      const auto [watch, lane, results_of] = key;
      const auto watched = watches_.find(watch);
      if (watched == watches_.end()) continue;
      const wire::ProgressT progress{.watch = static_cast<std::uint64_t>(watch),
                                     .time_us = time.time_since_epoch().count(),
                                     .incarnation = overlay_.self().incarnation,
                                     .lane = lane,
                                     .results_of = results_of};
      for (const BrokerId watcher : watched->second.watchers) {
        if (watcher == protocol::hubs_id() && lane != LaneId{}) continue;
        send(watcher, progress, now);
        Sent& sent = sent_[{key, watcher}];
        sent = {progress, now, router_.steered(watcher), sent.at_risk || is_troubled(watcher)};
      }
    }
  }
  std::erase_if(awaited_, [&](const auto& entry) {
    const auto& [progress, since] = entry.second;
    if (progress.stream != 0 && !inbound_.delivered({progress.incarnation, progress.lane},
                                                    progress.stream, progress.sequence)) {
      return now - since > watermark_lifetime;
    }
    const auto [watch, source] = entry.first;
    for (auto [at, end] = listeners_.equal_range(watch); at != end; ++at)
      at->second({source, protocol::EventTime(protocol::Micros(progress.time_us))});
    return true;
  });
}

}  // namespace plait::query_layer

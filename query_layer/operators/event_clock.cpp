#include "query_layer/operators/event_clock.hpp"

namespace plait::query_layer {

using std::chrono::floor;

std::optional<EventTime> credible_time(EventTime time, WallTime taken) {
  const EventTime clock = floor<Micros>(taken);
  if (time - clock > floor<Micros>(max_lead)) return std::nullopt;
  return std::min(time, clock);
}

void EventClock::listen_to(Source source, Instant now) {
  now_ = now;
  speaker_ = &tracks_[source];
  speaker_->silence = silence_ = {};
  speaker_->heard = true;
  progress_.idle = false;
  others_ = slowest_other();
  release();
}

void EventClock::move_speaker(EventTime time) {
  speaker_->newest = std::max(speaker_->newest, time);
  if (time == expected_time) return;
  newest_ = std::max(newest_, time);
  if (std::exchange(speaker_->hurt, false) || hurt_)
    progress_.damaged_until = newest_ + floor<Micros>(options_.lateness);
  hurt_ = false;
  propose(std::min(speaker_->newest, others_));
}

void EventClock::handle_quiet(const Quiet& quiet) {
  speaker_ = nullptr;
  std::erase_if(tracks_, [&](const auto& entry) {
    return entry.first == quiet.source && (quiet.over || entry.second.newest == expected_time);
  });
  if (const EventTime slowest = slowest_other(); slowest != end_of_time) propose(slowest);
}

void EventClock::handle_loss() {
  ++progress_.losses;
  hurt_ = true;
  for (auto& [source, track] : tracks_) track.hurt = true;
  progress_.damaged_until = end_of_time;
}

void EventClock::handle_tick(const Tick& tick, Instant now) {
  now_ = now;
  grace_ = tick.grace;
  speaker_ = nullptr;
  silence_ += tick.length;
  for (auto& [source, track] : tracks_) {
    const bool reachable = std::ranges::count(tick.unreachable, source.origin) == 0;
    if (!std::exchange(track.heard, false) && reachable) track.silence += tick.length;
    silence_ = std::min(silence_, track.silence);
    if (track.hurt && !hurt_ && track.silence > options_.idle)
      progress_.damaged_until = newest_ + floor<Micros>(options_.lateness);
  }
  std::erase_if(tracks_, [&](const auto& entry) { return entry.second.silence > options_.idle; });
  progress_.idle = silence_ > options_.idle;
  if (!progress_.idle) {
    if (const EventTime slowest = slowest_other(); slowest != end_of_time) propose(slowest);
  } else if (newest_ != dawn_of_time) {
    propose(newest_ + floor<Micros>(silence_));
  }
  release();
}

void EventClock::handle_end() {
  progress_.watermark = end_of_time;
  progress_.ended = true;
}

EventTime EventClock::slowest_other() const {
  EventTime slowest = end_of_time;
  for (const auto& [source, track] : tracks_) {
    if (&track != speaker_ && track.newest != dawn_of_time)
      slowest = std::min(slowest, track.newest);
  }
  return slowest;
}

void EventClock::propose(EventTime event_time) {
  const EventTime watermark = event_time - floor<Micros>(options_.lateness);
  if (grace_ == 0s) {
    progress_.watermark = std::max(progress_.watermark, watermark);
  } else if (proposed_.empty() || proposed_.back().first != now_) {
    proposed_.emplace_back(now_, watermark);
  } else {
    proposed_.back().second = watermark;
  }
}

/// A source that turned up during the grace holds back what was proposed without it.
void EventClock::release() {
  const EventTime slowest =
      std::min(slowest_other(), speaker_ != nullptr ? speaker_->newest : end_of_time);
  for (; !proposed_.empty() && proposed_.front().first + grace_ <= now_; proposed_.pop_front()) {
    const EventTime due =
        std::min(proposed_.front().second, slowest - floor<Micros>(options_.lateness));
    progress_.watermark = std::max(progress_.watermark, due);
  }
}

void EventClock::save(CellWriter& out) const {
  progress_.save(out);
  out.time(newest_);
  out.count(silence_.count());
  out.count(tracks_.size());
  for (const auto& [source, track] : tracks_) {
    out.count(static_cast<std::uint64_t>(source.origin));
    out.count(static_cast<std::uint64_t>(source.lane));
    out.time(track.newest);
    out.count(track.silence.count());
    out.count(track.heard ? 1 : 0);
    out.count(track.hurt ? 1 : 0);
  }
  out.count(grace_.count());
  out.count(now_.time_since_epoch().count());
  out.count(proposed_.size());
  for (const auto& [reached, watermark] : proposed_) {
    out.count(reached.time_since_epoch().count());
    out.time(watermark);
  }
}

void EventClock::restore(CellReader& in) {
  progress_ = Progress::restore(in);
  hurt_ = progress_.damaged_until == end_of_time;
  newest_ = in.time();
  silence_ = Duration(in.count());
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const Source source{BrokerId{in.count()}, LaneId{in.count()}};
    tracks_[source] = {in.time(), Duration(in.count()), in.count() != 0, in.count() != 0};
  }
  grace_ = Duration(in.count());
  now_ = Instant(Duration(in.count()));
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const Instant reached{Duration(in.count())};
    proposed_.emplace_back(reached, in.time());
  }
}

}  // namespace plait::query_layer

// The watermark of one topic. Each source has a newest time, and the slowest source that is not
// idle sets the pace, so a site that is behind does not make its own events late. When all are
// idle, the newest time runs on for as long as they have been silent.
#pragma once

#include <deque>
#include <map>

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

/// An event that is further ahead of its broker's clock is left out.
inline constexpr Duration max_lead = 1h;

/// How far an event may move time, which is never beyond when its broker took it. Nothing if it is
/// left out.
std::optional<EventTime> credible_time(EventTime time, WallTime taken);

class EventClock {
 public:
  explicit EventClock(const TimeOptions& options) : options_(options) {}

  /// The times that follow are this source's, and arrived at `now`.
  void listen_to(Source source, Instant now);
  void observe(EventTime time) {
    if (time > speaker_->newest || hurt_ || speaker_->hurt) move_speaker(time);
  }
  void handle_quiet(const Quiet& quiet);
  void handle_loss();
  void handle_tick(const Tick& tick, Instant now);
  void handle_end();

  [[nodiscard]] const Progress& progress() const { return progress_; }

  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  struct Track {
    EventTime newest = dawn_of_time;
    Duration silence{};
    /// Heard since the last tick, so the next tick does not count as silence.
    bool heard = false;
    /// Not heard since a loss, which may reach further in this source's time than in the others'.
    bool hurt = false;
  };

  void move_speaker(EventTime time);
  /// The least newest time among the sources that count, except the one being read.
  [[nodiscard]] EventTime slowest_other() const;
  void propose(EventTime event_time);
  void release();

  TimeOptions options_;
  std::map<Source, Track> tracks_;
  Track* speaker_ = nullptr;
  EventTime others_ = end_of_time;
  EventTime newest_ = dawn_of_time;
  /// How long all sources have been silent.
  Duration silence_{};
  /// Nothing has come since a loss, so nobody knows how far that reaches.
  bool hurt_ = false;

  Instant now_;
  Duration grace_{};
  /// Watermarks that wait out the grace, with the time at which each was reached.
  std::deque<std::pair<Instant, EventTime>> proposed_;
  Progress progress_;
};

}  // namespace plait::query_layer

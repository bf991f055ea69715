// What a work queue reads for the members that have one filter. Each filter has a reader of its
// own, so the jobs of members that are away wait in the logs and hold up no others.
#pragma once

#include "broker/gateways/queue/progress.hpp"
#include "broker/gateways/queue/reader.hpp"

namespace plait::broker::queue {

class Part {
 public:
  using Open = std::function<std::unique_ptr<Reader>(const protocol::Position& from, Instant now)>;

  /// Throws InputError.
  Part(std::string filter, const protocol::Position& start, Open open, Instant now)
      : filter_(std::move(filter)),
        progress_(start),
        open_(std::move(open)),
        reader_(open_(start, now)) {}

  [[nodiscard]] const std::string& filter() const { return filter_; }
  Progress& progress() { return progress_; }
  /// It knows where it starts, and misses nothing from there on.
  [[nodiscard]] bool started() const { return started_; }

  /// The next messages that are not finished, or a gap.
  std::optional<std::variant<qos::Arrival, wire::GapT>> take(Instant now);
  /// The number of jobs that it has yet to take. Nothing while they are being counted.
  [[nodiscard]] std::optional<std::uint64_t> unread() const;
  /// As far as they have been counted.
  [[nodiscard]] std::uint64_t counted() const { return counted_ - std::min(counted_, taken_); }
  /// With at most that many finished ranges of each log.
  stored::QueuePartT state(std::size_t most_ranges);
  /// Returns when to call again.
  Instant advance(Instant now);

 private:
  /// Leaves out the finished ones.
  void narrow(qos::Arrival& arrival) const;

  std::string filter_;
  Progress progress_;
  Open open_;
  std::unique_ptr<Reader> reader_;
  bool started_ = false;

  /// Offsets skip, and filters do, so a backlog is measured by a second reader that runs ahead and
  /// keeps nothing. Both counts are from where that began.
  std::unique_ptr<Reader> counter_;
  std::uint64_t counted_ = 0;
  std::uint64_t taken_ = 0;
  Instant count_at_ = never;
};

}  // namespace plait::broker::queue

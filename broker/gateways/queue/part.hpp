// What a work queue reads for the members that have one filter. Each filter has a reader of its
// own, so the jobs of members that are away wait in the logs and hold up no others.
#pragma once

#include "broker/gateways/queue/progress.hpp"
#include "broker/gateways/queue/reader.hpp"

namespace plait::broker::queue {

class Part {
 public:
  Part(std::string filter, protocol::Position start, std::unique_ptr<Reader> reader)
      : filter_(std::move(filter)), progress_(std::move(start)), reader_(std::move(reader)) {}

  [[nodiscard]] const std::string& filter() const { return filter_; }
  [[nodiscard]] const Reader& reader() const { return *reader_; }
  Progress& progress() { return progress_; }

  /// The next messages that are not finished, or a gap.
  std::optional<std::variant<qos::Arrival, wire::GapT>> take(Instant now);
  /// With at most that many finished ranges of each log.
  stored::QueuePartT state(std::size_t most_ranges);

  /// Messages that are read, but are neither jobs nor finished: another log has given the same.
  std::vector<wire::JobRun> take_repeats() { return std::exchange(repeats_, {}); }

 private:
  void read_repeats(LogId log, std::uint64_t before);
  /// If all that its reader has given has been taken.
  void read_last_repeats();

  std::vector<wire::JobRun> repeats_;
  std::string filter_;
  Progress progress_;
  std::unique_ptr<Reader> reader_;
  bool started_ = false;
};

}  // namespace plait::broker::queue

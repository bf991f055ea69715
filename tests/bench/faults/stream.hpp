// Numbered messages from a to a subscriber at the last site, published at a steady pace by a thread
// of its own, so that the caller is free to break things.
#pragma once

#include <atomic>

#include "faults/testbed.hpp"
#include "lab/audit.hpp"
#include "lab/recorder.hpp"

namespace plait::faults {

struct Load {
  std::string_view topic = budgeted_topic;
  std::size_t size = 200;
  Duration interval = 5ms;
};

class Stream {
 public:
  struct Result {
    std::vector<lab::Arrival> arrivals;
    lab::Audit audit;
    std::size_t gaps = 0;
    /// The longest that the publisher overslept, which tells how busy the machine was.
    Duration stall{};

    [[nodiscard]] bool intact() const { return audit == lab::Audit{} && gaps == 0; }
  };

  explicit Stream(Testbed& testbed, Load load = {});

  /// The number of the next message.
  [[nodiscard]] std::int64_t published() const { return published_; }
  /// Waits for that many more to be published and to arrive, and gives the route of the last.
  Route advance(std::int64_t count);
  /// Stops publishing, and waits for what is under way.
  Result finish();

 private:
  void publish(const std::stop_token& stop, Load load);

  Client publisher_;
  Client subscriber_;
  lab::Recorder recorder_;
  std::atomic<std::int64_t> published_ = 0;
  Duration stall_{};
  std::jthread thread_;
};

}  // namespace plait::faults

// Messages through a Pipe at a steady pace, on a thread of its own, with a tally of what arrives.
// A message's number and time are in its payload, so that they add no bytes to the links. The rest
// of the payload is random, so that compression gains nothing.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "protocol/base/random.hpp"
#include "wan/pipe.hpp"

namespace plait::wan_bench {

struct Offer {
  /// At least 16.
  std::size_t size = 200;
  /// Zero for as fast as they go.
  Duration interval = 5ms;
};

struct Tally {
  struct Sample {
    /// Since the start.
    Duration sent{};
    Duration latency{};
  };

  /// What was due, of which the system may have taken less.
  std::uint64_t offered = 0;
  std::uint64_t published = 0;
  std::uint64_t delivered = 0;
  /// Delivered before the publisher stopped.
  std::uint64_t delivered_in_span = 0;
  std::uint64_t on_time = 0;
  /// Doubled, overtaken or changed.
  std::uint64_t wrong = 0;
  /// Of the first deliveries, up to Flow::most_samples.
  std::vector<Sample> samples;
  /// The longest that the thread overslept, which tells how busy the machine was.
  Duration stall{};
  /// What ended the flow early.
  std::string failure;

  [[nodiscard]] bool intact() const {
    return delivered == published && wrong == 0 && failure.empty();
  }
  /// "intact", or what went wrong.
  [[nodiscard]] std::string integrity() const;
  /// Of what was offered, from 0 to 1.
  [[nodiscard]] double share_on_time() const;
  [[nodiscard]] Duration median_latency() const;
};

class Flow {
 public:
  static constexpr std::size_t most_samples = 1'000'000;

  /// Publishes from `start` for `span`.
  Flow(std::unique_ptr<Pipe> pipe, Offer offer, Duration budget, Instant start, Duration span);

  /// Waits until all has arrived, or nothing has for several seconds.
  Tally finish();

 private:
  struct Stamp {
    std::uint64_t number;
    Duration sent;
  };

  void run(const std::stop_token& stop);
  /// Returns when there is more to publish.
  Instant publish_due();
  void note(ByteView payload);

  std::unique_ptr<Pipe> pipe_;
  Offer offer_;
  Duration budget_;
  Instant start_;
  Instant end_;
  protocol::Random random_{1};
  Bytes payload_;
  /// The system has refused a message, and the publisher has not caught up since.
  bool held_back_ = false;
  std::uint64_t expected_ = 0;
  Instant last_delivery_;
  Tally tally_;
  std::jthread thread_;
};

}  // namespace plait::wan_bench

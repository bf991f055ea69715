// Where a route's thread sleeps until librdkafka or the SDK has something for it.
#pragma once

#include <librdkafka/rdkafka.h>

#include "protocol/base/time.hpp"

namespace plait::kafka {

inline Instant now() {
  return std::chrono::steady_clock::now();
}

constexpr int milliseconds_in(Duration duration) {
  return static_cast<int>(duration / 1ms);
}

class Wakeup {
 public:
  Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;
  ~Wakeup();

  /// The queue signals when it ceases to be empty. Its handle must not outlive this.
  void watch(rd_kafka_queue_t* queue) const;
  /// Safe from any thread.
  void signal() const;
  /// Until a signal since the last wait, or input on `descriptor`, for one step at most.
  void wait(int descriptor = -1) const;

 private:
  int event_;
};

}  // namespace plait::kafka

// A queue of work whose amount the other end of a connection decides, such as TLS handshakes. It
// runs in order and for a time slice of each turn, so that a flood delays nothing else for long.
#pragma once

#include <deque>
#include <functional>

#include "broker/server/clock.hpp"

namespace plait::broker::server {

class Chores {
 public:
  /// A connection queues only a few at a time. A chore has to allow for its connection being gone.
  void add(std::function<void()> chore) { waiting_.push_back(std::move(chore)); }
  [[nodiscard]] bool empty() const { return waiting_.empty(); }

  /// Chores that are added meanwhile wait for the next turn.
  void run() {
    if (empty()) return;
    const Instant end = read_clocks().steady + 1ms;
    for (std::size_t left = waiting_.size(); left > 0 && read_clocks().steady < end; --left) {
      const std::function<void()> chore = std::move(waiting_.front());
      waiting_.pop_front();
      chore();
    }
  }

 private:
  std::deque<std::function<void()>> waiting_;
};

}  // namespace plait::broker::server

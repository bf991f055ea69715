// A publisher and a subscriber of one topic, in whichever system is measured. It never blocks, and
// one thread at a time may use it. Failures throw, and so does a loss that the system reports.
#pragma once

#include <functional>
#include <vector>

#include <poll.h>

#include "protocol/base/bytes.hpp"

namespace plait::wan_bench {

class Pipe {
 public:
  using OnMessage = std::function<void(ByteView payload)>;

  virtual ~Pipe() = default;

  /// False if the system holds the publisher back.
  virtual bool publish(ByteView payload) = 0;
  /// Sends what was published, and takes what has arrived.
  virtual void exchange(const OnMessage& on_message) = 0;
  /// What to wait for before the next exchange.
  [[nodiscard]] virtual std::vector<pollfd> sockets() const = 0;
};

/// Publishes single bytes until one arrives, for a system that does not say when it is ready.
void probe(Pipe& pipe);

}  // namespace plait::wan_bench

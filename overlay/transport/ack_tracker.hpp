// The packets that have arrived by one carrier, and when to say so (RFC 9000, section 13.2). An
// acknowledgement waits as long as its packets allow, so that one serves many, but a hole is told
// at once.
#pragma once

#include <deque>

#include "overlay/transport/packet.hpp"

namespace plait::overlay {

class AckTracker {
 public:
  /// `stalled` says that this broker has kept the packet waiting.
  void add(const Packet& packet, Instant arrived, bool stalled);

  /// Never while nothing has asked for an answer.
  [[nodiscard]] Instant due() const { return due_; }
  /// Only when one is due, now or later. `epoch` is the zero of this broker's stamps.
  Acknowledgement take(Instant epoch, Instant now);

 private:
  struct Range {
    std::uint64_t first;
    std::uint64_t end;
    /// How many acknowledgements have told of it since a later range began.
    int told = 0;
  };

  /// Returns false for a repeat.
  bool insert(std::uint64_t number);

  /// Ascending.
  std::deque<Range> ranges_;
  Instant largest_arrived_;
  Instant due_ = never;
  std::size_t unanswered_ = 0;
  bool stalled_ = false;
};

}  // namespace plait::overlay

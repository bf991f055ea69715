// The messages waiting for one link. Each lane of each origin has a queue of its own, in order, so
// that lanes never wait for each other; the queues take turns, a piece at a time.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "protocol/batch.hpp"
#include "qos/lane_key.hpp"

namespace plait::qos {

/// A frame whose body is still in its batch.
struct QueuedFrame {
  Bytes head;
  protocol::BatchPtr batch;
  protocol::Selection body;

  [[nodiscard]] std::size_t size() const {
    return head.size() + (batch ? batch->size_of(body) : 0);
  }
  void append_to(Bytes& out) const;
};

class LinkQueue {
 public:
  explicit LinkQueue(std::size_t limit) : limit_(limit) {}

  /// Returns false, and drops the frame, if the queue is full and this lane has more than its
  /// share.
  bool push(LaneKey lane, QueuedFrame frame);
  /// Appends the next frames and fragments.
  void poll(Bytes& out);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Flow {
    LaneKey lane;
    std::deque<QueuedFrame> frames;
    std::size_t bytes = 0;
    /// The first frame, while it goes out in fragments.
    Bytes cut;
    std::size_t cut_sent = 0;
    std::uint32_t cut_number = 0;
  };

  void send_piece(Flow& flow, Bytes& out);

  std::size_t limit_;
  std::size_t bytes_ = 0;
  std::uint32_t frames_cut_ = 0;
  /// In the order of their turns.
  std::list<Flow> flows_;
  std::map<LaneKey, std::list<Flow>::iterator> by_lane_;
};

}  // namespace plait::qos

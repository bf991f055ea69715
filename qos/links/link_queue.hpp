// The messages waiting for one link. Each lane of each origin is a flow of its own, in order, and
// the link takes a piece at a time from the flows, earliest deadline first (Liu and Layland, 1973).
//
// Flows with no budget, or one already missed, share what is left by round robin, and get at least
// an eighth of the link. So a backlog that is late anyway cannot make other messages late.
//
// A frame that is marked for it goes by the link's datagrams, unless it misses its budget while it
// waits here. The rest go by the stream. Both are paced, or the queue would form in the network,
// where nothing can overtake.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>

#include "overlay/transport/stream_packing.hpp"
#include "overlay/transport/transport.hpp"
#include "protocol/batch.hpp"
#include "qos/counters.hpp"
#include "qos/lane_key.hpp"

namespace plait::qos {

/// A frame whose body is still in its batch.
struct QueuedFrame {
  Bytes head;
  protocol::BatchPtr batch;
  protocol::Selection body;
  Instant queued_at;
  Instant due = never;
  /// After this it is dropped, not sent.
  Instant expiry = never;
  /// For header compression.
  std::uint64_t series = 0;
  overlay::Urgency urgency{};
  bool by_datagram = false;

  [[nodiscard]] std::size_t size() const {
    return head.size() + (batch ? batch->size_of(body) : 0);
  }
  void append_to(Bytes& out) const;
};

class LinkQueue {
 public:
  /// The transport and the packer are the link's.
  LinkQueue(std::size_t limit, overlay::Transport& transport, overlay::StreamPacker& packer,
            Counters& counters)
      : limit_(limit), transport_(transport), packer_(packer), counters_(counters) {}

  /// Drops the frame if the queue is full and this lane has more than its share.
  void push(LaneKey lane, QueuedFrame frame);
  /// Drops the messages behind each first frame that was queued before then.
  void shed(Instant before);
  /// Gives the transport the urgent frames that it takes.
  void advance(Instant now);
  /// Appends the stream's next frames and fragments.
  void poll(Bytes& out, Instant now);

  /// When each of those two next has something to do; never if there is nothing.
  [[nodiscard]] Instant next_datagram() const;
  [[nodiscard]] Instant next_poll() const;
  /// How long the lane's oldest frame has waited.
  [[nodiscard]] Duration delay_of(LaneKey lane, Instant now) const;
  [[nodiscard]] bool holds(LaneKey lane) const { return by_lane_.contains(lane); }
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
  using Flows = std::list<Flow>;

  /// Until then the flow's first frame waits for a datagram.
  [[nodiscard]] Instant stream_from(const Flow& flow) const;
  /// The flow with the earliest deadline from `from` on that goes by that carrier, if any does.
  Flows::iterator most_urgent(overlay::Carrier carrier, Instant from, Instant now);
  /// Each returns false if no flow wanted the stream.
  bool serve_next(Bytes& out, Instant now);
  bool serve_turn(Bytes& out, Instant now);
  void write(Bytes& out, const QueuedFrame& frame, Instant now);
  [[nodiscard]] std::size_t size_of(const Bytes& out) const { return out.size() + packer_.size(); }
  /// Each returns false once the flow is gone.
  bool serve(Flows::iterator flow, Bytes& out, Instant now);
  bool pop_frame(Flows::iterator flow);
  /// Returns whether that was the frame's last piece.
  bool send_fragment(Flow& flow, Bytes& out, Instant now);
  void note_due(const Flow& flow);

  std::size_t limit_;
  overlay::Transport& transport_;
  overlay::StreamPacker& packer_;
  Counters& counters_;
  std::size_t piece_size_ = 0;
  Bytes whole_;

  std::size_t bytes_ = 0;
  /// The size of the last frame that came in under the limit. However large, it must not shut out
  /// every other lane.
  std::size_t overshooting_ = 0;
  std::uint32_t frames_cut_ = 0;
  /// In the order of their turns.
  Flows flows_;
  std::map<LaneKey, Flows::iterator> by_lane_;
  /// The flows whose first frame has a budget.
  std::set<std::pair<Instant, LaneKey>> by_due_;
  /// Sent by deadline since the last turn.
  std::size_t urgent_bytes_ = 0;
  /// A frame may be waiting for a datagram.
  bool datagrams_wait_ = false;
};

}  // namespace plait::qos

// The publishing half of a session: batches per lane, their windows, and every frame that has not
// been acknowledged, to be repeated on the next connection.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "protocol/message.hpp"

namespace plait::client {

class Publisher {
 public:
  /// False if a window is full. Throws InputError for a bad topic or an oversized payload.
  bool try_publish(const protocol::MessageView& message);

  /// Closes every open batch, and returns the sequence that the next message will have.
  std::uint64_t seal();
  [[nodiscard]] bool acknowledged_below(std::uint64_t sequence) const;
  [[nodiscard]] std::uint64_t unacknowledged() const { return unacknowledged_messages_; }

  /// Messages under the last `held` patterns wait for a consumer. Throws WireError for a bad one.
  void handle_lanes(std::vector<std::string> patterns, std::size_t held = 0);
  void handle_published(std::span<const std::uint64_t> first_sequences);
  /// Returns how many messages are newly refused, as a frame that is resent is refused again.
  std::size_t handle_refused(std::uint64_t first_sequence, std::size_t count);
  /// A new connection starts with the oldest unacknowledged frame.
  void rewind() { next_to_write_ = 0; }
  /// Whether a frame has been written and not acknowledged.
  [[nodiscard]] bool in_flight() const {
    return !sealed_.empty() && sealed_.begin()->first < next_to_write_;
  }
  /// The first sequence of the next frame, while none is in flight.
  [[nodiscard]] std::uint64_t next_to_write() const {
    return sealed_.empty() ? next_sequence_ : sealed_.begin()->first;
  }

  [[nodiscard]] bool has_output() const;
  /// Appends whole frames until `out` has `enough` bytes.
  void write(Bytes& out, std::size_t enough);

 private:
  struct Lane {
    std::string pattern;
    Bytes open_records;
    std::uint16_t open_count = 0;
    /// Open and sealed records that await their acknowledgement.
    std::size_t bytes = 0;
    bool held = false;
  };
  /// A lane outlives its pattern while it has sealed batches.
  using LanePtr = std::shared_ptr<Lane>;

  struct Sealed {
    LanePtr lane;
    Bytes records;
    std::uint16_t count;
    bool written = false;
    /// The sequence after the last that was refused.
    std::uint64_t refused_below = 0;
  };

  const LanePtr& lane_of(std::string_view topic);
  void seal(const LanePtr& lane);
  /// Counts the batch against the window of a held topic that it has, so that others can go on.
  void recharge(Sealed& batch);

  /// The most specific first.
  std::vector<LanePtr> lanes_;
  LanePtr default_lane_ = std::make_shared<Lane>();
  /// Caches the last lookup, which spares a run of messages on one topic the check and the search.
  std::string last_topic_;
  LanePtr last_lane_;

  std::vector<LanePtr> open_;
  /// By first sequence.
  std::map<std::uint64_t, Sealed> sealed_;
  std::uint64_t next_sequence_ = 1;
  std::uint64_t next_to_write_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t unacknowledged_messages_ = 0;
};

}  // namespace plait::client

// The publishing half of a session: batches per lane, their windows, and every frame that has not
// been acknowledged, to be repeated on the next connection.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/session_events.hpp"
#include "protocol/message.hpp"

namespace plait::client {

/// Who wants to know what becomes of one message. A refusal then goes to them alone.
struct Watch {
  ResultHandler on_result{};
  /// If not 0, the message is the request of that number.
  std::uint64_t ask = 0;
};

class Publisher {
 public:
  explicit Publisher(std::deque<Event>& events) : events_(events) {}

  /// False if a window is full. Throws InputError for a bad topic or an oversized payload. It
  /// moves from `watch` only if it takes the message.
  bool try_publish(const protocol::MessageView& message, Watch* watch = nullptr);

  /// Closes every open batch, and returns the sequence that the next message will have.
  std::uint64_t seal();
  [[nodiscard]] bool acknowledged_below(std::uint64_t sequence) const;
  [[nodiscard]] std::uint64_t unacknowledged() const { return unacknowledged_messages_; }

  /// Messages under the last `held` patterns wait for a consumer. Throws WireError for a bad one.
  void handle_lanes(std::vector<std::string> patterns, std::size_t held = 0);
  void handle_published(std::span<const std::uint64_t> first_sequences);
  void handle_refused(const wire::RefusedT& refused);
  /// No acknowledgement will come any more, so every result that is still owed is given.
  void give_up();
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
  struct Watched {
    /// In its batch.
    std::size_t index;
    std::uint64_t ask;
    /// Its status is `unknown` until the broker has said something.
    ResultCall call;
  };

  struct Lane {
    std::string pattern;
    Bytes open_records;
    std::uint16_t open_count = 0;
    /// Open and sealed records that await their acknowledgement.
    std::size_t bytes = 0;
    bool held = false;
    std::vector<Watched> open_watched{};
  };
  /// A lane outlives its pattern while it has sealed batches.
  using LanePtr = std::shared_ptr<Lane>;

  struct Sealed {
    LanePtr lane;
    Bytes records;
    std::uint16_t count;
    /// By index.
    std::vector<Watched> watched;
    bool written = false;
    /// A frame that is resent is refused again, and these have been reported.
    protocol::Selection refused{};
  };

  const LanePtr& lane_of(std::string_view topic);
  void seal(const LanePtr& lane);
  /// Counts the batch against the window of a held topic that it has, so that others can go on.
  void recharge(Sealed& batch);
  /// Those that the broker has said nothing of get the status `otherwise`.
  void give_results(std::vector<Watched> watched, PublishResult::Status otherwise);

  std::deque<Event>& events_;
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

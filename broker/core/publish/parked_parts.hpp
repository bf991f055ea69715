// The parts that wait at their origin for a backed-up consumer. Once a message waits, so do its
// producer's later ones on that topic, which keeps their order. Its other topics go on.
//
// Each producer has a queue for each reason to wait. The queues with one reason take turns, and
// only the first of them is tried while that reason holds.
#pragma once

#include <list>

#include "broker/core/publish/gate.hpp"
#include "protocol/pattern_set.hpp"
#include "qos/lanes/side_lanes.hpp"

namespace plait::broker {

class ParkedParts {
 public:
  /// Sends some of the first part of a queue, and takes that out of it. Otherwise it says why not.
  using Offer = std::function<std::optional<Gate::Held>(LaneId, qos::Arrival&, bool overtakes)>;
  /// Hears of each topic that begins to wait.
  using Listener = std::function<void(const qos::Arrival&, std::string_view topic)>;

  ParkedParts(const Gate& gate, Listener listener) : gate_(gate), listener_(std::move(listener)) {}

  [[nodiscard]] bool has(qos::Producer producer) const { return producers_.contains(producer); }
  /// Takes out of the part the messages whose topics wait already.
  void divert(LaneId lane, qos::Arrival& part);
  /// Takes out of it all messages on the topics of those that are held.
  void park(LaneId lane, qos::Arrival& part, const Gate::Held& held);

  /// Offers what may go, until the slice is over.
  void release(const Offer& offer, const qos::Slice& slice, Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// Empties all queues.
  std::vector<qos::Arrival> take_all();
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Of their messages.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t max_kinds = 16;

  using Topics = boost::unordered_flat_map<std::uint64_t, std::uint64_t>;
  struct Queue {
    qos::Producer producer;
    LaneId lane;
    Gate::Holders holders;
    std::deque<qos::Arrival> parts{};
    /// The number of parts that have left.
    std::uint64_t left = 0;
    /// By their hashes, each with the number of its last part. Some of those may have left.
    Topics topics{};
    std::size_t purge_at = 0;
    /// Its topics, with the similar ones together. When the reason to wait changes for a message,
    /// all of its kind move: doing that by topic would take quadratic time.
    protocol::PatternSet kinds{max_kinds};
    /// It has parts from another queue behind later ones.
    bool shuffled = false;

    [[nodiscard]] bool has(std::uint64_t topic) const {
      const auto found = topics.find(topic);
      return found != topics.end() && found->second >= left;
    }
  };

  Queue& queue_for(qos::Producer producer, LaneId lane, const Gate::Holders& holders);
  /// Moves the part's messages whose topics pass `test` to the end of the queue, and returns their
  /// size.
  template <class Test>
  std::size_t move_to(Queue& queue, qos::Arrival& part, Test test);
  /// Returns false if the queue still waits for the same reason.
  bool serve(Queue& queue, const Offer& offer);
  void regroup(Queue& queue, const Gate::Held& held);

  const Gate& gate_;
  Listener listener_;
  std::map<qos::Producer, std::list<Queue>> producers_;
  std::map<Gate::Holders, std::deque<Queue*>> turns_;
  /// The reason that was last served.
  Gate::Holders last_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;
  Instant retry_at_;
};

}  // namespace plait::broker

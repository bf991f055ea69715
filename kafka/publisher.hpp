// Publishes Kafka's records on Plait, and keeps each until Plait has it.
//
// A broker may refuse one message and take the next. So only one message of a key is under way at a
// time, while different keys go side by side. After a refusal only the oldest message is tried,
// with back-off, until it is taken.
#pragma once

#include <deque>
#include <mutex>
#include <queue>
#include <unordered_map>

#include "kafka/consumer.hpp"
#include "kafka/message_maker.hpp"

namespace plait::kafka {

class Publisher {
 public:
  /// Closes the client when it ends.
  Publisher(Client& client, Log& log, const Wakeup& wakeup)
      : client_(client), log_(log), wakeup_(wakeup) {}
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  ~Publisher() { client_.close(); }

  [[nodiscard]] bool has_room() const;
  /// With no message, only the record's offset has its turn.
  void add(const rd_kafka_message_t& record, std::optional<Publication> message);
  /// Takes Plait's answers, and publishes what can be published. Moves `offsets` past each record
  /// that is done, if all before it are.
  void advance(Offsets& offsets);
  /// Forgets all that is not done, and will ignore the answers.
  void clear();

  /// Records are numbered from 0. This is the next one's number.
  [[nodiscard]] std::uint64_t end() const { return first_ + window_.size(); }
  [[nodiscard]] std::uint64_t done_below() const { return first_; }

 private:
  struct Entry {
    Partition partition;
    std::int64_t offset;
    Publication message;
    bool done;
    /// The number of the next record of its key, or 0.
    std::uint64_t successor = 0;
  };
  using Answers = std::vector<std::pair<std::uint64_t, PublishResult>>;

  Entry& entry(std::uint64_t number) { return window_[number - first_]; }
  void handle_answer(std::uint64_t number, const PublishResult& result);
  /// False if the client cannot take it now.
  bool publish(std::uint64_t number);

  Client& client_;
  Log& log_;
  const Wakeup& wakeup_;
  std::deque<Entry> window_;
  std::size_t bytes_ = 0;
  std::uint64_t first_ = 0;
  /// For each key that has records which are not done.
  std::unordered_map<Bytes, std::uint64_t> last_of_key_;
  /// The records that wait for no other, the oldest first.
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> ready_;
  std::size_t in_flight_ = 0;
  /// Not zero since a refusal.
  Duration pause_{};
  Instant retry_at_;
  /// The record that is being tried again.
  std::optional<std::uint64_t> probe_;

  /// From the client's callback thread.
  std::mutex mutex_;
  Answers answers_;
};

}  // namespace plait::kafka

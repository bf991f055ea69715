// Writes records to Kafka, at least once and in order, and keeps each until it is confirmed.
//
// librdkafka's idempotent producer repeats what fails for the moment. At any other failure it stops
// for good, so that no later record overtakes. A new one then begins with the oldest record that is
// unconfirmed. Kafka refuses a whole batch for one bad record, so that one is found by bisection.
// It is left out only once it has been refused again, alone.
#pragma once

#include <deque>

#include "kafka/handle.hpp"
#include "kafka/record.hpp"

namespace plait::kafka {

class Producer {
 public:
  /// Checks that Kafka answers, and has `topic` unless that is empty. Throws Error.
  Producer(const Properties& properties, const std::string& topic, Log& log, const Wakeup& wakeup);

  [[nodiscard]] bool has_room() const;
  void add(Record record);
  /// Takes Kafka's answers, and sends what can be sent.
  void advance();

  /// Records are numbered from 0. This is the next one's number.
  [[nodiscard]] std::uint64_t end() const { return first_ + window_.size(); }
  /// All below this are confirmed, or left out with a line in the log.
  [[nodiscard]] std::uint64_t done_below() const { return first_; }

 private:
  struct Entry {
    Record record;
    bool done = false;
    /// It was in the last batch that Kafka blamed.
    bool suspect = false;
  };
  struct Failure {
    Entry* entry;
    rd_kafka_resp_err_t error;
  };

  void open();
  void send();
  rd_kafka_resp_err_t produce(Entry& entry);
  void handle_report(Entry& entry, rd_kafka_resp_err_t error);
  void leave_out(Entry& entry, rd_kafka_resp_err_t error);
  /// Ends the handle, and decides how the next goes on.
  void recover();
  void bisect(const std::vector<Failure>& blamed);

  const Properties& properties_;
  Log& log_;
  const Wakeup& wakeup_;
  /// librdkafka borrows the entries, which stay in place.
  std::deque<Entry> window_;
  std::size_t bytes_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t next_ = 0;
  std::vector<Failure> failures_;
  /// Nothing more is sent while `burst_` suspects are in flight.
  std::size_t suspects_in_flight_ = 0;
  std::size_t burst_ = 1;
  Duration pause_{};
  Instant open_at_;
  std::optional<Handle> handle_;
};

}  // namespace plait::kafka

// A route from Plait to Kafka. It reads under a subscription's name, and saves a position there
// only once Kafka has confirmed all that lies before it. While Kafka is behind it stops reading, so
// the backlog stays in Plait's logs.
#pragma once

#include "kafka/producer.hpp"
#include "kafka/record_maker.hpp"
#include "kafka/route.hpp"

namespace plait::kafka {

class Outward : public Route {
 public:
  /// Reaches both sides, and copies nothing yet. Throws Error.
  Outward(const Settings& settings, const OutwardRoute& route);

  void run() override;

 private:
  struct Checkpoint {
    std::string position;
    /// The records below this number come from the messages before the position.
    std::uint64_t end = 0;
  };

  /// False if the subscription had nothing more.
  bool read();
  void take_checkpoint();
  /// Saves the checkpoint if Kafka has reached it.
  void save_checkpoint();
  void finish();

  const OutwardRoute& route_;
  std::string name_;
  RecordMaker maker_;
  Producer producer_;
  Subscription subscription_;
  std::optional<Checkpoint> checkpoint_;
  std::string saved_;
  Instant save_at_;
};

}  // namespace plait::kafka

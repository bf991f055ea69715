// A route from Kafka to Plait. It commits an offset only once Plait has the records before it. What
// is read again after a kill or a rebalance has the same id as before, so the broker drops it.
#pragma once

#include "kafka/consumer.hpp"
#include "kafka/message_maker.hpp"
#include "kafka/publisher.hpp"
#include "kafka/route.hpp"

namespace plait::kafka {

class Inward : public Route {
 public:
  /// Reaches both sides, and copies nothing yet. Throws Error.
  Inward(const Settings& settings, const InwardRoute& route);

  void run() override;

 private:
  /// False if there is no record, or no room for one.
  bool read();
  [[nodiscard]] bool has_room() const;
  void commit();
  /// Finishes and commits what it can in a short time, and forgets the rest.
  void hand_over();

  Consumer consumer_;
  MessageMaker maker_;
  Publisher publisher_;
  /// How far Plait has the present partitions.
  Offsets published_;
  /// The records below this number, as the publisher counts them, will not be read again.
  std::uint64_t committed_below_ = 0;
  Instant commit_at_;
  bool commit_failed_ = false;
};

}  // namespace plait::kafka

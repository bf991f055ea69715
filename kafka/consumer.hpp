// A member of a Kafka consumer group, which commits only the offsets that it is given. Records have
// a queue of their own, so it takes part in rebalances also while none are read.
#pragma once

#include <functional>
#include <map>

#include "kafka/handle.hpp"
#include "kafka/settings.hpp"

namespace plait::kafka {

using Fetched = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
/// A topic and a number.
using Partition = std::pair<std::string, std::int32_t>;
/// The next to be read in each.
using Offsets = std::map<Partition, std::int64_t>;

class Consumer {
 public:
  /// Checks that Kafka answers, and lets the group read the topics. Throws Error.
  Consumer(const Properties& properties, const InwardRoute& route, Log& log, const Wakeup& wakeup);

  [[nodiscard]] const std::string& cluster() const { return cluster_; }

  /// `on_revoke` runs inside serve() and leave(), before all partitions are given up.
  void join(std::function<void()> on_revoke);
  /// This is the last call.
  void leave();

  /// Null if no record waits.
  Fetched next();
  /// Takes errors and rebalances. Throws Error if librdkafka has given up.
  void serve();

  /// One commit is under way at a time. `done` hears in poll_commit() whether it has succeeded.
  void commit(const Offsets& offsets, std::function<void(bool)> done);
  void poll_commit();
  [[nodiscard]] bool committing() const { return static_cast<bool>(on_commit_); }

 private:
  using List = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

  [[nodiscard]] Conf conf(const Properties& properties) const;
  void complain_of(const rd_kafka_message_t& error);
  rd_kafka_resp_err_t fetch_committed(rd_kafka_topic_partition_list_t& partitions);
  void start_at_end(rd_kafka_topic_partition_list_t& partitions);
  void handle_rebalance(rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t& partitions);
  void handle_commit(rd_kafka_resp_err_t error);

  const InwardRoute& route_;
  Log& log_;
  const Wakeup& wakeup_;
  Handle handle_;
  Queue records_;
  Queue commits_;
  std::string cluster_;
  std::function<void()> on_revoke_;
  std::function<void(bool)> on_commit_;
};

}  // namespace plait::kafka

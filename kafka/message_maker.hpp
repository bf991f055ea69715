// Makes a Plait message of each Kafka record, as an inward route says. Kafka's keys and headers are
// any bytes, so in a topic they are percent-encoded, and in an attribute those that are no text are
// in Base64.
#pragma once

#include <set>

#include "kafka/log.hpp"
#include "kafka/settings.hpp"

namespace plait::kafka {

/// A message on its way to Plait.
struct Publication {
  std::string topic;
  Bytes payload;
  /// As append_attribute writes them.
  Bytes attributes;
  std::string id;
  /// Messages with the same one have to keep their order. It is empty if that is not promised.
  Bytes order_key;

  [[nodiscard]] std::size_t size() const {
    return topic.size() + payload.size() + attributes.size() + id.size() + order_key.size();
  }
};

class MessageMaker {
 public:
  MessageMaker(const std::string& bridge, const InwardRoute& route, std::string cluster, Log& log);

  /// Nothing for an echo, for a record that the filter rejects, or for one that is left out with a
  /// line in the log.
  std::optional<Publication> make(const rd_kafka_message_t& record);
  /// A misspelt field would have the filter reject every record. This tells, once there has been a
  /// record, which fields none has had.
  void tell_unknown_fields();

 private:
  std::optional<Publication> convert(const rd_kafka_message_t& record);
  std::string topic_of(const rd_kafka_message_t& record);
  bool passes_filter();

  const std::string& bridge_;
  const InwardRoute& route_;
  std::string cluster_;
  Log& log_;
  protocol::FieldReader fields_;
  /// Whether the filter or the topic needs fields_.
  bool reads_fields_;
  std::set<protocol::Field> unknown_fields_;
  bool has_filtered_ = false;
};

}  // namespace plait::kafka

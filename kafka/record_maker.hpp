// Makes a Kafka record of each Plait message, as an outward route says.
#pragma once

#include "kafka/log.hpp"
#include "kafka/record.hpp"
#include "kafka/settings.hpp"

namespace plait::kafka {

class RecordMaker {
 public:
  RecordMaker(const std::string& bridge, const OutwardRoute& route, Log& log)
      : bridge_(bridge), route_(route), log_(log) {}

  /// Nothing for an echo, or for a message that is left out with a line in the log.
  std::optional<Record> make(const Message& message);

 private:
  [[nodiscard]] bool is_echo(const Message& message) const;
  /// Empty if the message has none.
  std::string value_of(const std::string& name, const Message& message);
  std::string topic_of(const Message& message);
  Bytes key_of(const Message& message);

  const std::string& bridge_;
  const OutwardRoute& route_;
  Log& log_;
  protocol::FieldReader fields_;
};

}  // namespace plait::kafka

// A record on its way to Kafka, and Kafka's rules for the name of a topic.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/bytes.hpp"
#include "protocol/base/time.hpp"

namespace plait::kafka {

struct Record {
  struct Header {
    std::string name;
    std::optional<Bytes> value;
  };

  std::string topic;
  Bytes key;
  std::optional<Bytes> value;
  std::vector<Header> headers;
  WallTime time;
  /// The Plait topic that it came from.
  std::string source;

  /// About what it takes in memory.
  [[nodiscard]] std::size_t size() const;
};

/// The line for a message that Kafka can never take. It says how to find the message again.
std::string left_out(std::string_view source, WallTime time, std::string_view cause);

bool fits_kafka_topic(char c);
/// Throws InputError.
void check_kafka_topic(std::string_view topic);

}  // namespace plait::kafka

#include "kafka/record.hpp"

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {

std::size_t Record::size() const {
  std::size_t bytes =
      sizeof(Record) + topic.size() + key.size() + (value ? value->size() : 0) + source.size();
  for (const Header& header : headers)
    bytes += sizeof(Header) + header.name.size() + (header.value ? header.value->size() : 0);
  return bytes;
}

std::string left_out(std::string_view source, WallTime time, std::string_view cause) {
  return fmt::format("left out the message on {} with the $time {}: {}", protocol::quote(source),
                     time.time_since_epoch() / 1ms, cause);
}

bool fits_kafka_topic(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '_' || c == '-';
}

void check_kafka_topic(std::string_view topic) {
  constexpr std::size_t longest = 249;
  if (topic.empty() || topic.size() > longest || topic == "." || topic == ".." ||
      !std::ranges::all_of(topic, fits_kafka_topic)) {
    throw protocol::InputError(
        fmt::format("{} is no Kafka topic, which has 1 to {} letters, digits, '.', '_' or '-'",
                    protocol::quote(topic), longest));
  }
}

}  // namespace plait::kafka

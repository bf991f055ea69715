#include "protocol/message.hpp"

#include <fmt/core.h>

#include "protocol/limits.hpp"

namespace plait::protocol {

void append_record(Bytes& records, const MessageView& message) {
  if (message.payload.size() > max_payload_size) {
    throw InputError(fmt::format("a message of {} bytes is over the limit of {} MiB",
                                 message.payload.size(), max_payload_size / MiB));
  }
  const bool attributed = !message.attributes.empty();
  store(records, RecordHead{static_cast<std::uint32_t>(message.payload.size()),
                            static_cast<std::uint16_t>(message.topic.size()),
                            attributed ? RecordHead::has_attributes : std::uint16_t{0}});
  if (attributed) store(records, static_cast<std::uint32_t>(message.attributes.size()));
  records += message.topic;
  if (attributed) records += message.attributes;
  records += message.payload;
}

}  // namespace plait::protocol

#include "kafka/record_maker.hpp"

#include <charconv>

#include "kafka/field_text.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"

namespace plait::kafka {

std::optional<Record> RecordMaker::make(const Message& message) {
  if (is_echo(message)) return std::nullopt;
  fields_.load({.topic = message.topic(), .payload = message.payload()}, message.time());
  Record record{.topic = topic_of(message),
                .key = key_of(message),
                .value = Bytes(message.payload()),
                .time = message.time(),
                .source = std::string(message.topic())};
  try {
    check_kafka_topic(record.topic);
  } catch (const protocol::InputError& error) {
    log_.tell(left_out(record.source, record.time, error.what()));
    return std::nullopt;
  }

  const auto add = [&](std::string_view name, std::optional<Bytes> value) {
    record.headers.push_back({std::string(name), std::move(value)});
  };
  for (const Attribute& attribute : message.attributes()) {
    if (attribute.name == tombstone_name) {
      if (message.payload().empty() && text_of(protocol::from_attribute(attribute.value)) == "true")
        record.value.reset();
    } else if (const auto name = route_.headers.copy_of(attribute.name)) {
      // A NaN is no datum.
      const auto* real = std::get_if<double>(&attribute.value);
      add(*name, real != nullptr ? fmt::to_string(*real)
                                 : text_of(protocol::from_attribute(attribute.value)));
    }
  }
  if (const auto type = message.content_type(); type && !message.attribute(content_type_name)) {
    if (const auto name = route_.headers.copy_of(content_type_name)) add(*name, Bytes(*type));
  }
  const PublishId id = message.publish_id();
  add("plait_topic", record.source);
  add("plait_id", fmt::format("{:x}-{}", id.publisher, id.sequence));
  add(mark_name, mark_of(bridge_, record.topic));
  return record;
}

bool RecordMaker::is_echo(const Message& message) const {
  for (const Attribute& attribute : message.attributes()) {
    if (attribute.name == mark_name &&
        attribute.value == AttributeValue(std::string_view(mark_of(bridge_, message.topic()))))
      return true;
  }
  return false;
}

std::string RecordMaker::value_of(const std::string& name, const Message& message) {
  if (name == "topic") return std::string(message.topic());
  const char* const end = name.data() + name.size();
  if (std::size_t number = 0; std::from_chars(name.data(), end, number).ptr == end) {
    protocol::Levels levels(message.topic());
    while (const auto level = levels.next()) {
      if (--number == 0) return std::string(*level);
    }
    return "";
  }
  if (const auto attribute = message.attribute(name))
    return text_of(protocol::from_attribute(*attribute)).value_or("");
  return field_text(fields_, name);
}

std::string RecordMaker::topic_of(const Message& message) {
  std::vector<std::string> values;
  for (const std::string& name : route_.into.names()) {
    std::string& value = values.emplace_back(value_of(name, message));
    if (value.empty()) {
      value = "_";
      log_.complain("into", fmt::format("a message on {} has no {} for Kafka's topic, which gets "
                                        "'_' instead",
                                        protocol::quote(message.topic()), protocol::quote(name)));
    }
    for (char& c : value) {
      if (!fits_kafka_topic(c)) c = c == '/' ? '.' : '_';
    }
  }
  return route_.into.join(values);
}

Bytes RecordMaker::key_of(const Message& message) {
  std::vector<std::string> values;
  for (const std::string& name : route_.key.names()) {
    if (!values.emplace_back(value_of(name, message)).empty()) continue;
    log_.complain("key", fmt::format("a message on {} has no {}, so its topic is its key",
                                     protocol::quote(message.topic()), protocol::quote(name)));
    return Bytes(message.topic());
  }
  return route_.key.join(values);
}

}  // namespace plait::kafka

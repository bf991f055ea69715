// Reading a received message, and settling a job.
#include "boundary.hpp"

using namespace plait::c;

namespace {

plait_view view_or_absent(std::optional<std::string_view> text) {
  return text ? view_of(*text) : plait_view{};
}

plait_attribute c_attribute(const plait::Attribute& attribute) {
  const plait_view name = view_of(attribute.name);
  if (const auto* boolean = std::get_if<bool>(&attribute.value))
    return {name, PLAIT_BOOLEAN, {.boolean = *boolean}};
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value))
    return {name, PLAIT_INTEGER, {.integer = *integer}};
  if (const auto* real = std::get_if<double>(&attribute.value))
    return {name, PLAIT_REAL, {.real = *real}};
  if (const auto* text = std::get_if<std::string_view>(&attribute.value))
    return {name, PLAIT_TEXT, {.text = view_of(*text)}};
  return {name, PLAIT_NULL, {}};
}

}  // namespace

plait_view plait_message_topic(const plait_message* message) {
  return message ? view_of(message->message.topic()) : plait_view{};
}

plait_view plait_message_payload(const plait_message* message) {
  return message ? view_of(message->message.payload()) : plait_view{};
}

size_t plait_message_attributes(const plait_message* message, plait_attribute* attributes,
                                size_t capacity) {
  if (message == nullptr) return 0;
  size_t count = 0;
  guarded([&] {
    for (const plait::Attribute& attribute : message->message.attributes()) {
      if (attributes && count < capacity) attributes[count] = c_attribute(attribute);
      ++count;
    }
  });
  return count;
}

size_t plait_message_path(const plait_message* message, plait_view* brokers, size_t capacity) {
  if (message == nullptr) return 0;
  const std::span<const std::string> path = message->message.path();
  for (size_t at = 0; brokers && at < std::min(capacity, path.size()); ++at)
    brokers[at] = view_of(path[at]);
  return path.size();
}

plait_message_info plait_message_get_info(const plait_message* message) {
  plait_message_info info{};
  guarded([&] {
    const plait::Message& got = required(message, "the message")->message;
    const std::optional<std::chrono::seconds> expiry = got.expiry();
    const plait::PublishId published = got.publish_id();
    const plait::OriginId taken = got.origin_id();
    info = {.properties = {.content_type = view_or_absent(got.content_type()),
                           .response_topic = view_or_absent(got.response_topic()),
                           .correlation_data = view_or_absent(got.correlation_data()),
                           .id = view_or_absent(got.id()),
                           .expires = expiry.has_value(),
                           .expiry_seconds = expiry ? static_cast<uint32_t>(expiry->count()) : 0,
                           .payload_is_utf8 = got.payload_is_utf8()},
            .retained = got.retained(),
            .latency = got.latency().count(),
            .time = got.time().time_since_epoch().count(),
            .publisher = published.publisher,
            .sequence = published.sequence,
            .origin = taken.broker,
            .incarnation = taken.incarnation,
            .offset = taken.offset};
  });
  return info;
}

void plait_message_free(plait_message* message) {
  delete message;
}

uint32_t plait_message_tries(const plait_message* message) {
  return message ? message->message.tries() : 0;
}

plait_status plait_ack(const plait_message* job) {
  return guarded([&] { required(job, "the job")->message.ack(); });
}

plait_status plait_refuse(const plait_message* job, const char* reason) {
  return guarded([&] { required(job, "the job")->message.refuse(or_empty(reason)); });
}

plait_status plait_extend(const plait_message* job, plait_duration time) {
  return guarded([&] { required(job, "the job")->message.extend(std::chrono::nanoseconds(time)); });
}

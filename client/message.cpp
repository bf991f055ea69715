#include <plait/message.hpp>

#include "client/core.hpp"
#include "client/delivery.hpp"
#include "protocol/attributes.hpp"
#include "protocol/properties.hpp"

namespace plait {
namespace {

void settle_job(const Message& message, const client::Settlement& settlement) {
  const client::Jobs* jobs = client::MessageCursor::job_of(message).jobs;
  if (jobs == nullptr) return;
  if (const auto core = jobs->client.lock()) core->settle(message, settlement);
}

}  // namespace

AttributeRange::Iterator& AttributeRange::Iterator::operator++() {
  protocol::AttributeReader reader(rest_);
  const auto attribute = reader.next();
  done_ = !attribute;
  if (attribute) current_ = {attribute->name, attribute->value};
  rest_ = reader.rest();
  return *this;
}

AttributeRange::Iterator AttributeRange::begin() const {
  Iterator first;
  first.rest_ = encoded_;
  return ++first;
}

std::optional<AttributeValue> Message::attribute(std::string_view name) const {
  std::optional<AttributeValue> last;
  for (const Attribute& attribute : attributes()) {
    if (attribute.name == name) last = attribute.value;
  }
  return last;
}

bool Message::retained() const {
  return delivery_->retained;
}

std::optional<std::string_view> Message::content_type() const {
  return protocol::decode_properties(properties_).content_type;
}

std::optional<std::string_view> Message::response_topic() const {
  return protocol::decode_properties(properties_).response_topic;
}

std::optional<std::string_view> Message::correlation_data() const {
  return protocol::decode_properties(properties_).correlation_data;
}

std::optional<std::chrono::seconds> Message::expiry() const {
  return protocol::decode_properties(properties_).expiry;
}

bool Message::payload_is_utf8() const {
  return protocol::decode_properties(properties_).payload_is_utf8.value_or(false);
}

std::optional<std::string_view> Message::id() const {
  return protocol::decode_properties(properties_).id;
}

std::uint32_t Message::tries() const {
  return delivery_->tries;
}

void Message::ack() const {
  settle_job(*this, {});
}

void Message::refuse(std::string_view reason) const {
  settle_job(*this, {wire::Verdict::refused, std::string(reason)});
}

void Message::extend(Duration time) const {
  if (time < Duration::zero()) throw BadInput("a job cannot be extended by a negative time");
  settle_job(*this, {.verdict = wire::Verdict::extended, .time = time});
}

std::string_view Message::origin() const {
  return path().empty() ? std::string_view() : path().front();
}

std::span<const std::string> Message::path() const {
  return delivery_->path;
}

std::chrono::nanoseconds Message::latency() const {
  return delivery_->age;
}

WallTime Message::time() const {
  return delivery_->batch.taken();
}

PublishId Message::publish_id() const {
  const wire::Provenance& from = delivery_->batch.provenance();
  return {static_cast<std::uint64_t>(from.publisher()), from.first_sequence() + index_};
}

OriginId Message::origin_id() const {
  const wire::Provenance& from = delivery_->batch.provenance();
  return {static_cast<std::uint64_t>(from.origin()), static_cast<std::uint64_t>(from.incarnation()),
          from.first_offset() + index_};
}

}  // namespace plait

#include "protocol/properties.hpp"

#include <limits>

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"

namespace plait::protocol {
namespace {

enum class PropertyTag : std::uint8_t {
  content_type = 1,
  response_topic,
  correlation_data,
  expiry,
  payload_is_utf8,
  id,
  needs_listener,
  id_owner,
  done_by
};

constexpr std::size_t property_head_size = 3;
constexpr std::size_t max_property_size = std::numeric_limits<std::uint16_t>::max();

void check_property_text(const Properties& properties) {
  if (properties.response_topic) check_topic(*properties.response_topic);
  const std::string_view type = properties.content_type.value_or("");
  if (!is_utf8(type) || type.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("content type {}: it is not UTF-8 text", quote(type)));
  }
}

template <class Number>
Number property_number(ByteView value) {
  if (value.size() != sizeof(Number)) throw WireError("a property has the wrong size");
  return load<Number>(value);
}

}  // namespace

Bytes encode_properties(const Properties& properties) {
  check_property_text(properties);
  Bytes out;
  const auto append = [&](PropertyTag tag, std::string_view name, std::optional<ByteView> value) {
    if (!value) return;
    if (value->size() > max_property_size) {
      throw InputError(fmt::format("the {} is longer than {} bytes", name, max_property_size));
    }
    store(out, tag);
    store(out, static_cast<std::uint16_t>(value->size()));
    out += *value;
  };
  const auto append_number = [&](PropertyTag tag, auto number) {
    store(out, tag);
    store(out, std::uint16_t{sizeof number});
    store(out, number);
  };
  append(PropertyTag::content_type, "content type", properties.content_type);
  append(PropertyTag::response_topic, "response topic", properties.response_topic);
  append(PropertyTag::correlation_data, "correlation data", properties.correlation_data);
  if (properties.expiry) append_number(PropertyTag::expiry, properties.expiry->count());
  if (properties.payload_is_utf8) {
    append_number(PropertyTag::payload_is_utf8, *properties.payload_is_utf8);
  }
  append(PropertyTag::id, "id", properties.id);
  if (properties.needs_listener) append(PropertyTag::needs_listener, "", ByteView());
  if (properties.id_owner) append_number(PropertyTag::id_owner, *properties.id_owner);
  append(PropertyTag::done_by, "list of groups", properties.done_by);
  return out;
}

Properties decode_properties(ByteView encoded) {
  Properties properties;
  while (!encoded.empty()) {
    if (encoded.size() < property_head_size) throw WireError("a property is cut short");
    const std::size_t size = load<std::uint16_t>(encoded.substr(1));
    const ByteView value = encoded.substr(property_head_size, size);
    if (value.size() < size) throw WireError("a property is cut short");
    switch (load<PropertyTag>(encoded)) {
      case PropertyTag::content_type:
        properties.content_type = value;
        break;
      case PropertyTag::response_topic:
        properties.response_topic = value;
        break;
      case PropertyTag::correlation_data:
        properties.correlation_data = value;
        break;
      case PropertyTag::expiry:
        properties.expiry.emplace(property_number<std::uint32_t>(value));
        break;
      case PropertyTag::payload_is_utf8:
        properties.payload_is_utf8 = property_number<std::uint8_t>(value) != 0;
        break;
      case PropertyTag::id:
        properties.id = value;
        break;
      case PropertyTag::needs_listener:
        properties.needs_listener = true;
        break;
      case PropertyTag::id_owner:
        properties.id_owner = property_number<std::uint64_t>(value);
        break;
      case PropertyTag::done_by:
        properties.done_by = value;
        break;
    }
    encoded.remove_prefix(property_head_size + size);
  }
  return properties;
}

void check_properties(ByteView encoded) {
  check_received([&] { check_property_text(decode_properties(encoded)); });
}

}  // namespace plait::protocol

#include "cli/message_json.hpp"

#include <cmath>
#include <vector>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/ranges.h>

#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

namespace plait::cli {
namespace {

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

std::string base64(std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  std::string text(Encoder(bytes.begin()), Encoder(bytes.end()));
  return text.append((3 - bytes.size() % 3) % 3, '=');
}

struct ValueAsJson {
  std::string operator()(std::monostate /*null*/) const { return "null"; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return fmt::to_string(value); }
  std::string operator()(std::string_view text) const { return json_string(text); }
  std::string operator()(double value) const {
    if (!std::isfinite(value)) return "null";
    const std::string text = fmt::to_string(value);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
};

std::string bytes_member(std::string_view name, std::string_view bytes) {
  if (protocol::is_utf8(bytes)) return fmt::format(R"("{}":{})", name, json_string(bytes));
  return fmt::format(R"("{}_base64":"{}")", name, base64(bytes));
}

/// Those that the message has, each after a comma.
std::string property_members(const Message& message) {
  std::string members;
  const auto add = [&](std::string_view name, std::optional<std::string_view> value) {
    if (value) members += ',' + bytes_member(name, *value);
  };
  add("content_type", message.content_type());
  add("response_topic", message.response_topic());
  add("correlation", message.correlation_data());
  add("id", message.id());
  if (const auto expiry = message.expiry())
    members += fmt::format(R"(,"expiry_s":{})", expiry->count());
  if (message.payload_is_utf8()) members += R"(,"payload_is_utf8":true)";
  if (message.tries() > 0) members += fmt::format(R"(,"tries":{})", message.tries());
  return members;
}

}  // namespace

std::string payload_member(std::string_view payload) {
  return bytes_member("payload", payload);
}

std::string value_json(const AttributeValue& value) {
  return std::visit(ValueAsJson{}, value);
}

std::string message_json(const Message& message) {
  std::vector<std::string> attributes;
  for (const Attribute& attribute : message.attributes()) {
    attributes.push_back(json_string(attribute.name) + ':' + value_json(attribute.value));
  }
  std::vector<std::string> path;
  for (const std::string& broker : message.path()) path.push_back(json_string(broker));
  return fmt::format(
      R"({{"topic":{},{},"attributes":{{{}}},"origin":{},"path":[{}],"latency_ms":{},"retained":{}{}}})",
      json_string(message.topic()), payload_member(message.payload()), fmt::join(attributes, ","),
      json_string(message.origin()), fmt::join(path, ","), protocol::to_millis(message.latency()),
      message.retained(), property_members(message));
}

}  // namespace plait::cli

#include "query_layer/operators/json_text.hpp"

#include <cmath>
#include <map>

#include <boost/json/serialize.hpp>
#include <fmt/compile.h>

namespace plait::query_layer {

void append_json(std::string& out, const protocol::Datum& datum) {
  const auto* real = std::get_if<double>(&datum);
  const auto* opaque = std::get_if<protocol::Opaque>(&datum);
  if (const auto* text = std::get_if<std::string_view>(&datum)) {
    out += boost::json::serialize(boost::json::string_view(*text));
  } else if (const auto* whole = std::get_if<protocol::Integer>(&datum)) {
    if (const auto narrow = static_cast<std::int64_t>(*whole); narrow == *whole) {
      out += fmt::format_int(narrow).c_str();
    } else {
      out += fmt::format("{}", *whole);
    }
  } else if (real != nullptr && std::isfinite(*real)) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{}"), *real);
  } else if (const auto* truth = std::get_if<bool>(&datum)) {
    out += *truth ? "true" : "false";
  } else {
    out += opaque != nullptr && !opaque->json.empty() ? opaque->json : "null";
  }
}

void append_name(std::string& out, std::string_view name) {
  if (out.back() != '{') out += ',';
  append_json(out, name);
  out += ':';
}

std::string message_as_json(const protocol::MessageView& message, protocol::FieldReader& fields) {
  if (message.attributes.empty() && fields.payload().is_object()) return fields.payload().spell({});
  std::map<std::string_view, protocol::Value> attributes;
  protocol::AttributeReader reader(message.attributes);
  while (const auto attribute = reader.next())
    attributes.insert_or_assign(attribute->name, attribute->value);

  std::string json = "{";
  for (const auto& [name, value] : fields.payload().members()) {
    if (attributes.contains(name)) continue;
    append_name(json, name);
    json += value;
  }
  for (const auto& [name, value] : attributes) {
    append_name(json, name);
    append_json(json, protocol::from_attribute(value));
  }
  return json + '}';
}

}  // namespace plait::query_layer

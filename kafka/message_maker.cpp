#include "kafka/message_maker.hpp"

#include <openssl/evp.h>

#include "kafka/field_text.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {
namespace {

struct HeaderView {
  std::string_view name;
  std::optional<ByteView> value;
};

std::optional<ByteView> view_of(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return ByteView(static_cast<const char*>(data), size);
}

std::vector<HeaderView> headers_of(const rd_kafka_message_t& record) {
  std::vector<HeaderView> views;
  rd_kafka_headers_t* headers = nullptr;
  const rd_kafka_resp_err_t error = rd_kafka_message_headers(&record, &headers);
  if (error == RD_KAFKA_RESP_ERR__NOENT) return views;
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw protocol::InputError("its headers are unreadable");
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  while (rd_kafka_header_get_all(headers, views.size(), &name, &value, &size) ==
         RD_KAFKA_RESP_ERR_NO_ERROR)
    views.push_back({name, view_of(value, size)});
  return views;
}

/// A small binary number is valid UTF-8 too.
bool is_text(ByteView bytes) {
  return bytes.find('\0') == ByteView::npos && protocol::is_utf8(bytes);
}

/// Escapes all that could add a level, a wildcard or a leading '$'. A lone '%' is for no bytes.
std::string as_level(ByteView bytes) {
  const bool text = is_text(bytes);
  std::string level = bytes.empty() ? "%" : "";
  for (const unsigned char c : bytes) {
    const bool plain = c >= ' ' && c != 0x7f && (text || c < 0x80) &&
                       ByteView("%/+#$").find(static_cast<char>(c)) == ByteView::npos;
    level += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return level;
}

void append_bytes(Bytes& attributes, std::string_view name, std::optional<ByteView> value) {
  if (!protocol::is_utf8(name)) return append_bytes(attributes, as_level(name), value);
  if (!value) return protocol::append_attribute(attributes, {name, protocol::Null()});
  if (is_text(*value)) return protocol::append_attribute(attributes, {name, *value});
  std::string text(value->size() * 4 / 3 + 4, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(value->data()),
                              static_cast<int>(value->size())));
  protocol::append_attribute(attributes, {fmt::format("{}_base64", name), std::string_view(text)});
}

Bytes attributes_of(const rd_kafka_message_t& record, const std::vector<HeaderView>& headers,
                    const HeaderMap& map) {
  Bytes attributes;
  for (const HeaderView& header : headers) {
    if (const auto name = map.copy_of(header.name)) append_bytes(attributes, *name, header.value);
  }
  if (record.key != nullptr)
    append_bytes(attributes, "kafka_key", view_of(record.key, record.key_len));
  if (const std::int64_t time = rd_kafka_message_timestamp(&record, nullptr); time >= 0)
    protocol::append_attribute(attributes, {"kafka_time", time});
  if (record.payload == nullptr) protocol::append_attribute(attributes, {tombstone_name, true});
  return attributes;
}

bool is_built_in(const std::string& name) {
  return name == "topic" || name == "key" || name == "partition";
}

}  // namespace

MessageMaker::MessageMaker(const std::string& bridge, const InwardRoute& route, std::string cluster,
                           Log& log)
    : bridge_(bridge),
      route_(route),
      cluster_(std::move(cluster)),
      log_(log),
      reads_fields_(route.filter || !std::ranges::all_of(route.into.names(), is_built_in)) {
  if (!route.filter) return;
  for (const protocol::Field& field : route.filter->fields()) {
    if (field.source == protocol::Field::Source::message) unknown_fields_.insert(field);
  }
}

std::optional<Publication> MessageMaker::make(const rd_kafka_message_t& record) {
  try {
    return convert(record);
  } catch (const protocol::InputError& error) {
    log_.tell(fmt::format("left out the record at offset {} of {}, partition {}: {}", record.offset,
                          rd_kafka_topic_name(record.rkt), record.partition, error.what()));
    return std::nullopt;
  }
}

std::optional<Publication> MessageMaker::convert(const rd_kafka_message_t& record) {
  const std::string_view source = rd_kafka_topic_name(record.rkt);
  const ByteView value = view_of(record.payload, record.len).value_or("");
  const std::int64_t time = rd_kafka_message_timestamp(&record, nullptr);
  const std::vector<HeaderView> headers = headers_of(record);
  if (std::ranges::any_of(headers, [&](const HeaderView& header) {
        return header.name == mark_name && header.value == mark_of(bridge_, source);
      }))
    return std::nullopt;
  if (value.size() > protocol::max_payload_size) {
    throw protocol::InputError(fmt::format("its {} bytes are over Plait's limit of {} MiB",
                                           value.size(), protocol::max_payload_size / MiB));
  }

  // The filter and the topic see the headers as they are in Kafka.
  const Bytes original = reads_fields_ ? attributes_of(record, headers, {}) : "";
  fields_.load({.topic = source, .attributes = original, .payload = value},
               WallTime(std::clamp<std::int64_t>(time, 0, Duration::max() / 1ms) * 1ms));
  if (!passes_filter()) return std::nullopt;

  // The time tells a record from the one that had its offset before the topic was made anew.
  Publication made{
      .topic = topic_of(record),
      .payload = Bytes(value),
      .attributes = attributes_of(record, headers, route_.headers),
      .id = fmt::format("{}/{}/{}/{}/{}", cluster_, source, record.partition, record.offset, time)};
  append_bytes(made.attributes, mark_name, mark_of(bridge_, made.topic));
  if (route_.ordered && record.key != nullptr)
    made.order_key = fmt::format("{}/{}", source, *view_of(record.key, record.key_len));
  return made;
}

std::string MessageMaker::topic_of(const rd_kafka_message_t& record) {
  std::vector<std::string> values;
  for (const std::string& name : route_.into.names()) {
    if (name == "topic") {
      values.emplace_back(rd_kafka_topic_name(record.rkt));
    } else if (name == "partition") {
      values.push_back(fmt::to_string(record.partition));
    } else {
      const std::string value = name == "key"
                                    ? Bytes(view_of(record.key, record.key_len).value_or(""))
                                    : field_text(fields_, name);
      if (value.empty()) {
        log_.complain("into",
                      fmt::format("a record has no {} for the topic, which gets '%' instead",
                                  protocol::quote(name)));
      }
      values.push_back(as_level(value));
    }
  }
  return route_.into.fill(values);
}

bool MessageMaker::passes_filter() {
  if (!route_.filter) return true;
  has_filtered_ = true;
  const bool passes = route_.filter->accepts(fields_);
  if (!passes && fields_.failed())
    log_.complain("where", "the filter rejects records in which it cannot read its fields");
  std::erase_if(unknown_fields_, [&](const protocol::Field& field) {
    return !protocol::is_null(fields_.read(field));
  });
  return passes;
}

void MessageMaker::tell_unknown_fields() {
  if (!has_filtered_) return;
  for (const protocol::Field& field : std::exchange(unknown_fields_, {})) {
    std::string path;
    for (const protocol::Field::Step& step : field.path)
      path += std::visit([](const auto& each) { return fmt::format(".{}", each); }, step);
    log_.tell(fmt::format("no record so far has had the filter's field {}", path.substr(1)));
  }
}

}  // namespace plait::kafka

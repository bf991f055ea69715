// Publishing, requests and replies.
#include <span>
#include <vector>

#include "boundary.hpp"

using namespace plait::c;
using std::chrono::nanoseconds;

namespace {

std::string_view bytes_of(plait_view view) {
  if (view.size > 0) required(view.data, "the data of a view that has a size");
  return {view.data, view.size};
}

std::optional<std::string_view> if_present(plait_view view) {
  return view.data ? std::optional(bytes_of(view)) : std::nullopt;
}

plait::AttributeValue value_of(const plait_attribute& attribute) {
  switch (attribute.type) {
    case PLAIT_NULL:
      return {};
    case PLAIT_BOOLEAN:
      return attribute.value.boolean;
    case PLAIT_INTEGER:
      return attribute.value.integer;
    case PLAIT_REAL:
      return attribute.value.real;
    case PLAIT_TEXT:
      return bytes_of(attribute.value.text);
  }
  throw plait::BadInput("an attribute's type is no plait_type");
}

plait_outcome outcome_of(plait::PublishResult::Status status) {
  using enum plait::PublishResult::Status;
  if (status == published) return PLAIT_OUTCOME_PUBLISHED;
  if (status == duplicate) return PLAIT_OUTCOME_DUPLICATE;
  return status == refused ? PLAIT_OUTCOME_REFUSED : PLAIT_OUTCOME_UNKNOWN;
}

/// plait_publish_options as the C++ calls take them.
struct Envelope {
  explicit Envelope(const plait_publish_options* given) {
    if (given == nullptr) return;
    if (given->attribute_count > 0) required(given->attributes, "the list of attributes");
    attributes.reserve(given->attribute_count);
    for (const plait_attribute& each : std::span(given->attributes, given->attribute_count))
      attributes.push_back({bytes_of(each.name), value_of(each)});

    const plait_properties& properties = given->properties;
    options.retain = given->retain;
    options.content_type = if_present(properties.content_type);
    options.response_topic = if_present(properties.response_topic);
    options.correlation_data = if_present(properties.correlation_data);
    options.id = if_present(properties.id);
    if (properties.expires) options.expiry = std::chrono::seconds(properties.expiry_seconds);
    options.payload_is_utf8 = properties.payload_is_utf8;
    if (const auto handler = given->on_result) {
      options.on_result = [handler, context = given->context](const plait::PublishResult& result) {
        handler(context, outcome_of(result.status), result.reason.c_str());
      };
    }
  }

  std::vector<plait::Attribute> attributes;
  plait::PublishOptions options;
};

}  // namespace

plait_status plait_publish(plait_client* client, const char* topic, plait_view payload,
                           const plait_publish_options* options, plait_duration timeout) {
  return guarded([&] {
    const Envelope envelope(options);
    const bool taken =
        required(client, "the client")
            ->client.try_publish(required(topic, "the topic"), bytes_of(payload),
                                 envelope.attributes, nanoseconds(timeout), envelope.options);
    return taken ? PLAIT_OK : fail(PLAIT_TIMEOUT, "not published: there was no room in time");
  });
}

plait_status plait_flush(plait_client* client, plait_duration timeout) {
  return guarded([&] {
    const bool flushed = required(client, "the client")->client.flush(nanoseconds(timeout));
    return flushed ? PLAIT_OK : fail(PLAIT_TIMEOUT, "some messages are not acknowledged yet");
  });
}

uint64_t plait_unacknowledged(const plait_client* client) {
  return client ? client->client.unacknowledged() : 0;
}

plait_status plait_ask(plait_client* client, const char* topic, plait_view payload,
                       const plait_publish_options* options, plait_duration timeout,
                       plait_message** reply) {
  return guarded([&] {
    if (reply) *reply = nullptr;
    const Envelope envelope(options);
    plait::Message answer =
        required(client, "the client")
            ->client.ask(required(topic, "the topic"), bytes_of(payload), nanoseconds(timeout),
                         envelope.attributes, envelope.options);
    if (reply) *reply = new plait_message{std::move(answer)};
  });
}

plait_status plait_ask_async(plait_client* client, const char* topic, plait_view payload,
                             const plait_publish_options* options, plait_duration timeout,
                             plait_reply_handler on_reply, void* context) {
  return guarded([&] {
    required(on_reply, "the handler");
    const auto tell = [on_reply, context](const plait::Message* reply, const plait::Error* error) {
      if (error) return on_reply(context, status_of(*error), error->what(), nullptr);
      on_reply(context, PLAIT_OK, "", new plait_message{*reply});
    };
    const Envelope envelope(options);
    required(client, "the client")
        ->client.ask(required(topic, "the topic"), bytes_of(payload), tell, nanoseconds(timeout),
                     envelope.attributes, envelope.options);
  });
}

plait_status plait_reply(plait_client* client, const plait_message* request, plait_view payload,
                         const plait_publish_options* options) {
  return guarded([&] {
    const Envelope envelope(options);
    required(client, "the client")
        ->client.reply(required(request, "the request")->message, bytes_of(payload),
                       envelope.attributes, envelope.options);
  });
}

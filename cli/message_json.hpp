// A received message as one line of JSON, which is valid whatever bytes the message holds.
#pragma once

#include <string>

#include <plait/message.hpp>

namespace plait::cli {

std::string message_json(const Message& message);

/// `"payload":"..."`, or `"payload_base64":"..."` for bytes that are not UTF-8.
std::string payload_member(std::string_view payload);
/// JSON has no infinity and no NaN; they become null.
std::string value_json(const AttributeValue& value);

}  // namespace plait::cli

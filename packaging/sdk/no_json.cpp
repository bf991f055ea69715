// The SDK compiles a filter to report its mistakes early, and only brokers run one. So it needs no
// JSON parser, and this takes the place of protocol/expression/json_document.cpp.
#include <stdexcept>

#include "protocol/expression/json_document.hpp"

namespace plait::protocol {

struct JsonDocument::State {};

JsonDocument::JsonDocument() = default;
JsonDocument::~JsonDocument() = default;

void JsonDocument::parse(ByteView /*payload*/, bool /*padded*/) {
  throw std::logic_error("the SDK is built without a JSON parser");
}

Datum JsonDocument::find(std::span<const Field::Step> /*path*/) {
  return {};
}

}  // namespace plait::protocol

#include "broker/mqtt/codec/fields.hpp"

#include <fmt/core.h>

#include "protocol/text.hpp"

namespace plait::broker::mqtt {
namespace {

[[noreturn]] void refuse_field(std::string_view what, std::string_view cause) {
  throw Violation(Reason::malformed_packet, fmt::format("{} {}", what, cause));
}

}  // namespace

bool is_text(std::string_view text) {
  return text.size() <= max_field_size && text.find('\0') == std::string_view::npos &&
         protocol::is_utf8(text);
}

std::optional<std::uint32_t> take_varint(ByteView& bytes) {
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto digit = static_cast<std::uint8_t>(bytes[i]);
    number |= (digit & 0x7FU) << (7 * i);
    if (digit < 0x80) {
      if (digit == 0 && i > 0) refuse_field("a variable-length number", "has a needless byte");
      bytes.remove_prefix(i + 1);
      return number;
    }
    if (i == 3) refuse_field("a variable-length number", "is longer than 4 bytes");
  }
  return std::nullopt;
}

ByteView Fields::take(std::size_t size, std::string_view what) {
  if (size > rest_.size()) refuse_field(what, "is cut short");
  const ByteView taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint32_t Fields::number(std::size_t size, std::string_view what) {
  std::uint32_t value = 0;
  for (const char digit : take(size, what)) value = (value << 8) | static_cast<std::uint8_t>(digit);
  return value;
}

std::uint32_t Fields::varint(std::string_view what) {
  const std::optional<std::uint32_t> value = take_varint(rest_);
  if (!value) refuse_field(what, "is cut short");
  return *value;
}

std::string_view Fields::text(std::string_view what) {
  const std::string_view value = binary(what);
  if (!is_text(value)) refuse_field(what, "is not UTF-8, or holds a NUL character");
  return value;
}

}  // namespace plait::broker::mqtt

// Numbers in as few bytes as they need (LEB128), and a reader that never runs past its input.
#pragma once

#include <cstdint>

#include "protocol/base/bytes.hpp"
#include "protocol/base/errors.hpp"

namespace plait::overlay {

inline void append_varint(Bytes& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

/// The number nearest to `near` that ends in those 16 bits (RFC 9000, appendix A.3).
inline std::uint64_t expand_number(std::uint16_t low, std::uint64_t near) {
  const auto offset = static_cast<std::int16_t>(low - static_cast<std::uint16_t>(near));
  return offset < 0 && near < static_cast<std::uint64_t>(-offset) ? low : near + offset;
}

/// Each call takes from the front, and throws WireError if too little is left.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  ByteView rest() { return take(bytes_.size()); }

  ByteView take(std::uint64_t size) {
    if (size > bytes_.size()) throw protocol::WireError("a packet is cut short");
    const ByteView taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  template <class Number>
  Number fixed() {
    return protocol::load<Number>(take(sizeof(Number)));
  }

  std::uint64_t varint() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw protocol::WireError("a number in a packet is too long");
  }

 private:
  ByteView bytes_;
};

}  // namespace plait::overlay

// Checking UTF-8 with no library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace plait::sdk {

/// Refuses overlong forms, surrogates and anything past U+10FFFF, as a broker does.
inline bool validate_utf8(const char* text, std::size_t size) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  std::size_t at = 0;
  while (at < size) {
    if (std::uint64_t word = 0; size - at >= sizeof word) {
      std::memcpy(&word, text + at, sizeof word);
      if ((word & 0x8080'8080'8080'8080) == 0) {
        at += sizeof word;
        continue;
      }
    }
    const unsigned lead = byte(at++);
    if (lead < 0x80) continue;
    if (lead < 0xC2 || lead > 0xF4) return false;

    const std::size_t more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    if (size - at < more) return false;
    std::uint32_t point = lead & (0x3FU >> more);
    for (const std::size_t end = at + more; at < end; ++at) {
      if ((byte(at) & 0xC0) != 0x80) return false;
      point = point << 6 | (byte(at) & 0x3F);
    }
    if (more == 2 && (point < 0x800 || (point >= 0xD800 && point <= 0xDFFF))) return false;
    if (more == 3 && (point < 0x1'0000 || point > 0x10'FFFF)) return false;
  }
  return true;
}

}  // namespace plait::sdk

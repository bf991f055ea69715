// Turns UTF-16, as Windows programs save "Unicode text", into UTF-8, a piece at a time.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace plait::records {

class Utf16Decoder {
 public:
  /// Gives a decoder if the input starts with a byte-order mark of UTF-16.
  static std::optional<Utf16Decoder> for_start(std::string_view input);

  /// Appends the characters that are whole. A surrogate without its partner, or half a character
  /// before the `last` byte, becomes a byte that is not UTF-8, for the reader to refuse in place.
  void decode(std::string_view bytes, bool last, std::string& text);

 private:
  explicit Utf16Decoder(bool big_endian) : big_endian_(big_endian) {}

  bool big_endian_;
  std::string undecoded_;
};

}  // namespace plait::records

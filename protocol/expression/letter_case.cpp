#include "protocol/expression/letter_case.hpp"

#include <array>
#include <span>

#ifndef PLAIT_WITHOUT_UTF8PROC
#include <utf8proc.h>
#endif

#include "protocol/base/characters.hpp"

namespace plait::protocol {
namespace {

#ifdef PLAIT_WITHOUT_UTF8PROC
/// The SDK only checks that a filter compiles, which no letter's case affects.
void append_in_case(std::string& out, std::string_view character, bool /*upper*/) {
  out += character;
}
#else
void append_in_case(std::string& out, std::string_view character, bool upper) {
  // utf8proc maps one code point to one, which would give the rare capital sharp s.
  if (upper && character == "ß") {
    out += "SS";
    return;
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  const std::string_view encoded = character.substr(0, bytes.size());
  std::ranges::copy(encoded, bytes.begin());
  utf8proc_int32_t code = 0;
  if (utf8proc_iterate(bytes.data(), std::ssize(encoded), &code) < 0) {
    out += character;
    return;
  }
  code = upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
  const utf8proc_ssize_t size = utf8proc_encode_char(code, bytes.data());
  out.append(bytes.begin(), bytes.begin() + size);
}
#endif

std::string in_case(std::string_view text, bool upper) {
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  std::string out;
  while (true) {
    const std::string_view ascii(text.begin(), std::ranges::find_if_not(text, is_ascii));
    const std::size_t start = out.size();
    for (char& c : std::span(out.append(ascii)).subspan(start))
      c = upper ? ascii_upper(c) : ascii_lower(c);
    text.remove_prefix(ascii.size());
    if (text.empty()) return out;
    append_in_case(out, first_characters(text, 1), upper);
    text = skip_characters(text, 1);
  }
}

}  // namespace

std::string upper_case(std::string_view text) {
  return in_case(text, true);
}

std::string lower_case(std::string_view text) {
  return in_case(text, false);
}

}  // namespace plait::protocol

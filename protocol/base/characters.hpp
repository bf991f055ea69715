// Characters as the expression language sees them: code points of valid UTF-8, with ASCII's
// letter case whatever the locale.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

namespace plait::protocol {

constexpr bool is_ascii_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr char ascii_upper(char c) {
  return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
}

constexpr char ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, ascii_upper, ascii_upper);
}

/// Without the spaces, tabs and line ends around it.
constexpr std::string_view without_blanks(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool starts_character(char byte) {
  return (byte & 0xC0) != 0x80;
}

constexpr std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

/// What follows the first `count` characters.
constexpr std::string_view skip_characters(std::string_view text, std::size_t count) {
  for (; count > 0 && !text.empty(); --count) {
    text = {std::find_if(text.begin() + 1, text.end(), starts_character), text.end()};
  }
  return text;
}

constexpr std::string_view first_characters(std::string_view text, std::size_t count) {
  return text.substr(0, text.size() - skip_characters(text, count).size());
}

/// As `text.find(part)`, but without its quadratic worst case.
inline std::size_t find_text(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  if (text.empty()) return std::string_view::npos;
  const void* found = ::memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace plait::protocol

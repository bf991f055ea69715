#include "protocol/base/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>
#include <vector>

#include <boost/locale/utf.hpp>
#include <fmt/ranges.h>

namespace plait::protocol {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replace = diagonal + (lower(c) == lower(b[j]) ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replace, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char* at = text.begin(); at != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
  }
  return true;
}

std::string quote(std::string_view text, std::size_t longest) {
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string printable(std::string_view text, std::size_t longest) {
  const std::string escaped = fmt::format("{:?}", text.substr(0, longest));
  std::string out;
  for (std::size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) ++i;
    out += escaped[i];
  }
  return text.size() > longest ? out + "..." : out;
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<std::uint8_t>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  if (known.empty()) return {};
  const auto distance = [&](std::string_view other) {
    return edit_distance(word.substr(0, 64), other);
  };
  const std::string_view nearest = *std::ranges::min_element(known, {}, distance);
  if (known.size() == 1 || distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3)) {
    return fmt::format("; did you mean \"{}\"?", nearest);
  }
  return fmt::format("; expected {} or {}", fmt::join(known.first(known.size() - 1), ", "),
                     known.back());
}

}  // namespace plait::protocol

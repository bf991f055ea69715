// Putting other people's text into a log line, an error or a terminal.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace plait::protocol {

bool is_utf8(std::string_view text);

/// In double quotes, with control characters and broken UTF-8 escaped, cut short if it is long.
std::string quote(std::string_view text, std::size_t longest = 120);

/// The same escaping with no quotes, for a whole sentence that came from elsewhere.
std::string printable(std::string_view text, std::size_t longest = 500);

/// Undoes percent-encoding (RFC 3986, section 2.1). Nothing if a % lacks its two digits.
std::optional<std::string> percent_decoded(std::string_view text);

/// Levenshtein's, in bytes, ignoring the case of ASCII letters.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// `; did you mean "x"?` if one of `known` is a near miss of `word`, else `; expected a, b or c`.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace plait::protocol

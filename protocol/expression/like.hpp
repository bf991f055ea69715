// SQL's LIKE, without backtracking. A pattern is first compiled into a string in which the
// wildcards are bytes that UTF-8 never uses, so that matching need not know about escapes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace plait::protocol {

/// Searching for a stretch between two `%` that holds a `_` can cost its size times the text's.
inline constexpr std::size_t max_like_stretch = 256;

/// Gives nothing if the escape is not one character, the pattern ends in it, or a stretch is over
/// the limit.
std::optional<std::string> compile_like(std::string_view pattern,
                                        std::optional<std::string_view> escape);

bool matches_like(std::string_view text, std::string_view compiled);

/// What every matching text starts with.
std::string_view like_prefix(std::string_view compiled);

}  // namespace plait::protocol

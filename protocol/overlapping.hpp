// Finds the patterns in an ordered container that overlap a given one. It jumps over those that
// fail at the same level, so the search costs about as much as what it finds.
#pragma once

#include <string>

#include "protocol/topic.hpp"

namespace plait::protocol {

/// The least text after `held` that could overlap `pattern`, given that `held` does not. Nothing if
/// there is none.
std::optional<std::string> next_candidate(std::string_view held, std::string_view pattern);

/// `seek(text)` is the container's lower bound, and `pattern_of(element)` gives an element's
/// pattern. It stops when `visit` returns false, and then returns false itself.
template <class Iterator, class Seek, class PatternOf, class Visit>
bool for_each_overlapping(Iterator at, Iterator end, std::string_view pattern, const Seek& seek,
                          const PatternOf& pattern_of, const Visit& visit) {
  while (at != end) {
    if (const std::string_view held = pattern_of(*at); !overlap(held, pattern)) {
      const std::optional<std::string> next = next_candidate(held, pattern);
      at = next ? seek(*next) : end;
    } else if (!visit(*at++)) {
      return false;
    }
  }
  return true;
}

}  // namespace plait::protocol

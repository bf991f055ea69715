#include "protocol/pattern_set.hpp"

#include <algorithm>
#include <optional>

#include "protocol/topic.hpp"

namespace plait::protocol {
namespace {

std::size_t named_levels(std::string_view pattern) {
  std::size_t count = 0;
  Levels levels(pattern);
  while (const auto level = levels.next()) count += level == "+" || level == "#" ? 0 : 1;
  return count;
}

/// The narrowest pattern that covers two of them.
std::optional<std::string> closest_merge(const std::vector<std::string>& patterns) {
  std::optional<std::string> best;
  for (auto one = patterns.begin(); one != patterns.end(); ++one) {
    for (auto other = patterns.begin(); other != one; ++other) {
      std::optional<std::string> merged = widened(*one, *other);
      if (merged && (!best || named_levels(*merged) > named_levels(*best)))
        best = std::move(merged);
    }
  }
  return best;
}

}  // namespace

bool PatternSet::add(std::string_view pattern) {
  if (any_covers(patterns_, pattern)) return false;
  if (patterns_.size() >= 2 * limit_) return false;
  put(std::string(pattern));
  if (auto merged = patterns_.size() > limit_ ? closest_merge(patterns_) : std::nullopt)
    put(std::move(*merged));
  return true;
}

void PatternSet::put(std::string pattern) {
  std::erase_if(patterns_, [&](const std::string& held) { return covers(pattern, held); });
  patterns_.push_back(std::move(pattern));
}

std::vector<std::string> beyond(std::vector<std::string> patterns,
                                std::span<const std::string> known) {
  std::erase_if(patterns, [&](const std::string& pattern) { return any_covers(known, pattern); });
  return patterns;
}

}  // namespace plait::protocol

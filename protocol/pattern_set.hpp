// A few patterns that cover all that were added. Past its limit, it merges the two that are most
// alike, and so covers more.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plait::protocol {

class PatternSet {
 public:
  explicit PatternSet(std::size_t limit) : limit_(limit) {}

  /// Returns whether the set has changed. Only patterns that cannot be merged exceed the limit, and
  /// those beyond twice the limit are left out.
  bool add(std::string_view pattern);

  [[nodiscard]] const std::vector<std::string>& patterns() const { return patterns_; }

 private:
  /// Drops those that it covers.
  void put(std::string pattern);

  std::size_t limit_;
  std::vector<std::string> patterns_;
};

/// Those of the patterns that none of the `known` ones covers.
std::vector<std::string> beyond(std::vector<std::string> patterns,
                                std::span<const std::string> known);

}  // namespace plait::protocol

// Topics and patterns (MQTT 5.0, section 4.7): levels split by '/', '+' for one level, '#' for the
// rest. Apart from the two checks, every function expects arguments that have passed them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/base/limits.hpp"

namespace plait::protocol {

/// Whether it is a topic of the usual kind, short and of ASCII, which no check would refuse.
inline bool is_plain_topic(std::string_view text) {
  bool plain = !text.empty() && text.size() < max_topic_levels;
  for (const unsigned char c : text) plain &= c > '#' && c < 0x80 && c != '+';
  return plain;
}

/// Each throws InputError with the cause.
void check_topic(std::string_view topic);
void check_pattern(std::string_view pattern);

bool matches(std::string_view pattern, std::string_view topic);

/// Whether some topic matches both.
bool overlap(std::string_view a, std::string_view b);

/// Whether every topic that matches `narrow` matches `wide`.
bool covers(std::string_view wide, std::string_view narrow);
bool any_covers(std::span<const std::string> wide, std::string_view narrow);

/// A pattern that covers both, and little else. If only one starts with '$', none does: that gives
/// nothing.
std::optional<std::string> widened(std::string_view a, std::string_view b);

/// The pattern of the topics that match both, which have to overlap.
std::string intersection(std::string_view a, std::string_view b);

/// A total order. At the first level that differs a name beats '+', which beats '#'.
bool more_specific(std::string_view a, std::string_view b);

/// Walks the levels of a topic or pattern. A level may be empty.
class Levels {
 public:
  explicit Levels(std::string_view text) : rest_(text) {}

  std::optional<std::string_view> next() {
    if (done_) return std::nullopt;
    const std::size_t slash = rest_.find('/');
    const std::string_view level = rest_.substr(0, slash);
    done_ = slash == std::string_view::npos;
    if (!done_) rest_.remove_prefix(slash + 1);
    return level;
  }

 private:
  std::string_view rest_;
  bool done_ = false;
};

}  // namespace plait::protocol

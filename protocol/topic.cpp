#include "protocol/topic.hpp"

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::protocol {
namespace {

[[noreturn]] void refuse_name(std::string_view kind, std::string_view text,
                              std::string_view cause) {
  throw InputError(fmt::format("{} {}: {}", kind, quote(text), cause));
}

void check_levels(std::string_view kind, std::string_view text) {
  if (text.empty()) refuse_name(kind, text, "it is empty");
  if (text.size() > max_topic_size) {
    refuse_name(kind, text,
                fmt::format("{} bytes is over the limit of {}", text.size(), max_topic_size));
  }
  if (text.find('\0') != std::string_view::npos)
    refuse_name(kind, text, "it holds a NUL character");
  if (!is_utf8(text)) refuse_name(kind, text, "it is not UTF-8");
  if (text.size() >= max_topic_levels &&
      static_cast<std::size_t>(std::ranges::count(text, '/')) >= max_topic_levels) {
    refuse_name(kind, text, fmt::format("it has more than {} levels", max_topic_levels));
  }
}

bool is_wildcard(char c) {
  return c == '+' || c == '#';
}

int vagueness(std::optional<std::string_view> level) {
  if (level == "#") return 2;
  return level == "+" ? 1 : 0;
}

}  // namespace

void check_topic(std::string_view topic) {
  if (is_plain_topic(topic)) return;
  check_levels("topic", topic);
  if (const auto* at = std::ranges::find_if(topic, is_wildcard); at != topic.end()) {
    refuse_name("topic", topic,
                fmt::format("the wildcard '{}' at column {} is for subscribing only", *at,
                            at - topic.begin() + 1));
  }
}

void check_pattern(std::string_view pattern) {
  check_levels("pattern", pattern);
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (!is_wildcard(pattern[i])) continue;
    const bool last = i + 1 == pattern.size();
    if ((i > 0 && pattern[i - 1] != '/') || (!last && pattern[i + 1] != '/')) {
      refuse_name("pattern", pattern,
                  fmt::format("'{}' at column {} must be a whole level", pattern[i], i + 1));
    }
    if (pattern[i] == '#' && !last) {
      refuse_name("pattern", pattern,
                  fmt::format("'#' at column {} must be the last level", i + 1));
    }
  }
}

bool matches(std::string_view pattern, std::string_view topic) {
  return overlap(pattern, topic);
}

bool overlap(std::string_view a, std::string_view b) {
  if ((a[0] == '$' && is_wildcard(b[0])) || (b[0] == '$' && is_wildcard(a[0]))) return false;
  Levels left(a);
  Levels right(b);
  while (true) {
    const auto x = left.next();
    const auto y = right.next();
    if (x == "#" || y == "#") return true;
    if (!x || !y) return !x && !y;
    if (x != y && x != "+" && y != "+") return false;
  }
}

bool covers(std::string_view wide, std::string_view narrow) {
  if (narrow[0] == '$' && is_wildcard(wide[0])) return false;
  Levels outer(wide);
  Levels inner(narrow == "#" ? "+/#" : narrow);
  while (true) {
    const auto x = outer.next();
    const auto y = inner.next();
    if (x == "#") return true;
    if (!x || !y) return !x && !y;
    if (y == "#" || (x != y && x != "+")) return false;
  }
}

bool more_specific(std::string_view a, std::string_view b) {
  Levels left(a);
  Levels right(b);
  while (true) {
    const auto x = left.next();
    const auto y = right.next();
    if (vagueness(x) != vagueness(y)) return vagueness(x) < vagueness(y);
    if (x != y || !x) return x < y;
  }
}

std::string intersection(std::string_view a, std::string_view b) {
  Levels left(a);
  Levels right(b);
  std::string narrow;
  for (std::string_view slash;; slash = "/") {
    const auto one = left.next();
    const auto other = right.next();
    if (!one || !other) return narrow;
    narrow += slash;
    if (one == "#") return narrow.append(b.substr(other->data() - b.data()));
    if (other == "#") return narrow.append(a.substr(one->data() - a.data()));
    narrow += one == "+" ? *other : *one;
  }
}

bool any_covers(std::span<const std::string> wide, std::string_view narrow) {
  return std::ranges::any_of(wide, [&](const std::string& each) { return covers(each, narrow); });
}

std::optional<std::string> widened(std::string_view a, std::string_view b) {
  Levels left(a);
  Levels right(b);
  std::string wide;
  for (bool first = true;; first = false) {
    const auto one = left.next();
    const auto other = right.next();
    if (!one && !other) return wide;
    if (first && one != other && (a.starts_with('$') || b.starts_with('$'))) return std::nullopt;
    if (!first) wide += '/';
    if (!one || !other || one == "#" || other == "#") return wide + '#';
    wide += one == other ? *one : "+";
  }
}

}  // namespace plait::protocol

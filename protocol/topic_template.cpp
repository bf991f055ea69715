#include "protocol/topic_template.hpp"

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"

namespace plait::protocol {
namespace {

[[noreturn]] void refuse_brace(std::string_view text, std::size_t at, std::string_view cause) {
  throw InputError(fmt::format("topic {}: the brace at column {} {}; write two for a plain one",
                               quote(text), at + 1, cause));
}

/// `marked` has a '+' in the place of each name.
std::string with_whole_wildcards(std::string_view marked) {
  std::string pattern;
  Levels levels(marked);
  while (const std::optional<std::string_view> level = levels.next()) {
    pattern += level->find('+') == std::string_view::npos ? *level : "+";
    pattern += '/';
  }
  pattern.pop_back();
  return pattern;
}

}  // namespace

TopicTemplate::TopicTemplate(std::string_view text) {
  // A name may hold what a topic may not.
  std::string checked(text);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char each = text[at];
    const bool brace = each == '{' || each == '}';
    if (!brace || (at + 1 < text.size() && text[at + 1] == each)) {
      literals_.back() += each;
      at += brace ? 1 : 0;
      continue;
    }
    if (each == '}') refuse_brace(text, at, "closes nothing");
    const std::size_t end = text.find_first_of("{}", at + 1);
    if (end == std::string_view::npos || text[end] == '{') refuse_brace(text, at, "is not closed");
    if (end == at + 1) refuse_brace(text, at, "holds no name");
    names_.emplace_back(text.substr(at + 1, end - at - 1));
    literals_.emplace_back();
    for (; at < end; ++at) {
      if (text[at] == '+' || text[at] == '#' || text[at] == '/') checked[at] = '_';
    }
  }
  check_topic(checked);
  const std::string marked = fmt::format("{}", fmt::join(literals_, "+"));
  pattern_ = with_whole_wildcards(marked);
  if (text.starts_with('$') && !pattern_.starts_with('$')) {
    throw InputError(
        fmt::format("topic {}: a first level that starts with '$' can hold no name", quote(text)));
  }
}

std::string TopicTemplate::fill(std::span<const std::string> values) const {
  std::string topic = literals_.front();
  for (std::size_t at = 0; at < names_.size(); ++at) {
    const std::string& value = values[at];
    if (value.empty())
      throw InputError(fmt::format("there is no value of {} for the topic", quote(names_[at])));
    const std::size_t bad = topic.empty() && value.front() == '$' ? 0 : value.find_first_of("/+#");
    if (bad != std::string::npos) {
      throw InputError(fmt::format("{} is {}, whose '{}' cannot be put into the topic",
                                   quote(names_[at]), quote(value), value[bad]));
    }
    topic.append(value).append(literals_[at + 1]);
  }
  check_topic(topic);
  return topic;
}

std::string TopicTemplate::join(std::span<const std::string> values) const {
  std::string text = literals_.front();
  for (std::size_t at = 0; at < names_.size(); ++at)
    text.append(values[at]).append(literals_[at + 1]);
  return text;
}

}  // namespace plait::protocol

// A topic with names in braces, such as ref/{id}, that stand for the values of a record. A doubled
// brace is a plain one. No value can take a message out of pattern(), so a right to that suffices.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plait::protocol {

class TopicTemplate {
 public:
  /// Throws InputError with the cause.
  explicit TopicTemplate(std::string_view text);

  /// In the order of the text. There are none if it is a plain topic.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// Matches all that fill() can give: each level with a name in it is a '+'.
  [[nodiscard]] const std::string& pattern() const { return pattern_; }

  /// The topic, given a value for each of names(). Throws InputError, without a place, for a value
  /// that is empty or would add a level, a wildcard or a leading '$', and for too long a topic.
  [[nodiscard]] std::string fill(std::span<const std::string> values) const;
  /// The same with no check, for text that is not to be a topic.
  [[nodiscard]] std::string join(std::span<const std::string> values) const;

 private:
  /// The text before each name, and that after the last.
  std::vector<std::string> literals_{""};
  std::vector<std::string> names_;
  std::string pattern_;
};

}  // namespace plait::protocol

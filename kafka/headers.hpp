// Which attributes become which headers, or the other way, and those that the bridge adds.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::kafka {

/// Each copy gains a mark of this name, and keeps those that it has: the bridge's name and the
/// topic that it went to. What is read from the topic that its mark names is an echo. What an
/// application has passed on to another topic, with all its headers, is not.
inline constexpr std::string_view mark_name = "plait_bridge";
/// True on a message that stands for a record with no value.
inline constexpr std::string_view tombstone_name = "kafka_tombstone";
inline constexpr std::string_view content_type_name = "content-type";

inline std::string mark_of(std::string_view bridge, std::string_view topic) {
  return std::string(bridge).append(":").append(topic);
}

class HeaderMap {
 public:
  /// `from` is "*" for all that no other rule names.
  struct Rule {
    std::string from;
    std::string to;
  };

  /// "NAME", "OLD=NEW" or "*". Throws InputError.
  static Rule parse_rule(std::string_view text);

  HeaderMap() = default;
  explicit HeaderMap(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  /// Its name on the other side, if it is copied.
  [[nodiscard]] std::optional<std::string_view> copy_of(std::string_view name) const;

 private:
  std::vector<Rule> rules_{{"*", "*"}};
};

}  // namespace plait::kafka

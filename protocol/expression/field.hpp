// The name of one value of a message: an attribute, a path into a JSON payload, or a built-in.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace plait::protocol {

/// The attribute of a query's revised result that holds the result which it replaces.
inline constexpr std::string_view replaces_attribute = "$replaces";

inline constexpr std::string_view payload_name = "$payload";

struct Field {
  /// `amends` is whether the message revises a result, or deletes a retained message.
  /// `retained` is whether it was published to be retained.
  /// `unreadable` is whether it has a payload that is no JSON object, and no attributes.
  enum class Source : std::uint8_t { message, topic, time, amends, unreadable, payload, retained };
  /// An object's key or an array's index.
  using Step = std::variant<std::string, std::uint32_t>;

  Source source = Source::message;
  /// Starts with a key when the source is the message, and with payload_name when it is the
  /// payload. It is empty otherwise.
  std::vector<Step> path;

  /// The steps that lead from the payload's outermost value.
  [[nodiscard]] std::span<const Step> steps_in_payload() const {
    return std::span(path).subspan(source == Source::payload ? 1 : 0);
  }

  auto operator<=>(const Field&) const = default;
};

}  // namespace plait::protocol

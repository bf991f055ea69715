// The name of one value of a message: an attribute, a path into a JSON payload, or a built-in.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace plait::protocol {

/// The attribute of a query's revised result that holds the result which it replaces.
inline constexpr std::string_view replaces_attribute = "$replaces";

struct Field {
  /// `amends` is whether the message revises a result, or deletes a retained message.
  enum class Source : std::uint8_t { message, topic, time, amends };
  /// An object's key or an array's index.
  using Step = std::variant<std::string, std::uint32_t>;

  Source source = Source::message;
  /// Starts with a key when the source is the message, and is empty otherwise.
  std::vector<Step> path;

  auto operator<=>(const Field&) const = default;
};

}  // namespace plait::protocol

// The values of a message as text, for keys, topics and headers.
#pragma once

#include <optional>
#include <string>

#include <fmt/format.h>

#include "protocol/expression/evaluation/fields.hpp"

namespace plait::kafka {

/// Nothing for a null, an object or an array.
inline std::optional<std::string> text_of(const protocol::Datum& datum) {
  return std::visit(
      []<class T>(const T& value) -> std::optional<std::string> {
        if constexpr (std::is_same_v<T, protocol::Null> || std::is_same_v<T, protocol::Opaque>) {
          return std::nullopt;
        } else {
          return fmt::format("{}", value);
        }
      },
      datum);
}

/// The attribute of that name, or else that field of a JSON payload, where dots make a path. It is
/// empty if there is neither.
inline std::string field_text(protocol::FieldReader& fields, const std::string& name) {
  protocol::Field field{.path = {name}};
  if (auto text = text_of(fields.read(field))) return *std::move(text);
  field.path.clear();
  for (std::size_t start = 0; start <= name.size();) {
    const std::size_t end = std::min(name.find('.', start), name.size());
    field.path.emplace_back(name.substr(start, end - start));
    start = end + 1;
  }
  return text_of(fields.read(field)).value_or("");
}

}  // namespace plait::kafka

#include "protocol/expression/error.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/expression/characters.hpp"

namespace plait::protocol {
namespace {

std::string describe_place(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::size_t column = count_characters(before.substr(before.rfind('\n') + 1)) + 1;
  if (text.find('\n') == std::string_view::npos) return fmt::format("column {}", column);
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1, column);
}

}  // namespace

ExpressionError::ExpressionError(const SourceText& source, std::size_t offset,
                                 std::string_view cause)
    : InputError(
          fmt::format("{}, {}: {}", source.kind, describe_place(source.text, offset), cause)),
      offset_(offset) {}

}  // namespace plait::protocol

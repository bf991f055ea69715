#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "protocol/base/characters.hpp"
#include "protocol/expression/functions.hpp"
#include "protocol/expression/letter_case.hpp"
#include "protocol/expression/like.hpp"

namespace plait::protocol {
namespace {

/// Lets a body take its leading `Count` arguments for text, by giving NULL if one is not.
template <auto Body, std::size_t Count = Function::unlimited>
Datum on_text(Function::Arguments arguments, Scratch& scratch) {
  const bool usable =
      std::ranges::all_of(arguments.first(std::min(Count, arguments.size())), is_text);
  return usable ? Body(arguments, scratch) : Datum();
}

std::string_view text_at(Function::Arguments arguments, std::size_t index) {
  return std::get<std::string_view>(arguments[index]);
}

Datum text_length(Function::Arguments arguments, Scratch&) {
  return Integer(count_characters(text_at(arguments, 0)));
}

template <std::string (*Change)(std::string_view)>
Datum change_case(Function::Arguments arguments, Scratch& scratch) {
  return scratch.keep(Change(text_at(arguments, 0)));
}

template <bool Front, bool Back>
Datum trim_spaces(Function::Arguments arguments, Scratch&) {
  std::string_view text = text_at(arguments, 0);
  if (Front) text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (Back) text = text.substr(0, text.find_last_not_of(' ') + 1);
  return text;
}

/// As the SQL standard has it: positions before the first count towards the length.
Datum substring(Function::Arguments arguments, Scratch&) {
  const std::string_view text = text_at(arguments, 0);
  const auto start = as_exact(arguments[1]);
  const auto length = arguments.size() == 3 ? as_exact(arguments[2]) : std::optional(0x1p100L);
  if (!start || !length || *length < 0) return {};
  const auto characters_before = [&](long double position) -> std::size_t {
    if (!(position > 1)) return 0;
    return static_cast<std::size_t>(std::min<long double>(position - 1, text.size()));
  };
  const std::size_t end = characters_before(std::trunc(*start) + *length);
  return skip_characters(first_characters(text, end), characters_before(*start));
}

Datum position_in(Function::Arguments arguments, Scratch&) {
  const std::string_view text = text_at(arguments, 0);
  const std::size_t at = find_text(text, text_at(arguments, 1));
  return Integer(at == std::string_view::npos ? 0 : count_characters(text.substr(0, at)) + 1);
}

Datum replace_all(Function::Arguments arguments, Scratch& scratch) {
  std::string_view rest = text_at(arguments, 0);
  const std::string_view from = text_at(arguments, 1);
  const std::string_view to = text_at(arguments, 2);
  if (from.empty()) return rest;
  std::string result;
  for (auto at = find_text(rest, from); at != std::string_view::npos; at = find_text(rest, from)) {
    if (!scratch.has_room(result.size() + at + to.size())) return {};
    result.append(rest.substr(0, at)).append(to);
    rest.remove_prefix(at + from.size());
  }
  result += rest;
  return scratch.keep(std::move(result));
}

Datum spell(const Datum& datum, Scratch& scratch) {
  if (const auto* truth = std::get_if<bool>(&datum)) {
    return std::string_view(*truth ? "true" : "false");
  }
  if (const auto* whole = std::get_if<Integer>(&datum))
    return scratch.keep(fmt::format("{}", *whole));
  if (const auto* real = std::get_if<double>(&datum)) return scratch.keep(fmt::format("{}", *real));
  return is_text(datum) ? datum : Datum();
}

Datum cast_to_text(Function::Arguments arguments, Scratch& scratch) {
  return spell(arguments[0], scratch);
}

Datum concatenate(Function::Arguments arguments, Scratch& scratch) {
  std::string result;
  for (const Datum& argument : arguments) {
    const Datum spelled = spell(argument, scratch);
    const auto* text = std::get_if<std::string_view>(&spelled);
    if (text == nullptr || !scratch.has_room(result.size() + text->size())) return {};
    result += *text;
  }
  return scratch.keep(std::move(result));
}

/// A step of its own, so that constant folding compiles a literal pattern once.
Datum like_pattern(Function::Arguments arguments, Scratch& scratch) {
  const auto escape = arguments.size() == 2 ? std::optional(text_at(arguments, 1)) : std::nullopt;
  auto compiled = compile_like(text_at(arguments, 0), escape);
  return compiled ? scratch.keep(std::move(*compiled)) : Datum();
}

Datum like_test(Function::Arguments arguments, Scratch&) {
  return matches_like(text_at(arguments, 0), text_at(arguments, 1));
}

constexpr auto text_function_table = std::to_array<Function>({
    {"(like)", 2, 2, on_text<like_test>},
    {"(pattern)", 1, 2, on_text<like_pattern>},
    {"(text)", 1, 1, cast_to_text},
    {"(concat)", 2, Function::unlimited, concatenate},
    {"CONCAT", 1, Function::unlimited, concatenate},
    {"LENGTH", 1, 1, on_text<text_length>},
    {"CHAR_LENGTH", 1, 1, on_text<text_length>},
    {"LOWER", 1, 1, on_text<change_case<lower_case>>},
    {"UPPER", 1, 1, on_text<change_case<upper_case>>},
    {"TRIM", 1, 1, on_text<trim_spaces<true, true>>},
    {"LTRIM", 1, 1, on_text<trim_spaces<true, false>>},
    {"RTRIM", 1, 1, on_text<trim_spaces<false, true>>},
    {"SUBSTRING", 2, 3, on_text<substring, 1>},
    {"SUBSTR", 2, 3, on_text<substring, 1>},
    {"INSTR", 2, 2, on_text<position_in>},
    {"REPLACE", 3, 3, on_text<replace_all>},
});

}  // namespace

std::span<const Function> text_functions() {
  return text_function_table;
}

}  // namespace plait::protocol

#include "query_layer/sql/spelling.hpp"

#include <array>
#include <span>

#include <fmt/format.h>

#include "protocol/expression/functions.hpp"

namespace plait::query_layer {
namespace {

using protocol::Field;
using protocol::Form;
using protocol::Syntax;

/// In the order of protocol::Operator.
constexpr auto operator_symbols =
    std::to_array<std::string_view>({"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%"});

/// The calls that are not written as calls: what comes before, between and after their operands.
struct Notation {
  std::string_view function, before, between, after;
};

constexpr auto notations = std::to_array<Notation>({
    {"(not)", "NOT ", "", ""},
    {"(is null)", "", "", " IS NULL"},
    {"(is true)", "", "", " IS TRUE"},
    {"(is false)", "", "", " IS FALSE"},
    {"(like)", "", " LIKE ", ""},
    {"(pattern)", "", " ESCAPE ", ""},
    {"(concat)", "", " || ", ""},
    {protocol::now_call, "TO_TIMESTAMP(", "", ")"},
    {"(minus)", "-", "", ""},
    {"(number)", "CAST(", "", " AS DECIMAL)"},
    {"(integer)", "CAST(", "", " AS INTEGER)"},
    {"(real)", "CAST(", "", " AS DOUBLE)"},
    {"(text)", "CAST(", "", " AS TEXT)"},
    {"(boolean)", "CAST(", "", " AS BOOLEAN)"},
});

std::string in_quotes(std::string_view text, char mark) {
  std::string out(1, mark);
  for (const char c : text) out.append(c == mark ? 2 : 1, c);
  return out += mark;
}

/// Lower-case words that the grammar would not take for names.
bool needs_quotes(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"and", "or", "not", "in", "is", "like", "between", "when", "then", "else", "case", "null",
       "true", "false", "current_date", "current_timestamp", "localtimestamp"});
  return name.empty() || protocol::is_ascii_digit(name[0]) ||
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") !=
             std::string_view::npos ||
         std::ranges::count(words, name) > 0;
}

std::string spell_constant(const protocol::Constant& constant) {
  if (const auto* text = std::get_if<std::string>(&constant)) return in_quotes(*text, '\'');
  if (const auto* truth = std::get_if<bool>(&constant)) return *truth ? "TRUE" : "FALSE";
  if (const auto* whole = std::get_if<protocol::Integer>(&constant))
    return fmt::format("{}", *whole);
  const auto* real = std::get_if<double>(&constant);
  if (real == nullptr) return "NULL";
  const std::string digits = fmt::format("{}", *real);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

class Speller {
 public:
  std::string text;

  void node(const Syntax& syntax) {
    const std::span<const Syntax> operands = syntax.operands;
    switch (syntax.form) {
      case Form::constant:
        text += spell_constant(syntax.constant);
        break;
      case Form::field:
        text += spell(syntax.field);
        break;
      case Form::all:
      case Form::any:
        joined(operands, syntax.form == Form::all ? " AND " : " OR ");
        break;
      case Form::chain:
        operand(operands[0]);
        for (const Syntax& next : operands.subspan(1)) {
          text +=
              fmt::format(" {} ", operator_symbols.at(static_cast<std::size_t>(next.joined_by)));
          operand(next);
        }
        break;
      case Form::between:
        operand(operands[0]);
        text += " BETWEEN ";
        joined(operands.subspan(1), " AND ");
        break;
      case Form::in:
        operand(operands[0]);
        text += " IN (";
        joined(operands.subspan(1), ", ");
        text += ')';
        break;
      case Form::choice:
        for (std::size_t at = 0; at < operands.size(); ++at) {
          text += at == 0                     ? "CASE "
                  : at + 1 == operands.size() ? " ELSE "
                  : at % 2 == 1               ? " WHEN "
                                              : " THEN ";
          operand(operands[at]);
        }
        text += " END";
        break;
      case Form::call:
        call(syntax);
    }
  }

 private:
  void call(const Syntax& syntax) {
    const auto* notation = std::ranges::find(notations, syntax.function, &Notation::function);
    if (notation != notations.end()) {
      text += notation->before;
      joined(syntax.operands, notation->between);
      text += notation->after;
      return;
    }
    for (const char c : syntax.function) text += protocol::ascii_upper(c);
    text += '(';
    std::span<const Syntax> arguments = syntax.operands;
    if (syntax.calls("TIMESTAMPDIFF")) {
      text += std::get<std::string>(arguments[0].constant) + ", ";
      arguments = arguments.subspan(1);
    }
    joined(arguments, ", ");
    text += ')';
  }

  void joined(std::span<const Syntax> operands, std::string_view separator) {
    for (const Syntax& each : operands) {
      if (&each != operands.data()) text += separator;
      operand(each);
    }
  }

  void operand(const Syntax& syntax) {
    const bool bare = syntax.form == Form::constant || syntax.form == Form::field ||
                      syntax.calls("(pattern)") ||
                      (syntax.form == Form::call && !syntax.function.starts_with('('));
    if (!bare) text += '(';
    node(syntax);
    if (!bare) text += ')';
  }
};

}  // namespace

std::string spell(const Syntax& syntax) {
  Speller speller;
  speller.node(syntax);
  return std::move(speller.text);
}

std::string spell(const Field& field) {
  std::string text;
  const auto add_name = [&](std::string_view name) {
    text.append(text.empty() ? "" : ".") += name;
  };
  // In a join, the number of a side comes before a built-in name.
  bool payload_ahead = field.source == Field::Source::payload;
  for (const Field::Step& step : field.path) {
    const auto* key = std::get_if<std::string>(&step);
    if (key == nullptr) {
      text += fmt::format("[{}]", std::get<std::uint32_t>(step));
    } else if (payload_ahead && *key == protocol::payload_name) {
      add_name(*key);
      payload_ahead = false;
    } else {
      add_name(needs_quotes(*key) ? in_quotes(*key, '"') : *key);
    }
  }
  if (field.source == Field::Source::topic) add_name("$topic");
  if (field.source == Field::Source::time) add_name("$time");
  if (field.source == Field::Source::amends) add_name("$amends");
  if (field.source == Field::Source::retained) add_name("$retained");
  if (field.source == Field::Source::unreadable) add_name("$unreadable");
  return text.empty() ? "*" : text;
}

}  // namespace plait::query_layer

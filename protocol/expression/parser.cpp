#include "protocol/expression/parser.hpp"

#include <array>
#include <limits>

#include <fmt/format.h>

#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"
#include "protocol/expression/time_syntax.hpp"

namespace plait::protocol {
namespace {

struct OperatorSpelling {
  std::string_view symbol;
  Operator op;
};

constexpr auto comparisons = std::to_array<OperatorSpelling>({
    {"=", Operator::equal},
    {"==", Operator::equal},
    {"<>", Operator::unequal},
    {"!=", Operator::unequal},
    {"<", Operator::less},
    {"<=", Operator::at_most},
    {">", Operator::greater},
    {">=", Operator::at_least},
});
constexpr auto additions =
    std::to_array<OperatorSpelling>({{"+", Operator::add}, {"-", Operator::subtract}});
constexpr auto multiplications = std::to_array<OperatorSpelling>(
    {{"*", Operator::multiply}, {"/", Operator::divide}, {"%", Operator::remainder}});

/// These cannot start a value. They are few: feeds have fields called `from`, `end` and `length`.
constexpr auto reserved_words = std::to_array<std::string_view>(
    {"AND", "OR", "NOT", "IN", "IS", "LIKE", "BETWEEN", "WHEN", "THEN", "ELSE"});

struct TypeSpelling {
  std::string_view name;
  std::string_view function;
};

constexpr auto cast_types = std::to_array<TypeSpelling>({
    {"INTEGER", "(integer)"},
    {"INT", "(integer)"},
    {"BIGINT", "(integer)"},
    {"SMALLINT", "(integer)"},
    {"DOUBLE", "(real)"},
    {"REAL", "(real)"},
    {"FLOAT", "(real)"},
    {"DECIMAL", "(number)"},
    {"NUMERIC", "(number)"},
    {"TEXT", "(text)"},
    {"VARCHAR", "(text)"},
    {"CHAR", "(text)"},
    {"STRING", "(text)"},
    {"BOOLEAN", "(boolean)"},
    {"BOOL", "(boolean)"},
    {"TIMESTAMP", "TO_TIMESTAMP"},
});

Syntax negated_if(bool negated, Syntax node) {
  const std::size_t offset = node.offset;
  return negated ? make_call("(not)", offset, std::move(node)) : std::move(node);
}

/// Recursive descent, with a function per level of precedence from the loosest to the tightest.
class ExpressionParser {
 public:
  ExpressionParser(Lexer& lexer, bool in_query) : lexer_(lexer), in_query_(in_query) {}

  Syntax disjunction() { return series_of(Form::any, "OR", &ExpressionParser::conjunction); }

 private:
  using Rule = Syntax (ExpressionParser::*)();

  Syntax conjunction() { return series_of(Form::all, "AND", &ExpressionParser::negation); }

  Syntax negation() {
    if (!lexer_.peek().is("NOT")) return predicate();
    lexer_.take();
    return negated_if(true, nested(&ExpressionParser::negation));
  }

  Syntax predicate() {
    Syntax subject = concatenation();
    if (const auto op = accept_operator(comparisons)) return comparison(std::move(subject), *op);
    if (lexer_.accept("IS")) return is_test(std::move(subject));
    const bool negated = lexer_.accept("NOT");
    if (lexer_.accept("IN")) return negated_if(negated, in_list(std::move(subject)));
    if (lexer_.accept("BETWEEN")) return negated_if(negated, between(std::move(subject)));
    if (lexer_.accept("LIKE")) return negated_if(negated, like(std::move(subject)));
    if (negated) lexer_.fail_expecting("IN, BETWEEN or LIKE");
    return subject;
  }

  Syntax comparison(Syntax subject, Operator op) {
    Syntax other = concatenation();
    other.joined_by = op;
    if (const std::size_t at = here(); accept_operator(comparisons)) {
      lexer_.fail(at, "comparisons do not chain; join them with AND");
    }
    const std::size_t offset = subject.offset;
    return compare_as_times(make_node(Form::chain, offset, std::move(subject), std::move(other)),
                            in_query_);
  }

  Syntax is_test(Syntax subject) {
    const bool negated = lexer_.accept("NOT");
    const auto test = [&](std::string_view function) {
      const std::size_t offset = subject.offset;
      return negated_if(negated, make_call(function, offset, std::move(subject)));
    };
    if (lexer_.accept("NULL")) return test("(is null)");
    if (lexer_.accept("TRUE")) return test("(is true)");
    if (lexer_.accept("FALSE")) return test("(is false)");
    lexer_.fail_expecting("NULL, TRUE or FALSE");
  }

  Syntax in_list(Syntax subject) {
    Syntax node = make_node(Form::in, here(), std::move(subject));
    lexer_.expect("(");
    append_list(node);
    close_list();
    return compare_as_times(std::move(node), in_query_);
  }

  Syntax between(Syntax subject) {
    Syntax node = make_node(Form::between, here(), std::move(subject));
    node.operands.push_back(concatenation());
    lexer_.expect("AND");
    node.operands.push_back(concatenation());
    return compare_as_times(std::move(node), in_query_);
  }

  Syntax like(Syntax subject) {
    const std::size_t offset = here();
    Syntax pattern = make_call("(pattern)", offset, concatenation());
    if (lexer_.accept("ESCAPE")) pattern.operands.push_back(concatenation());
    return make_call("(like)", offset, std::move(subject), std::move(pattern));
  }

  Syntax concatenation() { return series_of(Form::call, "||", &ExpressionParser::sum); }
  Syntax sum() { return chain_of(additions, &ExpressionParser::product); }
  Syntax product() { return chain_of(multiplications, &ExpressionParser::signed_value); }

  Syntax signed_value() {
    if (!lexer_.peek().is("-") && !lexer_.peek().is("+")) return primary();
    const Token sign = lexer_.take();
    return make_call(sign.is("-") ? "(minus)" : "(number)", sign.offset,
                     nested(&ExpressionParser::signed_value));
  }

  Syntax primary() {
    const Token token = lexer_.peek();
    if (lexer_.accept("(")) {
      Syntax node = inner();
      lexer_.expect(")");
      return node;
    }
    if (token.kind == Token::Kind::symbol || token.kind == Token::Kind::end ||
        std::ranges::any_of(reserved_words, [&](auto word) { return token.is(word); })) {
      lexer_.fail_expecting("a value");
    }
    lexer_.take();
    if (token.kind == Token::Kind::number) return number(token);
    if (token.kind == Token::Kind::text) return make_constant(token.offset, token.content());
    if (token.is("NULL")) return make_constant(token.offset, Null{});
    if (token.is("TRUE") || token.is("FALSE")) return make_constant(token.offset, token.is("TRUE"));
    if (token.is("CASE")) return choice(token.offset);
    const Token::Kind next = lexer_.peek().kind;
    if (token.is("INTERVAL") && (next == Token::Kind::text || next == Token::Kind::number)) {
      return parse_interval(lexer_, token.offset);
    }
    if ((token.is("TIMESTAMP") || token.is("DATE")) && next == Token::Kind::text)
      return timestamp();
    if (std::optional<Syntax> now = parse_current_time(lexer_, token)) return std::move(*now);
    if (token.kind == Token::Kind::word && lexer_.accept("(")) return call(token);
    return field(token);
  }

  Syntax number(const Token& token) {
    const Datum value = as_number(token.spelling);
    if (is_null(value)) {
      lexer_.fail(token.offset, quote(token.spelling) + " is not a decimal number within range");
    }
    return make_constant(token.offset, own(value));
  }

  Syntax choice(std::size_t offset) {
    Syntax node = make_node(Form::choice, offset,
                            lexer_.peek().is("WHEN") ? make_constant(offset, true) : inner());
    lexer_.expect("WHEN");
    do {
      node.operands.push_back(inner());
      lexer_.expect("THEN");
      node.operands.push_back(inner());
    } while (lexer_.accept("WHEN"));
    node.operands.push_back(lexer_.accept("ELSE") ? inner() : make_constant(offset, Null{}));
    lexer_.expect("END");
    return node;
  }

  Syntax call(const Token& name) {
    if (name.is("CAST")) return cast(name.offset);
    if (name.is("POSITION")) return position(name.offset);
    if (name.is("EXTRACT")) return extract();
    if (name.is("TIMESTAMPADD") || name.is("TIMESTAMPDIFF")) return in_units(name);
    Syntax node = make_call(name.spelling, name.offset);
    if (in_query_ && name.is("COUNT") && lexer_.accept("*")) {
      node.operands.push_back(make_constant(name.offset, true));
      lexer_.expect(")");
      return node;
    }
    if (in_query_ && lexer_.peek().is("DISTINCT")) {
      if (!name.is("COUNT")) lexer_.fail(here(), "only COUNT takes DISTINCT");
      lexer_.take();
      node.function = "COUNT_DISTINCT";
    }
    if (lexer_.accept(")")) return node;
    do {
      node.operands.push_back(inner());
    } while (lexer_.accept(",") ||
             (name.is("SUBSTRING") && lexer_.accept(node.operands.size() == 1 ? "FROM" : "FOR")));
    close_list();
    return in_query_ && lexer_.accept("OVER") ? over(std::move(node)) : std::move(node);
  }

  Syntax over(Syntax function) {
    Syntax keys = make_call("(list)", here());
    Syntax order = make_call("(list)", here());
    lexer_.expect("(");
    if (lexer_.accept("PARTITION")) {
      lexer_.expect("BY");
      append_list(keys);
    }
    if (lexer_.accept("ORDER")) {
      lexer_.expect("BY");
      order.operands.push_back(inner());
      lexer_.accept("ASC");
    }
    lexer_.expect(")");
    const std::size_t offset = function.offset;
    return make_call(over_call, offset, std::move(function), std::move(keys), std::move(order));
  }

  Syntax timestamp() {
    const Token text = lexer_.take();
    if (!as_time(Datum(text.content()))) {
      lexer_.fail(text.offset, quote(text.content()) + " is not a time like '2026-01-02 03:04:05'");
    }
    return make_call("TO_TIMESTAMP", text.offset, make_constant(text.offset, text.content()));
  }

  Syntax extract() {
    constexpr auto parts =
        std::to_array<std::string_view>({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"});
    if (std::ranges::none_of(parts, [&](auto part) { return lexer_.peek().is(part); })) {
      lexer_.fail_expecting("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND");
    }
    const Token part = lexer_.take();
    lexer_.expect("FROM");
    Syntax node = make_call(part.spelling, part.offset, inner());
    lexer_.expect(")");
    return node;
  }

  Syntax in_units(const Token& name) {
    Syntax word = make_constant(here(), lexer_.peek().content());
    Syntax unit = make_constant(here(), Integer(parse_unit(lexer_).count()));
    unit.joined_by = Operator::multiply;
    lexer_.expect(",");
    Syntax first = inner();
    lexer_.expect(",");
    Syntax second = inner();
    lexer_.expect(")");
    if (name.is("TIMESTAMPDIFF")) {
      return make_call(name.spelling, name.offset, std::move(word), std::move(first),
                       std::move(second));
    }
    return make_call("ADD_MICROS", name.offset, std::move(second),
                     make_node(Form::chain, name.offset, std::move(first), std::move(unit)));
  }

  Syntax cast(std::size_t offset) {
    Syntax subject = inner();
    lexer_.expect("AS");
    for (const auto& [name, function] : cast_types) {
      if (!lexer_.accept(name)) continue;
      if (name == "DOUBLE") lexer_.accept("PRECISION");
      lexer_.expect(")");
      return make_call(function, offset, std::move(subject));
    }
    lexer_.fail_expecting("INTEGER, DOUBLE, DECIMAL, TEXT, BOOLEAN or TIMESTAMP");
  }

  Syntax position(std::size_t offset) {
    Syntax part = nested(&ExpressionParser::concatenation);
    lexer_.expect("IN");
    Syntax node = make_call("INSTR", offset, inner(), std::move(part));
    lexer_.expect(")");
    return node;
  }

  Syntax field(const Token& name) {
    Syntax node = make_node(Form::field, name.offset);
    if (name.is(payload_name)) {
      node.field = {Field::Source::payload, {std::string(payload_name)}};
    } else if (name.spelling.starts_with('$')) {
      node.field.source = built_in(name);
      return node;
    } else {
      node.field.path.emplace_back(name.content());
    }
    while (lexer_.peek().is(".") || lexer_.peek().is("[")) {
      node.field.path.push_back(lexer_.take().is(".") ? key_step() : index_step());
    }
    return node;
  }

  Field::Source built_in(const Token& name) {
    if (name.is("$topic")) return Field::Source::topic;
    if (name.is("$time")) return Field::Source::time;
    if (name.is("$amends")) return Field::Source::amends;
    if (name.is("$retained")) return Field::Source::retained;
    if (name.is("$unreadable")) return Field::Source::unreadable;
    constexpr auto known = std::to_array<std::string_view>({"$topic", "$time", payload_name});
    lexer_.fail(name.offset, fmt::format("unknown name {}{}", quote(name.spelling),
                                         suggestion(name.spelling, known)));
  }

  Field::Step key_step() {
    const Token::Kind kind = lexer_.peek().kind;
    if (kind != Token::Kind::word && kind != Token::Kind::quoted_name) {
      lexer_.fail_expecting("a name");
    }
    return lexer_.take().content();
  }

  Field::Step index_step() {
    const Datum number = as_number(lexer_.peek().spelling);
    const auto* index = std::get_if<Integer>(&number);
    if (index == nullptr || *index > std::numeric_limits<std::uint32_t>::max()) {
      lexer_.fail_expecting("an index from 0");
    }
    lexer_.take();
    lexer_.expect("]");
    return static_cast<std::uint32_t>(*index);
  }

  Syntax series_of(Form form, std::string_view joiner, Rule operand) {
    Syntax first = (this->*operand)();
    if (!lexer_.peek().is(joiner)) return first;
    Syntax node = make_node(form, here(), std::move(first));
    if (form == Form::call) node.function = "(concat)";
    while (lexer_.accept(joiner)) node.operands.push_back((this->*operand)());
    return node;
  }

  Syntax chain_of(std::span<const OperatorSpelling> operators, Rule operand) {
    Syntax first = (this->*operand)();
    auto op = accept_operator(operators);
    if (!op) return first;
    const std::size_t offset = first.offset;
    Syntax node = make_node(Form::chain, offset, std::move(first));
    for (; op; op = accept_operator(operators)) {
      node.operands.push_back((this->*operand)());
      node.operands.back().joined_by = *op;
    }
    return add_intervals(std::move(node), lexer_);
  }

  std::optional<Operator> accept_operator(std::span<const OperatorSpelling> operators) {
    if (lexer_.peek().kind != Token::Kind::symbol) return std::nullopt;
    for (const auto& [symbol, op] : operators) {
      if (lexer_.accept(symbol)) return op;
    }
    return std::nullopt;
  }

  void append_list(Syntax& node) {
    do {
      node.operands.push_back(inner());
    } while (lexer_.accept(","));
  }

  void close_list() {
    if (!lexer_.accept(")")) lexer_.fail_expecting(R"x("," or ")")x");
  }

  /// Every cycle of the grammar passes through here, which bounds the stack of all later stages.
  Syntax nested(Rule rule) {
    if (++depth_ > max_filter_depth) {
      lexer_.fail(here(), fmt::format("nested more than {} deep", max_filter_depth));
    }
    Syntax node = (this->*rule)();
    --depth_;
    return node;
  }

  Syntax inner() { return nested(&ExpressionParser::disjunction); }
  [[nodiscard]] std::size_t here() const { return lexer_.peek().offset; }

  Lexer& lexer_;
  bool in_query_;
  std::size_t depth_ = 0;
};

}  // namespace

Syntax parse_expression(Lexer& lexer) {
  return ExpressionParser(lexer, false).disjunction();
}

Syntax parse_query_expression(Lexer& lexer) {
  return ExpressionParser(lexer, true).disjunction();
}

}  // namespace plait::protocol

#include "query_layer/sql/statement.hpp"

#include <array>

#include <fmt/format.h>

#include "protocol/expression/parser.hpp"
#include "protocol/topic.hpp"

namespace plait::query_layer {
namespace {

using protocol::Token;

/// After a column or a table, any other word is its alias.
constexpr auto clause_words = std::to_array<std::string_view>(
    {"FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "JOIN", "INNER", "LEFT", "RIGHT", "FULL",
     "CROSS", "ON", "USING", "FOR", "UNION", "SELECT"});

bool is_name(const Token& token) {
  return token.kind == Token::Kind::word || token.kind == Token::Kind::quoted_name;
}

bool is_clause_word(const Token& token) {
  return std::ranges::any_of(clause_words, [&](auto word) { return token.is(word); });
}

class StatementParser {
 public:
  explicit StatementParser(const protocol::SourceText& source)
      : text_(source.text), lexer_(source) {}

  Statement whole() {
    refuse_foreign_forms();
    Statement statement = select();
    lexer_.accept(";");
    if (lexer_.peek().kind != Token::Kind::end) lexer_.fail_expecting("the end of the statement");
    return statement;
  }

 private:
  /// Other dialects have these, and the bare error of the grammar would not say what to write.
  void refuse_foreign_forms() const {
    constexpr auto forms = std::to_array<std::array<std::string_view, 3>>({
        {"ROW_NUMBER", "(", "for the top rows of each window, use ORDER BY and LIMIT"},
        {"FILTER", "(", "put a CASE inside the aggregate, as in COUNT(CASE WHEN x > 0 THEN 1 END)"},
        {"WITHIN", "GROUP", "use APPROX_PERCENTILE(value, fraction)"},
        {"FETCH", "FIRST", "use LIMIT"},
    });
    protocol::Lexer ahead = lexer_;
    if (ahead.peek().is("WITH")) lexer_.fail(here(), "there is no WITH; put the subquery in FROM");
    while (ahead.peek().kind != Token::Kind::end) {
      const Token token = ahead.take();
      for (const auto& [first, second, advice] : forms) {
        if (token.is(first) && ahead.peek().is(second))
          lexer_.fail(token.offset, fmt::format("there is no {}; {}", first, advice));
      }
    }
  }

  /// TABLE(TUMBLE(TABLE topic, DESCRIPTOR(time), ...)) gives the topic, and the window to group by.
  std::optional<Syntax> windowed_table(TableReference& reference) {
    protocol::Lexer ahead = lexer_;
    if (!ahead.accept("TABLE") || !ahead.accept("(")) return std::nullopt;
    lexer_ = ahead;
    const Token kind = lexer_.take();
    if (!kind.is("TUMBLE") && !kind.is("HOP") && !kind.is("SESSION"))
      lexer_.fail(kind.offset, "expected TUMBLE, HOP or SESSION");
    for (const std::string_view word : {"(", "TABLE"}) lexer_.expect(word);
    reference = table();
    for (const std::string_view word : {",", "DESCRIPTOR", "("}) lexer_.expect(word);
    Syntax window = protocol::make_call(kind.content(), kind.offset, expression());
    lexer_.expect(")");
    while (lexer_.accept(",")) window.operands.push_back(expression());
    for (const std::string_view word : {")", ")"}) lexer_.expect(word);
    reference.alias = alias().value_or(reference.alias);
    return window;
  }

  Statement select() {
    Statement statement;
    lexer_.expect("SELECT");
    if (protocol::Lexer ahead = lexer_;
        ahead.accept("STREAM") &&
        (ahead.peek().is("*") ||
         (is_name(ahead.peek()) && !is_clause_word(ahead.peek()) && !ahead.peek().is("AS"))))
      lexer_ = ahead;
    if (lexer_.peek().is("DISTINCT")) {
      lexer_.fail(here(), "DISTINCT would remember every row for ever; use GROUP BY with a window");
    }
    list([&] { statement.items.push_back(item()); });
    lexer_.expect("FROM");
    std::optional<Syntax> window = windowed_table(statement.from);
    if (!window) statement.from = table();
    while (std::optional<JoinClause> next = join()) statement.joins.push_back(std::move(*next));
    if (lexer_.accept("WHERE")) statement.where = expression();
    if (accept_by("GROUP")) list([&] { statement.groups.push_back(expression()); });
    if (window) {
      if (statement.groups.empty())
        lexer_.fail(window->offset, "a window in FROM needs GROUP BY window_start, window_end");
      statement.groups.push_back(std::move(*window));
      statement.window_in_from = true;
    }
    if (lexer_.accept("HAVING")) statement.having = expression();
    statement.order_offset = here();
    if (accept_by("ORDER")) list([&] { statement.order.push_back(sort_item()); });
    if (lexer_.accept("LIMIT")) statement.limit = count();
    return statement;
  }

  SelectItem item() {
    const std::size_t start = here();
    if (lexer_.accept("*")) return {{.offset = start}, {}, true};
    protocol::Lexer ahead = lexer_;
    const Token first = ahead.take();
    if (first.is("FROM") && is_name(ahead.peek()) && !ahead.peek().is("FROM") &&
        !ahead.peek().is("AS")) {
      lexer_.fail_expecting("a column");
    }
    if (is_name(first) && ahead.accept(".") && ahead.accept("*")) {
      lexer_ = ahead;
      return {{.offset = start}, first.content(), true};
    }

    SelectItem column{expression()};
    column.name = text_.substr(start, lexer_.end_of_taken() - start);
    if (const auto& path = column.expression.field.path; !path.empty()) {
      if (const auto* key = std::get_if<std::string>(&path.back())) column.name = *key;
    }
    column.name = alias().value_or(column.name);
    return column;
  }

  std::optional<std::string> alias() {
    if (lexer_.accept("AS")) {
      if (!is_name(lexer_.peek())) lexer_.fail_expecting("a name");
    } else if (!is_name(lexer_.peek()) || is_clause_word(lexer_.peek())) {
      return std::nullopt;
    }
    return lexer_.take().content();
  }

  TableReference table() {
    TableReference reference{.offset = here()};
    if (++tables_ > max_tables) {
      lexer_.fail(here(), fmt::format("a statement may read {} topics and subqueries", max_tables));
    }
    if (lexer_.accept("(")) {
      reference.subquery = std::make_unique<Statement>(select());
      lexer_.expect(")");
    } else {
      reference.alias = reference.pattern = pattern();
    }
    reference.as_of = as_of();
    reference.alias = alias().value_or(reference.alias);
    if (!reference.as_of) reference.as_of = as_of();
    return reference;
  }

  std::string pattern() {
    const Token token = lexer_.peek();
    if ((!is_name(token) && token.kind != Token::Kind::text) || is_clause_word(token)) {
      lexer_.fail_expecting("a topic in double quotes");
    }
    lexer_.take();
    if (lexer_.peek().is("/") || lexer_.peek().is(".") || lexer_.peek().is("-")) {
      lexer_.fail(token.offset, R"(a topic with punctuation needs double quotes, as in "a/b")");
    }
    try {
      protocol::check_pattern(token.content());
    } catch (const protocol::InputError& error) {
      lexer_.fail(token.offset, error.what());
    }
    return token.content();
  }

  std::optional<Syntax> as_of() {
    if (!lexer_.accept("FOR")) return std::nullopt;
    for (const std::string_view word : {"SYSTEM_TIME", "AS", "OF"}) lexer_.expect(word);
    return expression();
  }

  std::optional<JoinClause> join() {
    JoinClause clause{.offset = here()};
    for (const std::string_view other : {"RIGHT", "FULL", "CROSS", ","}) {
      if (lexer_.peek().is(other))
        lexer_.fail(here(), "the joins are JOIN ... ON and LEFT JOIN ... ON");
    }
    clause.outer = lexer_.accept("LEFT");
    if (clause.outer) {
      lexer_.accept("OUTER");
    } else if (!lexer_.accept("INNER") && !lexer_.peek().is("JOIN")) {
      return std::nullopt;
    }
    lexer_.expect("JOIN");
    clause.table = table();
    lexer_.expect("ON");
    clause.condition = expression();
    return clause;
  }

  SortItem sort_item() {
    SortItem item{expression()};
    item.descending = lexer_.accept("DESC");
    if (!item.descending) lexer_.accept("ASC");
    item.nulls_first = !item.descending;
    if (lexer_.accept("NULLS")) {
      item.nulls_first = lexer_.accept("FIRST");
      if (!item.nulls_first) lexer_.expect("LAST");
    }
    return item;
  }

  std::size_t count() {
    const protocol::Datum number = protocol::as_number(lexer_.peek().spelling);
    const auto* whole = std::get_if<protocol::Integer>(&number);
    if (whole == nullptr) lexer_.fail_expecting("a number of rows");
    lexer_.take();
    return static_cast<std::size_t>(std::min<protocol::Integer>(*whole, SIZE_MAX));
  }

  template <class Take>
  void list(Take take) {
    std::size_t size = 0;
    do {
      if (++size > max_list_size) {
        lexer_.fail(here(), fmt::format("a list may have {} entries", max_list_size));
      }
      take();
    } while (lexer_.accept(","));
  }

  bool accept_by(std::string_view word) {
    if (!lexer_.accept(word)) return false;
    lexer_.expect("BY");
    return true;
  }

  Syntax expression() { return protocol::parse_query_expression(lexer_); }
  [[nodiscard]] std::size_t here() const { return lexer_.peek().offset; }

  std::string_view text_;
  protocol::Lexer lexer_;
  std::size_t tables_ = 0;
};

}  // namespace

Statement parse_statement(const protocol::SourceText& source) {
  if (source.text.size() > protocol::max_statement_size) {
    throw protocol::ExpressionError(
        source, protocol::max_statement_size,
        fmt::format("a statement may take {} KiB", protocol::max_statement_size / KiB));
  }
  return StatementParser(source).whole();
}

}  // namespace plait::query_layer

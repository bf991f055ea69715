// Cuts SQL text into tokens. It knows no keywords: a word means what its place makes it mean.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/expression/error.hpp"

namespace plait::protocol {

struct Token {
  enum class Kind : std::uint8_t { word, quoted_name, text, number, symbol, end };

  Kind kind = Kind::end;
  /// As written, quotes included.
  std::string_view spelling;
  std::size_t offset = 0;

  /// Whether it is this symbol, or this word in any letter case.
  [[nodiscard]] bool is(std::string_view keyword) const;
  /// The spelling with its quoting undone.
  [[nodiscard]] std::string content() const;
};

/// A cursor over the tokens of text that outlives it. Every failure is an ExpressionError.
class Lexer {
 public:
  explicit Lexer(const SourceText& source);

  [[nodiscard]] const Token& peek() const { return current_; }
  /// Where the token that was taken last ends.
  [[nodiscard]] std::size_t end_of_taken() const {
    return previous_.offset + previous_.spelling.size();
  }
  Token take();
  /// Takes the next token if it is `keyword`.
  bool accept(std::string_view keyword);
  void expect(std::string_view keyword);

  /// Says that `what` should have come next, and what came instead.
  [[noreturn]] void fail_expecting(std::string_view what) const;
  [[noreturn]] void fail(std::size_t offset, std::string_view cause) const;

 private:
  [[nodiscard]] Token scan(std::size_t offset) const;
  [[nodiscard]] std::size_t skip_blanks(std::size_t offset) const;
  [[nodiscard]] std::size_t quoted_size(std::size_t offset) const;
  [[nodiscard]] std::size_t symbol_size(std::size_t offset) const;

  SourceText source_;
  Token previous_;
  Token current_;
};

}  // namespace plait::protocol

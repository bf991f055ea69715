#include "evaluate.hpp"
#include "picks.hpp"
#include "protocol/expression/like.hpp"

namespace plait::protocol {
namespace {

std::string refusal_of(std::string_view filter) {
  try {
    Filter::compile(filter);
    return "accepted";
  } catch (const ExpressionError& error) {
    return error.what();
  }
}

}  // namespace

TEST_CASE("a mistake in a filter is named with its column") {
  const Examples mistakes = {
      {"", "column 1: expected a value"},
      {"altitude <", R"(column 11: expected a value after "<")"},
      {"a = 1 b", R"(column 7: expected an operator or the end after "1", found "b")"},
      {"(a = 1", R"x(column 7: expected ")" after "1")x"},
      {"a IN ()", R"x(column 7: expected a value after "(", found ")")x"},
      {"a NOT 1", R"(column 7: expected IN, BETWEEN or LIKE after "NOT", found "1")"},
      {"1 < a < 3", "column 7: comparisons do not chain; join them with AND"},
      {"a && b", R"(column 3: unexpected "&"; write AND)"},
      {"a = ‘x’", R"(column 5: unexpected "‘"; text takes straight quotes, as in 'text')"},
      {"'äöü' = 'x", "column 9: this quote is never closed"},
      {"a /* b", "column 3: this comment is never closed"},
      {"a > 10ms", R"(column 5: "10ms" is not a decimal number within range)"},
      {"a = '\xff'", "column 5: this is not UTF-8"},
      {"a[-1]", R"(column 3: expected an index from 0 after "[", found "-")"},
      {"1 + abs(1, 2)", "column 5: ABS takes 1 argument, not 2"},
      {"a LIKE 5", "column 8: LIKE takes a pattern in single quotes"},
      {"a LIKE 'x' ESCAPE '!!'", "column 8: ESCAPE takes one character"},
      {"a LIKE 'x!' ESCAPE '!'", "column 8: the pattern ends in its escape character"},
      {"a = 1\r\nAND OR", R"(line 2, column 5: expected a value after "AND", found "OR")"},
  };
  for (const auto& mistake : mistakes) {
    CHECK(refusal_of(mistake.first) == "filter, " + mistake.second);
  }
}

TEST_CASE("a misspelt name gets a suggestion") {
  CHECK(refusal_of("LENGHT(a) > 1") ==
        R"(filter, column 1: unknown function "LENGHT"; did you mean "LENGTH"?)");
  CHECK(refusal_of("$topik = 'a'") ==
        R"(filter, column 1: unknown name "$topik"; did you mean "$topic"?)");
}

TEST_CASE("a filter may be as long as its limit and no longer") {
  const std::string longest = "a" + std::string(max_filter_size - 1, ' ');
  CHECK(refusal_of(longest) == "accepted");
  CHECK(refusal_of(longest + " ") == "filter, column 524289: a filter may take 512 KiB");
}

TEST_CASE("every way of nesting works up to the limit and is refused past it") {
  const Examples wrappers = {{"(", ")"},           {"NOT ", ""},    {"- ", ""},
                             {"ABS(", ")"},        {"a IN (", ")"}, {"CASE WHEN a THEN ", " END"},
                             {"CAST(", " AS INT)"}};
  for (const auto& wrapper : wrappers) {
    CAPTURE(wrapper.first);
    const auto nest = [&](std::size_t depth) {
      return repeated(wrapper.first, depth) + "a" + repeated(wrapper.second, depth);
    };
    CHECK(value_of(nest(max_filter_depth)) == "NULL");
    CHECK(refusal_of(nest(max_filter_depth + 1)).ends_with("nested more than 200 deep"));
    CHECK(refusal_of(nest(20'000)).ends_with("nested more than 200 deep"));
  }
}

TEST_CASE("thousands of terms in a row are not nesting") {
  std::string equalities = "FALSE";
  std::string pairs = "FALSE";
  for (int i = 0; i < 5000; ++i) {
    equalities += fmt::format(" OR id = {}", 2 * i);
    pairs += fmt::format(" OR (id = {0} AND s = 'v{0}')", i);
  }
  CHECK(delivers(equalities, R"({"id":9998})"));
  CHECK_FALSE(delivers(equalities, R"({"id":9997})"));
  CHECK(delivers(pairs, R"({"id":4999,"s":"v4999"})"));
  CHECK(value_of("x" + repeated(" + x", 9999), R"({"x":1})") == "10000");
}

TEST_CASE("LIKE does not backtrack, and refuses the one shape that is costly") {
  const Bytes payload = R"({"s":")" + std::string(100'000, 'a') + R"("})";
  CHECK(value_of("s LIKE '" + repeated("%a", 1000) + "%b'", payload) == "FALSE");
  const auto stretch = [](std::size_t size) { return "s LIKE '%" + repeated("_", size) + "%'"; };
  CHECK(delivers(stretch(max_like_stretch), payload));
  CHECK(refusal_of(stretch(max_like_stretch + 1)).ends_with("may take 256 bytes"));
}

TEST_CASE("text that would outgrow its limit is NULL") {
  const Bytes payload = R"({"s":")" + std::string(10'000, 'a') + R"("})";
  CHECK(value_of("LENGTH(REPLACE(s, 'a', 'bb'))", payload) == "20000");
  CHECK(value_of("LENGTH(REPLACE(s, 'a', s))", payload) == "NULL");
}

TEST_CASE("any run of tokens either compiles and runs, or is refused in one line") {
  CHECK(rc::check([] {
    for (int attempt = 0; attempt < 20; ++attempt) {
      std::string text;
      for (int left = testing::pick_between(1, 7); left > 0; --left) {
        text += testing::pick(
            {"a", "1",     "'",    "'%'",    "\"",     "(",    ")",      ",",      ".",    "[",
             "]", "-",     "/",    "*",      "=",      "||",   " ",      "\n",     "é",    "\xc3",
             "$", " NOT ", " IN ", " LIKE ", " CASE ", " IS ", " NULL ", "ROUND(", "1e308"});
      }
      const std::string refusal = refusal_of(text);
      if (refusal == "accepted") {
        RC_ASSERT(delivers(text, R"({"a":"x"})") == (value_of(text, R"({"a":"x"})") == "TRUE"));
      } else {
        RC_ASSERT(refusal.starts_with("filter, "));
        RC_ASSERT(refusal.find('\n') == std::string::npos);
      }
    }
  }));
}

}  // namespace plait::protocol

// Filters against SQLite. The expressions are well typed, which is where the two languages
// coincide, and leave out most parentheses, so that precedence is compared too.
#include <memory>

#include <sqlite3.h>

#include "evaluate.hpp"
#include "picks.hpp"

namespace plait::protocol {
namespace {

using testing::one_in;
using testing::pick;
using testing::pick_between;

/// SQLite knows only ASCII's letter case, so the one wide character is no letter.
std::string some_text() {
  std::string text;
  for (int left = pick_between(0, 4); left > 0; --left)
    text += pick({"a", "b", "A", "§", " ", "%"});
  return text;
}

std::string some_like_pattern() {
  std::string pattern;
  for (int left = pick_between(0, 5); left > 0; --left) {
    pattern += pick({"%", "%", "_", "a", "b", "§", "!%"});
  }
  return "'" + pattern + "' ESCAPE '!'";
}

/// Replaces each `{rule}` by one of the rule's forms, and by a leaf once `depth` is used up.
std::string expand(std::string_view form, int depth);

std::string form_of(std::string_view rule, bool leaf) {
  if (rule == "pattern") return some_like_pattern();
  if (rule == "order") return pick({"=", "<>", "!=", "<", "<=", ">", ">="});
  if (rule == "not") return pick({"", "NOT"});
  if (rule == "word") return "'" + some_text() + "'";
  if (rule == "huge") {
    return pick({"big", "9007199254740992", "9007199254740993", "9007199254740992.0",
                 "9223372036854775807", "9223372036854775808.0", "-9007199254740993"});
  }
  if (rule == "int") {
    if (leaf) return pick({"i", "j", "i", "j", "0", "1", "2", "-3", "NULL"});
    return pick({"{int} + {int}", "{int} - {int}", "{int} * {int}", "{int} % {int}", "-({int})",
                 "ABS({int})", "LENGTH({text})", "INSTR({text}, {text})", "COALESCE({int}, {int})",
                 "NULLIF({int}, {int})", "CASE WHEN {truth} THEN {int} ELSE {int} END",
                 "CASE {int} WHEN {int} THEN {int} END", "CAST({number} AS INTEGER)"});
  }
  if (rule == "number") {
    if (leaf) return pick({"r", "{int}", "{int}", "0.5", "2.0"});
    return pick({"{int}", "({number}) * 1.0 / ({number})", "({number}) + ({number})"});
  }
  if (rule == "text") {
    if (leaf) return pick({"s", "t", "{word}"});
    return pick({"{text} || {text}", "LOWER({text})", "UPPER({text})", "TRIM({text})",
                 "SUBSTR({text}, 2)", "SUBSTR({text}, 1, 2)", "REPLACE({text}, {word}, {word})"});
  }
  if (leaf) {
    return pick({"{number} {order} {number}", "{text} {order} {text}", "{huge} {order} {huge}",
                 "{number} {not} BETWEEN {number} AND {number}", "{text} {not} LIKE {pattern}",
                 "{number} {not} IN ({number}, {number})", "{text} {not} IN ({word}, {word})",
                 "{int} IS {not} NULL", "i = {int} OR i = {number}"});
  }
  return pick({"{truth} AND {truth}", "{truth} OR {truth}", "NOT {truth}", "({truth})",
               "(({truth}) IS {not} TRUE)"});
}

std::string expand(std::string_view form, int depth) {
  std::string text;
  for (auto open = form.find('{'); open != std::string_view::npos; open = form.find('{')) {
    const std::size_t close = form.find('}');
    const std::string_view rule = form.substr(open + 1, close - open - 1);
    text += form.substr(0, open);
    text += expand(form_of(rule, depth <= 0 || one_in(2)), depth - 1);
    form.remove_prefix(close + 1);
  }
  return text.append(form);
}

std::string some_row() {
  std::string row = R"({"other":0)";
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!one_in(8)) row += fmt::format(R"(,"{}":{})", name, one_in(10) ? "null" : value);
  };
  add("i", std::to_string(pick_between(-3, 3)));
  add("j", std::to_string(pick_between(-3, 3)));
  add("r", pick({"0.5", "-1.25", "2.0"}));
  add("big", pick({"9007199254740992", "9007199254740993", "9223372036854775807"}));
  add("s", '"' + some_text() + '"');
  add("t", '"' + some_text() + '"');
  return row + "}";
}

class Sqlite {
 public:
  Sqlite() {
    sqlite3* opened = nullptr;
    REQUIRE(sqlite3_open(":memory:", &opened) == SQLITE_OK);
    database_.reset(opened);
    sqlite3_exec(opened, "PRAGMA case_sensitive_like = ON", nullptr, nullptr, nullptr);
  }

  std::string truth_of(const std::string& condition, const std::string& row) {
    const std::string query = fmt::format(
        "SELECT CASE ({}) WHEN 1 THEN 'TRUE' WHEN 0 THEN 'FALSE' ELSE 'NULL' END FROM (SELECT "
        "m->>'i' i, m->>'j' j, m->>'r' r, m->>'big' big, m->>'s' s, m->>'t' t "
        "FROM (SELECT '{}' m))",
        condition, row);
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(database_.get(), query.c_str(), -1, &statement, nullptr);
    std::string answer = sqlite3_step(statement) == SQLITE_ROW
                             ? static_cast<const char*>(sqlite3_column_blob(statement, 0))
                             : sqlite3_errmsg(database_.get());
    sqlite3_finalize(statement);
    return answer;
  }

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
};

void compare_with_sqlite(std::string_view form) {
  Sqlite sqlite;
  CHECK(rc::check([&] {
    const std::vector<std::string> rows = {some_row(), some_row(), some_row()};
    for (int left = 10; left > 0; --left) {
      const std::string condition = expand(form, 4);
      for (const std::string& row : rows) {
        const std::string ours = value_of(condition, row);
        const std::string theirs = sqlite.truth_of(condition, row);
        if (ours != theirs)
          RC_FAIL(fmt::format("{} on {}: {}, not {}", condition, row, ours, theirs));
      }
    }
  }));
}

}  // namespace

TEST_CASE("filters agree with SQLite") {
  compare_with_sqlite("{truth}");
}

TEST_CASE("LIKE agrees with SQLite") {
  compare_with_sqlite("s || t LIKE {pattern}");
}

}  // namespace plait::protocol

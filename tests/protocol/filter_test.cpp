#include "evaluate.hpp"

namespace plait::protocol {

TEST_CASE("NOT IN delivers neither a null nor a missing field") {
  CHECK(delivers("x NOT IN (42, 0)", R"({"x":7})"));
  CHECK_FALSE(delivers("x NOT IN (42, 0)", R"({"x":42})"));
  CHECK_FALSE(delivers("x NOT IN (42, 0)", R"({"x":null})"));
  CHECK_FALSE(delivers("x NOT IN (42, 0)", "{}"));
}

TEST_CASE("no negation turns a missing field into a delivery") {
  for (const std::string filter : {"NOT (t LIKE 'a%')", "t NOT LIKE 'a%'", "t <> 1", "NOT t",
                                   "t NOT BETWEEN 1 AND 2", "NOT (t = 1 OR t = 2)"}) {
    CAPTURE(filter);
    CHECK_FALSE(delivers(filter, "{}"));
  }
}

TEST_CASE("logic has three values") {
  check_values(R"({"yes":true,"no":false,"x":7})", {{"yes AND gone", "NULL"},
                                                    {"gone AND no", "FALSE"},
                                                    {"gone OR yes", "TRUE"},
                                                    {"no OR gone", "NULL"},
                                                    {"gone = gone", "NULL"},
                                                    {"gone IS NULL", "TRUE"},
                                                    {"gone IS NOT TRUE", "TRUE"},
                                                    {"no IS FALSE", "TRUE"},
                                                    {"x IN (7, NULL)", "TRUE"},
                                                    {"x NOT IN (8, NULL)", "NULL"},
                                                    {"x IN (gone, x)", "TRUE"},
                                                    {"x BETWEEN 8 AND gone", "FALSE"},
                                                    {"yes OR yes AND no", "TRUE"},
                                                    {"not x = 7 oR x In (7)", "TRUE"}});
  CHECK_FALSE(delivers("x", R"({"x":1})"));
}

TEST_CASE("LIKE finds stretches in order, counts characters and minds letter case") {
  check_values(R"({"s":"if 07 is up","u":"U_3","city":"Zürich","p":"if%"})",
               {{"s LIKE '%07%up%'", "TRUE"},
                {"s LIKE '%up%07%'", "FALSE"},
                {"s LIKE 'IF%'", "FALSE"},
                {"s LIKE p", "TRUE"},
                {"u LIKE 'U_3'", "TRUE"},
                {"u LIKE 'U!_3' ESCAPE '!'", "TRUE"},
                {"'UX3' LIKE 'U!_3' ESCAPE '!'", "FALSE"},
                {"u LIKE 'U.3'", "FALSE"},
                {"u LIKE 'U_%_3'", "FALSE"},
                {"city LIKE 'Z_rich'", "TRUE"},
                {"city LIKE 'Z__rich'", "FALSE"},
                {"'' LIKE '%'", "TRUE"},
                {"7 LIKE '7'", "NULL"}});
}

TEST_CASE("64-bit integers are exact, also against floats") {
  check_values(R"({"id":9007199254740992,"odd":9007199254740993,"top":18446744073709551615})",
               {{"id = 9007199254740993", "FALSE"},
                {"id IN (9007199254740993, 1)", "FALSE"},
                {"id = '9007199254740993'", "FALSE"},
                {"odd", "9007199254740993"},
                {"odd > 9007199254740992.0", "TRUE"},
                {"id + 1 = odd", "TRUE"},
                {"top - 1", "18446744073709551614"},
                {"top > -1", "TRUE"},
                {"top + 1 > top", "TRUE"},
                {"-9223372036854775808 % -1", "0"}});
}

TEST_CASE("a number is the same however it is spelled") {
  for (const std::string value : {"30", "30.000", "3.0e1", R"("30")", R"("3e1")", R"("+30")"}) {
    for (const std::string filter :
         {"x = 30", "30.0 = x", "x IN (1, 30)", "x BETWEEN 30 AND 30", "x + 1 = 31"}) {
      CAPTURE(value);
      CAPTURE(filter);
      CHECK(delivers(filter, R"({"x":)" + value + "}"));
    }
  }
}

TEST_CASE("a boolean is the same on either side, and as text") {
  for (const Value value :
       {Value(true), Value(std::string_view("true")), Value(std::string_view("True"))}) {
    for (const std::string filter : {"TRUE = a", "a = TRUE", "a", "a <> FALSE", "a IN (TRUE)"}) {
      CAPTURE(filter);
      CHECK(value_of(filter + " AND TRUE", LoadedMessage("", {{"a", value}})) == "TRUE");
    }
  }
}

TEST_CASE("unlike types compare as NULL, and text against text stays text") {
  check_values(R"({"s":"abc","n":"30","list":[1],"nan":"nan"})", {{"s = 1", "NULL"},
                                                                  {"s <> 1", "NULL"},
                                                                  {"TRUE = 1", "NULL"},
                                                                  {"nan > 0", "NULL"},
                                                                  {"list = list", "NULL"},
                                                                  {"list IS NULL", "FALSE"},
                                                                  {"n = '30.0'", "FALSE"},
                                                                  {"n < '4'", "TRUE"},
                                                                  {"n < 4", "FALSE"}});
}

TEST_CASE("arithmetic divides as reals and gives NULL where it has no answer") {
  check_values(R"({"x":7})", {{"x / 2", "3.5"},
                              {"1 + x * 2 - 3", "12"},
                              {"x - 2 - 1", "4"},
                              {"-x % 4", "-3"},
                              {"7.5 % 2", "1.5"},
                              {"x / 0", "NULL"},
                              {"x % 0", "NULL"},
                              {"1e308 * x", "NULL"},
                              {"x + 'a'", "NULL"}});
}

TEST_CASE("CASE and CAST") {
  check_values(R"({"x":2})", {{"CASE x WHEN 1 THEN 'a' WHEN 2 THEN 'b' END", "'b'"},
                              {"CASE WHEN x > 5 THEN 1 END", "NULL"},
                              {"CASE WHEN gone THEN 1 ELSE 0 END", "0"},
                              {"CAST(-2.9 AS INTEGER)", "-2"},
                              {"CAST(1e30 AS INTEGER)", "NULL"},
                              {"CAST('abc' AS INT)", "NULL"},
                              {"CAST(TRUE AS INT)", "1"},
                              {"CAST('2.5' AS DOUBLE PRECISION)", "2.5"},
                              {"CAST(x AS TEXT)", "'2'"},
                              {"CAST(x AS BOOLEAN)", "TRUE"}});
}

TEST_CASE("functions on text count characters") {
  check_values(R"({"s":"Zürich"})", {{"LENGTH(s)", "6"},
                                     {"upper(s)", "'ZÜRICH'"},
                                     {"SUBSTRING(s, 2, 3)", "'üri'"},
                                     {"SUBSTRING(s FROM 0 FOR 2)", "'Z'"},
                                     {"SUBSTRING(s, 99)", "''"},
                                     {"SUBSTRING(s, 1, -1)", "NULL"},
                                     {"POSITION('r' IN s)", "3"},
                                     {"REPLACE(s, 'ü', 'ue')", "'Zuerich'"},
                                     {"LTRIM(' a ') || RTRIM(' b ')", "'a  b'"},
                                     {"CONCAT(s, 1, TRUE)", "'Zürich1true'"},
                                     {"s || gone", "NULL"},
                                     {"'it''s'", "'it's'"},
                                     {"LENGTH(5)", "NULL"}});
}

TEST_CASE("functions on numbers") {
  check_values("{}", {{"ABS(-9223372036854775808)", "9223372036854775808"},
                      {"ROUND(-2.5)", "-3"},
                      {"ROUND(1.256, 2)", "1.26"},
                      {"ROUND(1250, -2)", "1300"},
                      {"FLOOR(-0.5)", "-1"},
                      {"CEIL('1.2')", "2"},
                      {"SIGN(-0.1)", "-1"},
                      {"POWER(2, -1)", "0.5"},
                      {"SQRT(-1)", "NULL"},
                      {"LN(0)", "NULL"},
                      {"ROUND(DEGREES(ATAN2(1, 1)))", "45"},
                      {"GREATEST(1, 2.5, 2)", "2.5"},
                      {"LEAST(1, gone)", "NULL"},
                      {"COALESCE(gone, NULLIF(1, 1), 3)", "3"}});
}

TEST_CASE("comments and the blanks that come with pasted text are skipped") {
  CHECK(delivers("\uFEFFx\u00A0= 1 -- why\r\n/* and */ AND\tx == 1\r\n", R"({"x":1})"));
}

}  // namespace plait::protocol

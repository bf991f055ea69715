// Times, numbers and letters, in the ways that people write them.
#include "evaluate.hpp"

namespace plait::protocol {
namespace {

std::string with_text(std::string_view expression, std::string_view text) {
  return value_of(expression, LoadedMessage("", {{"x", text}}));
}

}  // namespace

TEST_CASE("a time is read in its common spellings") {
  for (const std::string text :
       {"2024-03-05T10:20:30Z",
        "2024-03-05 10:20:30 GMT",
        "2024-03-05 10:20:30 utc",
        "2024-03-05 11:20:30 GMT+1",
        "2024-03-05 05:20:30 UTC-05:00",
        "2024-03-05T10:20:30,000",
        "2024/03/05 10:20:30",
        "2024/3/5 9:20:30 -0100",
        "20240305T102030Z",
        "20240305T112030+01",
        " 2024-03-05 10:20:30\n",
        "2024-03-05 11:20:30 +0100 CET",
        "2024-03-05T11:20:30+01:00[Europe/Berlin]",
        "Tue, 05 Mar 2024 10:20:30 GMT",
        "Tue, 5 Mar 2024 05:20:30 EST",
        "5 Mar 2024 11:20:30 +0100",
        "Tuesday, 05-Mar-24 10:20:30 GMT",
        "Tue Mar  5 10:20:30 2024",
        "Tue Mar 05 10:20:30 UTC 2024",
        "05/Mar/2024:10:20:30 +0000",
        "March 5, 2024 1:20:30 PM +03:00",
        "Tue Mar 05 2024 11:20:30 GMT+0100 (Central European Standard Time)"}) {
    CAPTURE(text);
    CHECK(with_text("TO_TIMESTAMP(x)", text) == "'2024-03-05T10:20:30.000Z'");
  }
  CHECK(with_text("HOUR(x)", "2024-03-05 12:05 AM") == "0");
}

TEST_CASE("a time with two readings, or none, is NULL") {
  for (const std::string text :
       {"03/05/2024", "05.03.2024", "24-03-05", "05-Mar-24", "Mar 5 10:20:30", "2024-02-30",
        "2024-03-05 10:20:30 IST", "2024-03-05 10:20:30 CST", "2024-03-05 13:20 PM", "4711-1-2",
        "2024-03-05 24:00:00", "2024-03-05 and more", "Market 5, 2024", "Monday morning"}) {
    CAPTURE(text);
    CHECK(with_text("TO_TIMESTAMP(x)", text) == "NULL");
  }
}

TEST_CASE("dates compare as times, also with a Unix time") {
  for (const std::string ts : {R"("2025-06-02T08:00:00Z")", R"("2025-06-02T10:00:00+02:00")",
                               "1748851200", "1748851200000", R"("1748851200")"}) {
    CAPTURE(ts);
    check_values(R"({"ts":)" + ts + "}",
                 {{"ts >= '2025-06-02 09:00:00'", "FALSE"},
                  {"'2025-06-02 09:00:00' > ts", "TRUE"},
                  {"ts = '2025-06-02 08:00'", "TRUE"},
                  {"ts <> '2025-06-02 08:00'", "FALSE"},
                  {"ts BETWEEN '2025-06-02 07:00' AND '2025-06-02 08:00'", "TRUE"},
                  {"ts IN ('never', '2025/06/02 08:00', '2025-06-02')", "TRUE"},
                  {"ts NOT IN ('never', '2025-06-02')", "TRUE"}});
  }
  check_values(R"({"a":"2025-06-02T08:00:00Z","b":"2025-06-02 09:00","s":"unknown","n":7})",
               {{"a < b", "TRUE"},
                {"GREATEST(a, b)", "'2025-06-02 09:00'"},
                {"CASE a WHEN '2025-06-02 08:00' THEN 1 END", "1"},
                {"a < '2026'", "TRUE"},
                {"s <> '2025-06-02'", "TRUE"},
                {"n < '2025-06-02'", "NULL"},
                {"a = '2025-06-02T08:00:00.000000001Z'", "FALSE"}});
}

TEST_CASE("a time minus a time is in seconds") {
  check_values(R"({"a":"2025-06-02T08:00:00Z","b":"2025-06-02 08:01:00.5","ms":1748851203000})",
               {{"b - a", "60.5"},
                {"a - a", "0"},
                {"ms - a", "3"},
                {"a - ms", "-3"},
                {"a - gone", "NULL"},
                {"-a", "NULL"}});
  CHECK_THROWS_WITH(Filter("ts > NOW() - 5 * 60"), doctest::Contains("column 14: beside a time"));
  CHECK_THROWS_WITH(Filter("b - a > INTERVAL '5' SECOND"), doctest::Contains("TIMESTAMPDIFF"));
}

TEST_CASE("the current time is when the message was taken") {
  for (const auto& [expression, value] :
       Examples{{"CURRENT_TIMESTAMP", "'2025-06-02T08:00:01.500Z'"},
                {"now() = localtimestamp AND SYSDATE = Current_Timestamp()", "TRUE"},
                {"CURRENT_DATE", "'2025-06-02T00:00:00.000Z'"},
                {"CURRENT_TIME", "'08:00:01.500'"},
                {"ts > NOW() - INTERVAL '2' SECOND", "TRUE"},
                {"NOW() - ts", "1.5"},
                {R"(now + localtime + "current_date")", "6"}}) {
    CAPTURE(expression);
    CHECK(value_of(expression,
                   LoadedMessage(R"({"ts":1748851200,"now":1,"localtime":2,"current_date":3})", {},
                                 "t", WallTime(1748851201500ms))) == value);
  }
}

TEST_CASE("a number is read in its common spellings, unless it has two readings") {
  for (const auto& [text, value] : Examples{{"+1", "1"},
                                            {"\u22123.75", "-3.75"},
                                            {" 12\n", "12"},
                                            {"1,234.25", "1234.25"},
                                            {"1,234,567", "1234567"},
                                            {"-1.234,5", "-1234.5"},
                                            {"1 234,5", "1234.5"},
                                            {"1\u202F234", "1234"},
                                            {"1'234", "1234"},
                                            {"21,5", "21.5"},
                                            {"0,125", "0.125"},
                                            {"1.234", "1.234"},
                                            {"1,234", "NULL"},
                                            {"1,23,4", "NULL"},
                                            {"1,234,5", "NULL"},
                                            {"192.168.100.200", "NULL"},
                                            {"555 123 456", "NULL"},
                                            {"1.2.3", "NULL"},
                                            {"+-1", "NULL"},
                                            {"--1", "NULL"},
                                            {"2025-06-02", "NULL"},
                                            {"", "NULL"}}) {
    CAPTURE(text);
    CHECK(with_text("+x", text) == value);
  }
}

TEST_CASE("long integers keep their digits") {
  check_values(
      R"({"id":1234567890123456780,"sim":89882390000123456789012,"ns":1748851200999999999,)"
      R"("uuid":340282366920938463463374607431768211455})",
      {{"CAST(id / 10 AS BIGINT)", "123456789012345678"},
       {"CAST((id + 9) / 10 AS BIGINT)", "123456789012345678"},
       {"FLOOR(ns / 1000000000)", "1748851200"},
       {"ROUND(id, -2)", "1234567890123456800"},
       {"id * 100", "123456789012345678000"},
       {"sim", "89882390000123456789012"},
       {"CAST(sim AS BIGINT) % 1000", "12"},
       {"CAST(-sim AS TEXT)", "'-89882390000123456789012'"},
       {"sim = 89882390000123456789012", "TRUE"},
       {"sim = 89882390000123456789013", "FALSE"},
       {"sim < '89882390000123456789013'", "TRUE"},
       {"sim IN (89882390000123456789011, '89882390000123456789013')", "FALSE"},
       {"sim * sim > 8e45", "TRUE"},
       {"TO_TIMESTAMP(sim)", "NULL"},
       {"uuid", "'340282366920938463463374607431768211455'"},
       {"uuid > 1e38", "TRUE"}});
}

TEST_CASE("a boolean is 1 or 0 in arithmetic") {
  check_values(R"({"v":2})", {{"(v > 1) + (v > 5)", "1"}, {"100 * (v = 2)", "100"}});
}

TEST_CASE("letter case is Unicode's") {
  check_values("{}", {{"UPPER('Zürich, Straße, москва, 東京')", "'ZÜRICH, STRASSE, МОСКВА, 東京'"},
                      {"LOWER('ÉCOLE Ⱥ')", "'école ⱥ'"}});
}

}  // namespace plait::protocol

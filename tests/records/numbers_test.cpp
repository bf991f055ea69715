#include <fmt/format.h>

#include "reading.hpp"

namespace plait::records {
namespace {

using Cells = std::vector<std::string>;

std::string column_of(const Cells& cells, char separator) {
  std::string table = fmt::format("k{}n\n", separator);
  for (const std::string& cell : cells) table += fmt::format("x{}\"{}\"\n", separator, cell);
  return table;
}

/// The column's values as JSON, with a space between them.
std::string values_of(const Cells& cells, char separator = ',', const TableOptions& options = {}) {
  const std::string records = table_records(column_of(cells, separator), options);
  const std::string_view head = R"({"k":"x","n":)";
  Cells values;
  for (std::size_t at = 0; at < records.size(); at = records.find('\n', at) + 1) {
    const std::size_t start = at + head.size();
    values.push_back(records.substr(start, records.find("}\n", at) - start));
  }
  return fmt::format("{}", fmt::join(values, " "));
}

TEST_CASE("grouped digits and other minus signs make numbers, whatever separates the cells") {
  for (const char separator : {',', ';', '\t'}) {
    CAPTURE(separator);
    for (const char* cell :
         {"1,234,567.25", "1.234.567,25", "1 234 567.25", "1\u00A0234\u00A0567,25",
          "1\u202F234\u202F567,25", "1'234'567.25", "1\u2019234\u2019567.25", "12,34,567.25",
          "１，２３４，５６７．２５", "$1,234,567.25", "1.234.567,25 €"})
      CHECK(values_of({cell}, separator) == "1234567.25");
    for (const char* cell : {"\u22123.75", "\u20133.75", "\uFF0D3.75", "(3.75)", "3.75-", "-$3.75",
                             "$-3.75", "($3.75)", "\u22123.75 °C"})
      CHECK(values_of({cell}, separator) == "-3.75");
    CHECK(values_of({"1,234,567", "12 000", "(5)", "1.5e\u22123"}, separator) ==
          "1234567 12000 -5 1.5e-3");
  }
}

TEST_CASE("what only resembles such a number is text") {
  for (const std::string cell :
       {"1,23,4", "12 34", "0,123,456", "1 234,567 890", "1234,567.5", "192.168.100.200", "--5",
        "-5-", "-", "12A", "5 apples", "(5)", "1-2", "9,223,372,036,854,775,808"})
    CHECK(values_of({cell}) == '"' + cell + '"');
  CHECK(values_of({"555 123 456", "+49 30 1234", "030 1234"}) ==
        R"("555 123 456" "+49 30 1234" "030 1234")");
  CHECK(values_of({"$5", "€5"}) == R"("$5" "€5")");
  CHECK(values_of({"1 234", "5", "true"}, ',', {.text_columns = {"N"}}) == R"("1 234" "5" "true")");
}

TEST_CASE("a cell that fits both decimal marks follows its column, and then its table") {
  for (const char separator : {',', ';', '\t'}) {
    CHECK(values_of({"1,234", "1.234", "2.5"}, separator) == "1234 1.234 2.5");
    CHECK(values_of({"1,234", "1.234", "1.000,5"}, separator) == "1.234 1234 1000.5");
  }
  CHECK(table_records("a;b\n0,5;1.234\n") == "{\"a\":0.5,\"b\":1234}\n");
  CHECK(table_records("v;p\n1.2;1,234\n1.3;0,5\n").starts_with(R"({"v":1.2,"p":1.234})"));
  check_refused("t.csv", "a;b;c\n0,5;0.5;1,234\n", "could be a fraction or thousands");
  CHECK(values_of({"1,234", "1,2"}) == R"("1,234" "1,2")");
  CHECK(values_of({"1,234", "1,2"}, ',', {.decimal_mark = DecimalMark::comma}) == "1.234 1.2");

  const Reading assumed = read_records("t.csv", column_of({"1,234"}, ','));
  CHECK(assumed.records == "{\"k\":\"x\",\"n\":1234}\n");
  CHECK(assumed.notes.c_str() == doctest::Contains("are read as thousands"));
}

TEST_CASE("a late cell that shows the earlier ones to be misread is refused") {
  Cells cells(300, "1.234");
  cells.emplace_back("1.234,5");
  check_refused("t.csv", column_of(cells, '\t'),
                "line 302: in column \"n\", \"1.234,5\" has another decimal mark");
  cells.assign(300, "5 kg");
  cells.emplace_back("5 lb");
  check_refused("t.csv", column_of(cells, ','), "\"5 lb\" has another unit");
}

}  // namespace
}  // namespace plait::records

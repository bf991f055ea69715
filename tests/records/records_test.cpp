#include <array>
#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <unistd.h>

#include "lab/descriptor.hpp"
#include "lab/temp_dir.hpp"
#include "protocol/base/errors.hpp"
#include "reading.hpp"

namespace plait::records {
namespace {

using namespace std::string_literals;

TEST_CASE("a table gives the same records however it was saved") {
  const std::string expected = R"({"id":1,"name":"Müller, A","price":2.5})"
                               "\n"
                               R"({"id":2,"name":null,"price":-10.25})"
                               "\n";
  const std::string clean = "id,name,price\n1,\"Müller, A\",2.5\n2,,-10.25\n";
  const std::string semicolons = "id;name;price\n1;Müller, A;2,5\n2;;-10,25\n";
  for (const std::string& saved : {
           clean,
           semicolons,
           "\xEF\xBB\xBF" + clean,
           "\n\n" + clean + "\n \n,,\n",
           "Prices\n" + clean,
           "Prices,,\n,,\n" + clean,
           "Exported,2026-01-02\n\n" + clean,
           "# made by a tool, version 2\n" + clean,
           "Prices, in euros\n" + semicolons,
           "sep=;\n" + semicolons,
           "\"sep=;\"\r\n" + semicolons,
           clean + "id,name,price\n",
           clean + "Total,,-7.75\n",
           "```csv\n" + clean + "```\n",
           "Goods,,\n" + clean,
           "id,name,price\n-,,[EUR]\n" + clean.substr(clean.find('1')),
           utf16(u"id\tname\tprice\r\n1\tMüller, A\t2.5\r\n2\t\t-10.25\r\n"),
           "id,name,price\r\n1,\"Müller, A\",2.5\r\n2,,-10.25\r\n"s,
           "id,name,price\r1,\"Müller, A\",2.5\r2,,-10.25"s,
           "id, name, price\n1, \"Müller, A\", 2.5\n2, , -10.25\n"s,
           "id,name,price,\n1,\"Müller, A\",2.5,\n2,,-10.25,,\n"s,
           "\"id\",\"name\",\"price\"\n\"1\",\"Müller, A\",\"2.5\"\n\"2\",\"\",\"-10.25\"\n"s,
           "id\tname\tprice\n1\tMüller, A\t2,5\n2\t\t-10,25\n"s,
           "id|name|price\n1|Müller, A|2.5\n2||-10.25\n"s,
       }) {
    CAPTURE(saved);
    CHECK(table_records(saved) == expected);
  }
  CHECK(read_records("T.CSV", clean).records == expected);
  CHECK(read_records("t.tsv", clean).records == expected);
}

TEST_CASE("quotes in cells") {
  CHECK(table_records("a,b\r\n\"x\r\n\r\ny\",\"say \"\"hi\"\"\"\r\n") ==
        R"({"a":"x\n\ny","b":"say \"hi\""})"
        "\n");
  CHECK(table_records("a\tb\n5\" nail\t\"q\"\n") == R"({"a":"5\" nail","b":"q"})"
                                                    "\n");
}

TEST_CASE("a separator inside cells does not mislead") {
  CHECK(table_records("id,tags\nx,a;b;c\ny,d;e;f\n").starts_with(R"({"id":"x","tags":"a;b;c"})"));
  CHECK(table_records("tag\nx\na;b\ny\n").ends_with("{\"tag\":\"a;b\"}\n{\"tag\":\"y\"}\n"));
  CHECK(table_records("tag\na;b\nc;d\n", {.separator = ','}).starts_with(R"({"tag":"a;b"})"));
}

TEST_CASE("every column gets a name of its own, and a short row gets nulls") {
  CHECK(table_records(",x,x,x_2\n1,2,3,4\n5,6\n") == R"({"column_1":1,"x":2,"x_3":3,"x_2":4})"
                                                     "\n"
                                                     R"({"column_1":5,"x":6,"x_3":null,"x_2":null})"
                                                     "\n");
}

TEST_CASE("a cell is a number only when that loses nothing") {
  for (const std::string number :
       {"0", "-7", "1.10", "9007199254740993", "1.5e3", "1e-05", "0.30000000000000004"}) {
    CHECK(table_records("n\n" + number) == fmt::format("{{\"n\":{}}}\n", number));
  }
  for (const std::string text : {"007", "+49", "12E3", "1.", ".5", "1.2.3", "1e+999", "nan", "0x1F",
                                 "12345678901234567890", "0.1234567890123456789", "2026-01-02"}) {
    CHECK(table_records("n\n" + text) == fmt::format("{{\"n\":\"{}\"}}\n", text));
  }
  CHECK(table_records("a,b\nTRUE,false\n") == "{\"a\":true,\"b\":false}\n");
}

TEST_CASE("thousands or a fraction is never guessed") {
  check_refused("t.csv", "a;b\nx;1,234\n",
                R"(line 2: in column "b", "1,234" could be a fraction or thousands)");
  check_refused("t.csv", "a;b\nx;1.234\n", "--decimal");
  CHECK(table_records("a;b\n1,234;0,5\n") == "{\"a\":1.234,\"b\":0.5}\n");
  CHECK(table_records("a;b\nx;1,234\n", {.decimal_mark = DecimalMark::comma}) ==
        "{\"a\":\"x\",\"b\":1.234}\n");
}

TEST_CASE("text where a number was meant is pointed out") {
  CHECK(read_records("t.csv", "a,b\nx,1\ny,n/a\n").notes.c_str() ==
        doctest::Contains(R"(line 3: column "b" has text here but a number on line 2)"));
  CHECK(read_records("t.csv", "a,b\n(x),1\n-,\n(),2\n").notes == "");
}

TEST_CASE("a skipped title is pointed out, and can be overruled") {
  CHECK(read_records("t.csv", "Prices\na,b\nx,y\n").notes.c_str() ==
        doctest::Contains("line 1: skipped as a title; the header is line 2"));
  CHECK(table_records("By,me\n1,2\nx,y\n", {.header_line = 2}) == "{\"1\":\"x\",\"2\":\"y\"}\n");
  CHECK(table_records("land,2020\nx,1\n") == "{\"land\":\"x\",\"2020\":1}\n");
}

TEST_CASE("a row that only resembles a title, units or a total is data") {
  const auto rows = [](std::string_view content, const TableOptions& options = {}) {
    return std::ranges::count(table_records(content, options), '\n');
  };
  CHECK(table_records("Who,,Size,\nid,name,w,h\n1,a,2,3\n") == R"({"id":1,"name":"a","w":2,"h":3})"
                                                               "\n");
  CHECK(rows(",name,score\nr,Bob,n/a\ns,Al,5\n") == 2);
  CHECK(rows("size,n\nm,\ns,2\n") == 2);
  CHECK(rows("firm,n\nBP,1\nEni,2\nTotal,4\n") == 3);
  CHECK(rows("firm,n\nBP,1\nEni,2\nTotal,3\nShell,1\n") == 4);
  CHECK(rows("firm,n\nBP,1\nEni,2\nTotal,3\n") == 2);
  CHECK(rows("firm,n\nBP,1\nEni,2\nTotal,3\n", {.text_columns = {"firm"}}) == 3);
}

TEST_CASE("a table that cannot be read names the line and the cause") {
  check_refused("t.csv", "a,b\n\"x\ny\",2\n\n1,2,3\n", "line 5: the row has 3 cells");
  check_refused("t.csv", "a,b\n1,2,3\n", "line 2: the row has 3 cells");
  check_refused("t.csv", "a,b\n1,\"x\n2,y\n", "line 2: a quote opens and never closes");
  check_refused("t.csv", "a,b\n1,\"x\n2,\"y\"\n", "line 2: a quoted cell is not closed");
  check_refused("t.csv", "x,1.5\ny,2.5\n", "line 1: expected column names");
  check_refused("t.csv", "a,b\n1,M\xFCller\n", "line 2: the text is not UTF-8");
  check_refused("t.csv", utf16(u"x\ny") + "z", "line 2: the UTF-16 text is damaged");
  check_refused("t.csv", utf16(u"x\n\xD800y"), "line 2: the UTF-16 text is damaged");
  check_refused("t.csv", "x\0,\0y\0\n\0"s, "UTF-16");
  check_refused("t.csv", std::string(max_columns, ',') + "x", "more than 16384 cells");
  check_refused("t.xlsx", "PK", "save it as CSV");
}

TEST_CASE("a file with no rows gives no records") {
  for (const char* content : {"", "\n\n", ",,\n", "a,b\n"}) CHECK(table_records(content) == "");
}

TEST_CASE("a table goes on past the lines that were sampled") {
  std::string content = "n;half\r\n";
  for (int n = 0; n < 10'000; ++n) content += fmt::format("{};{}\r\n", n, n < 9'999 ? "1" : "0,5");
  const Reading reading = read_records("t.csv", content + "1;2;3\r\n");
  CHECK(reading.records.ends_with("{\"n\":9998,\"half\":1}\n{\"n\":9999,\"half\":0.5}\n"));
  CHECK(reading.error.c_str() == doctest::Contains("line 10002:"));
}

TEST_CASE("columns are found in any letter case") {
  lab::TempDir folder;
  TableReader table(folder.write("t.csv", "From;To;RTT_ms\na;b;3,5\n"));
  CHECK(table.number(table.next().value_or(Row{}), table.column("rtt_ms")) == "3.5");
  CHECK_THROWS_WITH(std::ignore = table.column("loss"), doctest::Contains("no column \"loss\""));
}

TEST_CASE("lines are opaque bytes, and JSON lines are checked") {
  CHECK(read_records("a.log", "\xEF\xBB\xBF a\r\n\r\n\xFF\rb\0c"s).records == " a\n\xFF\rb\0c\n"s);
  CHECK(read_records("a.JSONL", "{\"n\":123456789012345678901} \r\n\n[1]").records ==
        "{\"n\":123456789012345678901}\n[1]\n");
  check_refused("a.ndjson", "{}\n\n{\"a\":}\n", "line 3: ");
}

TEST_CASE("a line may be as long as a payload and no longer") {
  const std::string longest(max_record_size, 'x');
  const Reading reading = read_records("a.txt", longest + "\r\n" + longest + "x\n");
  CHECK(reading.records.size() == max_record_size + 1);
  CHECK(reading.error.c_str() == doctest::Contains("line 2: the line is longer than 16 MiB"));
}

TEST_CASE("a record comes out of a pipe that is still open") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const lab::Descriptor reading(ends[0]);
  const lab::Descriptor writing(ends[1]);
  const std::string_view text = "a,b\r\n1,2\r\n";
  REQUIRE(::write(writing.get(), text.data(), text.size()) == std::ssize(text));
  RecordReader reader(fmt::format("/dev/fd/{}", reading.get()), RecordFormat::table);
  CHECK(reader.next().value_or("") == R"({"a":1,"b":2})");
}

TEST_CASE("a file that cannot be read is named") {
  const lab::TempDir folder;
  CHECK_THROWS_WITH(RecordReader(folder.path() / "no.txt", RecordFormat::lines),
                    doctest::Contains("no.txt: No such file"));
  CHECK_THROWS_WITH(RecordReader(folder.path(), RecordFormat::lines).next(),
                    doctest::Contains("Is a directory"));
}

}  // namespace
}  // namespace plait::records

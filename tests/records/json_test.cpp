#include <fmt/format.h>

#include "reading.hpp"
#include "records/json_member.hpp"

namespace plait::records {
namespace {

/// What `pub` reads, which has to be what `query run` does.
std::string json_records(std::string_view name, std::string_view content) {
  const Reading strict = read_records(name, content);
  const Reading lenient = read_records(name, content, {}, BadLines::pass);
  CHECK(strict.error + lenient.error == "");
  CHECK((strict.records == lenient.records));
  return strict.records;
}

TEST_CASE("JSON gives the same records however it is laid out") {
  const std::string one = R"({"id":89882390000123456789012,"v":[1.10,-0,1E+2],"s":"é\"😀"})";
  const std::string two = R"({"id":2,"o":{"e":[],"n":null,"t":true}})";
  const std::string expected = one + "\n" + two + "\n";
  const std::string wide =
      "{\n \"id\": 89882390000123456789012,\n \"v\": [\n 1.10,\n -0\n, 1E+2\n ],\n \"s\": "
      "\"\\u00e9\\\"\\ud83d\\ude00\"\n}";
  const std::u16string unicode =
      uR"([{"id":89882390000123456789012,"v":[1.10,-0,1E+2],"s":"é\"😀"},)"
      u"\r\n"
      uR"({"id":2,"o":{"e":[],"n":null,"t":true}}])";
  for (const std::string& saved : {
           expected,
           one + two,
           fmt::format("[{},{}]", one, two),
           fmt::format("\xEF\xBB\xBF\r\n [ {} , {} ] \r\n\r\n", one, two),
           fmt::format("[\r{},\r{}\r]", one, two),
           fmt::format("[{},\n{}]\n", wide, two),
           fmt::format("[\n{}\n]\n[\n{}\n]\n", wide, two),
           fmt::format("{}\n{}\n", wide, two),
           fmt::format("{}\n{{\n{}\n", one, two.substr(1)),
           fmt::format("// saved\n[{}, /* and\n */ {},] // all", one, two),
           fmt::format("{}\n{},}}\n", one, two.substr(0, two.size() - 1)),
           utf16(unicode),
           utf16(unicode, true),
       }) {
    CAPTURE(saved);
    CHECK(json_records("a.JSON", saved) == expected);
  }
  CHECK(json_records("a.jsonl", fmt::format("[\n{},\n{}\n]", wide, two)) == expected);
  for (const char* empty : {"", "[]", "[\n]\n", "// none\n"})
    CHECK(json_records("a.json", empty) == "");
}

TEST_CASE("lines that are whole values stay as they are, also arrays") {
  for (const std::string lines :
       {"[{\"v\": 1}]\n[{\"v\": 2}, {}]\n[]\n", "[1, 2]\n", "5\n\"a\"\nnull\n"})
    CHECK(json_records("a.json", lines) == lines);
  CHECK(json_records("a.json", "[\n1,\n{}\n]") == "[1,{}]\n");
  const Reading lone = read_records("a.jsonl", "[{}, {}]\n");
  CHECK(lone.records == "[{}, {}]\n");
  CHECK(lone.notes.c_str() == doctest::Contains("--format json"));
}

TEST_CASE("JSON may be cut anywhere") {
  const std::string record =
      R"({"key":[-0.50e-10,0,12345678901234567890123,-7,false],"é":"a\n😀"})";
  const std::string text =
      fmt::format("/* a */// b\n[{0} , /* c */ {0}] /* d */ {0}{0} // e\n{0}\n", record);
  for (std::size_t size = 1; size < text.size(); ++size) {
    JsonSplitter splitter;
    for (std::size_t at = 0; at < text.size(); at += size) splitter.add(1, text.substr(at, size));
    CAPTURE(size);
    REQUIRE(splitter.fault() == "");
    for (int count = 0; count < 5; ++count)
      REQUIRE(splitter.take().value_or(JsonSplitter::Record()).json == record);
    CHECK_FALSE((splitter.take() || splitter.open()));
  }
}

TEST_CASE("UTF-16 may be cut anywhere") {
  const std::string bytes = utf16(u"aé€😀");
  Utf16Decoder decoder = Utf16Decoder::for_start(bytes).value();
  std::string text;
  for (const char& byte : bytes) decoder.decode({&byte, 1}, &byte == &bytes.back(), text);
  CHECK(text == "\uFEFFaé€😀");
}

TEST_CASE("an array on one line may be longer than a record") {
  std::string expected;
  std::string array = "[";
  for (int n = 0; array.size() < max_record_size + 2 * MiB; ++n) {
    const std::string record = fmt::format(R"({{"n":{},"s":"{:é<200}"}})", n, "");
    expected.append(record) += '\n';
    array.append(record) += ',';
  }
  array.back() = ']';
  CHECK((json_records("a.json", array) == expected));
}

TEST_CASE("a fault in JSON names its line, after the records before it") {
  for (const BadLines bad_lines : {BadLines::refuse, BadLines::pass}) {
    const auto read = [&](std::string_view text) {
      return read_records("a.json", text, {}, bad_lines);
    };
    const Reading broken = read("[\n{\"a\":1},\n{\"a\":NaN}\n]");
    CHECK(broken.records == "{\"a\":1}\n");
    CHECK(broken.error.c_str() == doctest::Contains("line 3: this is not JSON"));
    CHECK(read("[{},{\"a\":NaN}]").error.c_str() == doctest::Contains("NaN"));
    CHECK(read("\n[{},\n{}\n").error.c_str() ==
          doctest::Contains("line 2: the JSON value that starts here is never closed"));
    CHECK(read("[\n{\"a\":\"M\xFCller\"}]").error.c_str() ==
          doctest::Contains("line 2: the text is not UTF-8"));
  }
  CHECK(read_records("a.json", "12 apples\n").records == "");
}

TEST_CASE("where bad lines pass, one that was cut short takes no other along") {
  for (const std::string lines : {"{\"a\":\n{\"b\":1}\n{\"c\":2}\n", "{}\n[\n{}\n{}\n",
                                  "{}\n{\n{}\n", "words\n{\"a\":nan}\n{\"a\":1,\n"}) {
    const Reading reading = read_records("a.json", lines, {}, BadLines::pass);
    CHECK(reading.records + reading.error == lines);
  }
}

TEST_CASE("a member is given as it is spelled") {
  const std::string_view record =
      R"({"ID":1.10 ,"id":"é\u0041","n":89882390000123456789012,"z":null,"d":{"on":true},"Up":7})";
  for (const auto& [name, text] : {std::pair("id", "éA"),
                                   {"ID", "1.10"},
                                   {"up", "7"},
                                   {"n", "89882390000123456789012"},
                                   {"d.on", "true"},
                                   {"z", ""},
                                   {"d.x", ""}})
    CHECK(member_text(record, name) == text);
  CHECK_THROWS_WITH(member_text(record, "d"), doctest::Contains("an object or an array"));
  CHECK_THROWS_WITH(member_text("plain", "d"), doctest::Contains("not a JSON object"));
}

}  // namespace
}  // namespace plait::records

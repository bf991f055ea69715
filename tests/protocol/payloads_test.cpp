// Payloads as devices send them.
#include <boost/json/parse.hpp>

#include "evaluate.hpp"
#include "protocol/base/random.hpp"
#include "protocol/expression/evaluation/json_document.hpp"

namespace plait::protocol {
namespace {

using namespace std::string_literals;

bool fails(std::string_view filter, LoadedMessage&& message) {
  std::ignore = Filter(filter).accepts(message.fields);
  return message.fields.failed();
}

std::string respelled(const Bytes& payload) {
  JsonDocument document;
  document.parse(payload);
  return document.spell({});
}

}  // namespace

TEST_CASE("a value that is not read hides no other, before or after it") {
  const Bytes too_deep = repeated("[", max_json_depth + 1) + repeated("]", max_json_depth + 1);
  for (const Bytes& odd : std::vector<Bytes>{"nan",
                                             "NaN",
                                             "-nan",
                                             "inf",
                                             "-Infinity",
                                             "1e999",
                                             "89882390000123456789012",
                                             repeated("9", 400),
                                             "+1",
                                             ".5",
                                             "007",
                                             "None",
                                             "ovf",
                                             R"("\ud800")",
                                             R"("C:\dir")",
                                             "\"\xb0 C\"",
                                             "[nan,{\"a\":inf}]",
                                             "[1,]",
                                             "/* none */ 0",
                                             too_deep}) {
    for (const Bytes& payload : {R"({"temp":21.5,"in":{"v":[-7]},"hum":)" + odd + "}",
                                 R"({"hum":)" + odd + R"( ,"temp":21.5,"in":{"v":[-7]}})"}) {
      for (const Bytes& wrapped : {payload, payload + "\0"s, "\uFEFF" + payload + "\r\nOK"}) {
        CAPTURE(wrapped);
        LoadedMessage message(wrapped);
        CHECK(Filter(R"(temp > 20 AND "in".v[0] = -7 AND gone IS NULL)").accepts(message.fields));
        CHECK_FALSE(message.fields.failed());
      }
    }
  }
}

TEST_CASE("what comes after the JSON or after a fault does not hide what came before") {
  for (const Bytes& rest : {"}\0\0\0"s, "}\0\xff\"x"s, "}}"s, "}5}"s, "};"s, ",}"s, R"(,"hum":4)"s,
                            ",\"note\":\"a\tb\"}"s, ",\"unit\":\"\xb0\",\"hum\":nan}"s}) {
    CAPTURE(rest);
    CHECK(value_of("temp", R"({"temp":21.5)" + rest) == "21.5");
  }
}

TEST_CASE("a value that may be cut short, or belong to one record of several, is not read") {
  for (const Bytes payload : {"", "x=1", "[1]", "7", R"({"x":1)", R"({"x":21,5})", R"({"x":1.2.3})",
                              R"({"x":"ab)", R"({"x":[1,2)", "{\"x\":\"\xff\"}", R"({"y":1 "x":2})",
                              "{\"x\":1}\n{\"x\":2}", R"({"x":1},{"x")"}) {
    CAPTURE(payload);
    CHECK(value_of("x", payload) == "NULL");
    CHECK(fails("x = 1", LoadedMessage(payload)));
  }
}

TEST_CASE("a reader fails only for a field that was asked for and could not be looked for") {
  CHECK_FALSE(fails("x = 1", LoadedMessage("{}")));
  CHECK_FALSE(fails("x.y[1] = 1", LoadedMessage(R"({"x":5})")));
  CHECK_FALSE(fails("x = 1", LoadedMessage(R"({"x":nan})")));
  CHECK_FALSE(fails("$topic = 't' AND $payload = 'ON'", LoadedMessage("ON")));
  CHECK_FALSE(fails("a", LoadedMessage("\xff", {{"a", true}})));
  CHECK_FALSE(fails("x = 1", LoadedMessage("", {{"a", true}})));
  CHECK(fails("x = 1", LoadedMessage("\xff", {{"a", true}})));
  CHECK(fails("$payload = 1", LoadedMessage("\xff")));
  CHECK(fails("$payload[0] = 1", LoadedMessage("ON")));

  LoadedMessage message("ON");
  CHECK_FALSE(Filter("x = 1").accepts(message.fields));
  CHECK(message.fields.failed());
  message.fields.load({"t", "", "{}"}, {});
  CHECK_FALSE(message.fields.failed());
}

TEST_CASE("bare values read as what they spell") {
  check_values(
      R"({"a":+1,"b":.5,"c":007,"d":True,"e":NaN,"f":-0.25,"f":-1e2})",
      {{"a", "1"}, {"b", "0.5"}, {"c", "7"}, {"d", "TRUE"}, {"e", "NULL"}, {"f", "-100.0"}});
}

TEST_CASE("$payload is the whole payload, whether JSON or text") {
  for (const auto& [payload, value] :
       Examples{{"1850.5", "1850.5"},
                {" 12\r\n", "12"},
                {"1850.5\0"s, "1850.5"},
                {"true", "TRUE"},
                {R"("ON")", "'ON'"},
                {"ON", "'ON'"},
                {"12 V", "'12 V'"},
                {"007", "'007'"},
                {"", "''"},
                {"[INFO] up", "'[INFO] up'"},
                {"[1,nan]", "opaque"},
                {"89882390000123456789012", "89882390000123456789012"}}) {
    CAPTURE(payload);
    CHECK(value_of("$payload", payload) == value);
  }
  CHECK(delivers("$payload > 20", "1850.5"));
  CHECK(delivers("$PAYLOAD > 20", "+21,5"));
  CHECK(delivers("$payload[0].v = 1850", R"([{"n":"power","v":1850}])"));
  CHECK(delivers("$payload[1].v = 1850", R"([{"v":nan},{"v":1850}])"));
  CHECK(value_of("$payload.x", LoadedMessage(R"({"x":1})", {{"x", true}})) == "1");
  CHECK(value_of("$payload", LoadedMessage("1", {{"$payload", true}})) == "1");
}

TEST_CASE("a payload that was read leniently is spelled as valid JSON, with its digits") {
  CHECK(respelled(R"({ "id": 89882390000123456789012, "v": [1.50, nan, +2], "s": "a\"b" })") ==
        R"({"id":89882390000123456789012,"v":[1.50,null,2],"s":"a\"b"})");
  CHECK(respelled("{\"\xff\":1,\"s\":\"\xff\",\"id\":-89882390000123456789012,\"t\":\"a\\nb\"}") ==
        R"({"s":null,"id":-89882390000123456789012,"t":"a\nb"})");
}

TEST_CASE("a document is lossy if its spelling leaves out more than a NaN") {
  JsonDocument document;
  for (const Bytes payload : {R"({"v":1})", R"({"v":nan})", R"({"v":89882390000123456789012})"}) {
    document.parse(payload);
    CHECK_FALSE(document.lossy());
  }
  for (const Bytes payload : {"ON", R"({"v":ovf})", R"({"v":1} OK)", R"({"v":nan} {"v)",
                              R"({"\q":1})", "{\"v\":\"\xff\"}"}) {
    CAPTURE(payload);
    document.parse(payload);
    CHECK(document.lossy());
  }
}

TEST_CASE("whatever is done to a payload, what is spelled of it is JSON") {
  const Bytes sound =
      R"({"a":[1,-2.5e3,{"b":nan}],"s":"x\u00fc\n","o":{"t":true,"n":null},"z":12})";
  constexpr std::string_view noise("{}[]\",:\\ 0-e.\xff\t/\0", 17);
  Random random(1);
  std::size_t spelled_out = 0;
  for (int round = 0; round < 20'000; ++round) {
    Bytes payload = sound;
    for (std::size_t left = 1 + random.below(3); left > 0; --left) {
      payload.replace(random.below(payload.size()), random.below(3), random.below(2),
                      noise[random.below(noise.size())]);
    }
    const std::string json = respelled(payload);
    if (json.empty()) continue;
    ++spelled_out;
    boost::system::error_code error;
    boost::json::parse(json, error);
    if (error) FAIL_CHECK(payload << " gave " << json);
  }
  CHECK(spelled_out > 2000);
}

}  // namespace plait::protocol

#include "cli/arguments.hpp"

#include <doctest/doctest.h>

#include "cli/connection.hpp"
#include "cli/typed_attributes.hpp"

namespace plait::cli {
namespace {

Arguments arguments_of(const std::vector<std::string>& words) {
  return {{{{"TOPIC"}, {.name = "MESSAGE", .required = false}},
           {{"count", "N", "", "7"},
            {"where", "CONDITION", ""},
            {"json", "", ""},
            {.name = "attr", .value = "K=V", .repeats = true},
            {.name = "text-attr", .value = "K=V", .repeats = true}}},
          words};
}

TEST_CASE("options and operands come in any order") {
  const Arguments arguments = arguments_of({"--json", "t", "--count=3", "m", "--where", "a = 1"});
  CHECK(arguments.text("TOPIC") == "t");
  CHECK(arguments.text("MESSAGE") == "m");
  CHECK(arguments.text("where") == "a = 1");
  CHECK(arguments.integer("count", 0, 9) == 3);
  CHECK(arguments.has("json"));
  CHECK(arguments_of({"t"}).integer("count", 0, 9) == 7);
  CHECK_FALSE(arguments_of({"t"}).has("MESSAGE"));
}

TEST_CASE("data may start with a dash, or be empty") {
  for (const std::string data : {"-5", "-0.5", "-", "-x < 3", "--- start ---", ""}) {
    CHECK(arguments_of({"t", data}).text("MESSAGE") == data);
    CHECK(arguments_of({"t", "--where", data}).text("where") == data);
  }
  CHECK(arguments_of({"t", "--where=--json"}).text("where") == "--json");
  CHECK(arguments_of({"t", "--", "--json"}).text("MESSAGE") == "--json");
}

TEST_CASE("help is given whatever else is wrong") {
  CHECK(arguments_of({"--help"}).has("help"));
  CHECK(arguments_of({"--nonsense", "-h"}).has("help"));
}

TEST_CASE("wrong usage names the option and the cause") {
  using doctest::Contains;
  CHECK_THROWS_WITH_AS(arguments_of({"t", "--wher", "x"}),
                       R"(unknown option "--wher"; did you mean "--where"?)", protocol::InputError);
  CHECK_THROWS_WITH(arguments_of({}), Contains("TOPIC is missing"));
  CHECK_THROWS_WITH(arguments_of({"t", "a", "b"}), Contains("unexpected argument \"b\""));
  CHECK_THROWS_WITH(arguments_of({"t", "--count"}), Contains("--count"));
  CHECK_THROWS_WITH(arguments_of({"t", "--where", "--json"}), Contains("--where"));
  CHECK_THROWS_WITH(arguments_of({"t", "--json=1"}), Contains("--json"));
  CHECK_THROWS_WITH(arguments_of({"t", "--json", "--json"}), "--json: given more than once");
  for (const std::string count : {"-1", "10", "3x", "1.5", "99999999999999999999"}) {
    CHECK_THROWS_WITH(std::ignore = arguments_of({"t", "--count", count}).integer("count", 0, 9),
                      Contains("is not a whole number from 0 to 9"));
  }
  CHECK_THROWS(std::ignore = arguments_of({"t", "--count", "nan"}).number("count", 0, 9));
}

TEST_CASE("an attribute is typed only if it prints back the same") {
  CHECK(typed_value("-12") == AttributeValue(std::int64_t{-12}));
  CHECK(typed_value("2.5") == AttributeValue(2.5));
  CHECK(typed_value("3.0") == AttributeValue(3.0));
  CHECK(typed_value("false") == AttributeValue(false));
  for (const std::string_view text :
       {"007", "1.10", "+1", "1e3", "inf", "nan", "", "12a", "True", "12345678901234567890"}) {
    CHECK(typed_value(text) == AttributeValue(text));
  }
}

TEST_CASE("attributes are NAME=VALUE, each name once") {
  const Arguments arguments = arguments_of({"t", "--attr", "q=a=b", "--text-attr", "zip=10115"});
  const std::vector<Attribute> attributes = attributes_from(arguments);
  REQUIRE(attributes.size() == 2);
  CHECK(attributes[0].name == "q");
  CHECK(attributes[0].value == AttributeValue(std::string_view("a=b")));
  CHECK(attributes[1].value == AttributeValue(std::string_view("10115")));
  CHECK_THROWS_WITH(attributes_from(arguments_of({"t", "--attr", "a"})),
                    R"(--attr: "a" is not NAME=VALUE)");
  CHECK_THROWS_WITH(attributes_from(arguments_of({"t", "--attr", "a=1", "--text-attr", "a=2"})),
                    R"(--text-attr: "a" is set twice)");
}

TEST_CASE("brokers come as a list") {
  CHECK(parse_brokers("a:1, [::1]:2") == std::vector<std::string>{"a:1", "[::1]:2"});
  for (const char* list : {"", "a:1,", "a"}) {
    CHECK_THROWS_AS(parse_brokers(list), protocol::InputError);
  }
}

}  // namespace
}  // namespace plait::cli

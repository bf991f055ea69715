#include <cmath>

#include "evaluate.hpp"

namespace plait::protocol {

TEST_CASE("a quoted name is one key and a bare one is a path") {
  check_values(R"({"m.t":1,"m":{"t":2,"a b":[5,{"c":6}]},"and":3,"end":4,"größe":7,"$topic":8})",
               {{R"("m.t")", "1"},
                {"m.t", "2"},
                {R"(m."a b"[0])", "5"},
                {R"(m."a b"[1].c)", "6"},
                {R"(m."a b"[2])", "NULL"},
                {"m[0]", "NULL"},
                {"m.t.deeper", "NULL"},
                {"M.t", "NULL"},
                {R"("and")", "3"},
                {"end", "4"},
                {"größe", "7"},
                {R"("$topic")", "8"}});
}

TEST_CASE("an attribute hides the payload's field, even when it is null") {
  const Bytes payload = R"({"x":1,"y":2})";
  CHECK(value_of("x + y", LoadedMessage(payload, {{"x", std::int64_t{10}}})) == "12");
  CHECK(value_of("x", LoadedMessage(payload, {{"x", Null{}}})) == "NULL");
  CHECK(value_of("x <> 1", LoadedMessage(payload, {{"x", std::nan("")}})) == "NULL");
}

TEST_CASE("of two equal names the last counts") {
  CHECK(value_of("x", R"({"x":1,"x":2})") == "2");
  CHECK(value_of("x", LoadedMessage("", {{"x", false}, {"a", 0.5}, {"x", true}})) == "TRUE");
}

TEST_CASE("the topic and the time are fields") {
  CHECK(value_of("$topic || ' ' || $TIME", LoadedMessage("", {}, "a/b", WallTime(1500ms))) ==
        "'a/b 1500'");
}

TEST_CASE("a byte-order mark, an escape or a huge number does not hide a field") {
  CHECK(value_of("x", "\uFEFF{\"x\":1}\r\n") == "1");
  CHECK(value_of("x", R"({"\u0078":"\u00fc"})") == "'ü'");
  check_values(R"({"big":100000000000000000000,"vast":1e999,"s":"\"1e999","x":1})",
               {{"x", "1"}, {"big = 1e20", "TRUE"}, {"vast", "NULL"}, {"s", "'\"1e999'"}});
}

TEST_CASE("a payload is parsed once, and only if a filter needs it") {
  LoadedMessage message(R"({"x":1,"y":2})", {{"a", true}});
  CHECK(Filter("a OR x = 1").accepts(message.fields));
  CHECK(message.fields.parses() == 0);
  CHECK(Filter("x = 1").accepts(message.fields));
  CHECK(Filter("y = 2").accepts(message.fields));
  CHECK(message.fields.parses() == 1);

  message.fields.load({"t", "", R"({"x":5})"}, {});
  CHECK(Filter("x = 5 AND y IS NULL AND a IS NULL").accepts(message.fields));
}

TEST_CASE("thousands of fields of a wide payload all read right") {
  Bytes payload = R"({"twice":1,"twice":2,"list":[0,[7]])";
  std::string filter;
  for (int i = 0; i < 3000; ++i) {
    payload += fmt::format(R"(,"f{0}":{0})", i);
    filter += fmt::format("f{0} = {0} AND ", i);
  }
  CHECK(delivers(filter + "twice = 2 AND list[1][0] = 7 AND list[2] IS NULL", payload + "}"));
}

}  // namespace plait::protocol

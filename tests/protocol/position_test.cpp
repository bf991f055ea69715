#include "protocol/position.hpp"

#include <doctest/doctest.h>

namespace plait::protocol {

TEST_CASE("a position is read back from its text, and from the words for a start") {
  const Position position{{{LogId{0xffff'0000'0000'0001}, 5}, {LogId{0xa}, 0}}, WallTime(3s), true};
  CHECK(position.text() == "pos.t3000000000.a-0.ffff000000000001-5");
  CHECK(Position::parse(position.text()).text() == position.text());
  CHECK(Position::parse("pos.a-7").next.at(LogId{0xa}) == 7);
  CHECK(Position::parse("Earliest").since == WallTime(1ns));
  CHECK(Position::parse("1970-01-01 01:00:05+01:00").since == WallTime(5s));
  CHECK_THROWS_WITH(Position::parse("pos.a-"), doctest::Contains("not a whole position"));
  CHECK_THROWS_WITH(Position::parse("yesterday"), doctest::Contains("not a time"));
}

}  // namespace plait::protocol

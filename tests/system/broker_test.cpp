#include <doctest/doctest.h>

#include "fixtures.hpp"

TEST_CASE("a broker stops cleanly on SIGTERM") {
  plait::test::LoneBroker broker;
  CHECK(broker.stop() == 0);
}

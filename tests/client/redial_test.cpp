#include "client/redial.hpp"

#include <vector>

#include <doctest/doctest.h>

namespace plait::client {

TEST_CASE("the first round has no pause, and later pauses grow to a limit") {
  Redial redial(2, 1);
  Instant now{1h};
  redial.handle_ended(now);
  CHECK(redial.broker() == 1);
  CHECK(redial.due() == now);
  redial.handle_ended(now);
  CHECK(redial.due() - now <= 50ms);
  for (int attempt = 0; attempt < 200; ++attempt) redial.handle_ended(now = redial.due());
  CHECK(redial.due() - now >= 1s);
  CHECK(redial.due() - now <= 2s);
}

TEST_CASE("after a break the same broker comes first") {
  Redial redial(3, 1);
  redial.handle_ended(Instant(1h));
  redial.handle_welcomed(Instant(1h));
  redial.handle_ended(Instant(2h));
  CHECK(redial.due() == Instant(2h));
  SUBCASE("a few times while it refuses") {
    std::vector<std::size_t> tried;
    for (; tried.size() < 7; redial.handle_ended(redial.due())) tried.push_back(redial.broker());
    CHECK(tried == std::vector<std::size_t>{1, 1, 1, 1, 2, 0, 1});
  }
  SUBCASE("once if it does not answer") {
    redial.handle_ended(redial.due() + 3s);
    CHECK(redial.broker() == 2);
  }
}

TEST_CASE("a broker that welcomes and hangs up is not hammered, and is left") {
  Redial redial(2, 1);
  Instant now{1h};
  for (int flap = 0; flap < 6; ++flap) {
    CHECK(redial.broker() == 0);
    redial.handle_welcomed(now);
    redial.handle_ended(now);
    now = redial.due();
  }
  CHECK(now - Instant(1h) > 500ms);
  CHECK(redial.broker() == 1);
}

}  // namespace plait::client

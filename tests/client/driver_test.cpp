#include "client/driver.hpp"

#include <doctest/doctest.h>

namespace plait::client {

TEST_CASE("a hand-over does not take an unencrypted password off the machine") {
  const ClientOptions plain{.user = "sensor", .password = "secret"};
  const protocol::Address here{"127.0.0.1", 7400};
  const protocol::Address away{"broker.test", 7400};

  for (const char* const local : {"127.0.0.1", "127.0.0.2", "::1", "localhost"}) {
    CAPTURE(local);
    CHECK(exposes_password(plain, {local, 7400}, away));
    CHECK_FALSE(exposes_password(plain, here, {local, 7401}));
  }
  CHECK(exposes_password(plain, here, {"192.0.2.1", 7400}));
  CHECK(exposes_password(plain, here, {"2001:db8::1", 7400}));

  SUBCASE("one that is encrypted may go") {
    ClientOptions encrypted = plain;
    encrypted.tls.emplace();
    CHECK_FALSE(exposes_password(encrypted, here, away));
  }
  SUBCASE("a client without one may go") {
    CHECK_FALSE(exposes_password({.user = "sensor"}, here, away));
  }
  SUBCASE("one that has left the machine already may go on") {
    CHECK_FALSE(exposes_password(plain, away, {"other.test", 7400}));
  }
}

}  // namespace plait::client

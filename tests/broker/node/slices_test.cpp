// Whatever one client makes a broker do, it goes on in slices, and the others are served in
// between.
#include <fmt/format.h>

#include "gateways/mqtt/fixture.hpp"

namespace plait::testing::mqtt {

TEST_CASE_FIXTURE(Mqtt, "a message for a bystander passes those that wait for costly filters") {
  const Peer costly = join();
  for (int number = 0; number < 2000; ++number)
    costly.subscribe(fmt::format("$where/name LIKE '_{}'/x", number));
  const Peer bystander = subscriber("y");
  costly.line().blocked = true;
  Bytes burst;
  for (int count = 0; count < 1000; ++count) burst += publish(5, {"x", R"({"name":"x1999"})"});
  join().send(burst + publish(5, {"y", "behind them all"}));

  for (int turn = 0; turn < 20; ++turn) node().turn();
  bystander.expect({{"y", "behind them all"}});
  CHECK(status("/counters/delivered") < 100);
  costly.line().blocked = false;
  node().run_for(1ms);
  CHECK(split(costly.heard()).size() == 1000);
}

TEST_CASE_FIXTURE(Mqtt,
                  "a subscription that is replaced while filters lag gets each message once") {
  const Peer costly = join();
  const auto crowd = [&] {
    for (int number = 0; number < 2000; ++number)
      costly.subscribe(fmt::format("$where/name LIKE '_{}'/x", number));
  };
  const Bytes filter = user_property("where", "name LIKE '%e'");
  Bytes replacement;
  SUBCASE("one of its own filters, by none") {
    crowd();
    costly.subscribe("x", 0, filter);
  }
  SUBCASE("no filter, by one of its own") {
    costly.subscribe("x");
    crowd();
    replacement = filter;
  }
  costly.line().blocked = true;
  Bytes burst;
  for (int count = 0; count < 1000; ++count) burst += publish(5, {"x", R"({"name":"one"})"});
  join().send(burst);
  costly.send(subscribe(5, "x", 0, replacement));

  costly.line().blocked = false;
  node().run_for(1ms);
  CHECK(std::ranges::count(split(costly.heard()), 0x30, &Received::first_byte) == 1000);
}

TEST_CASE_FIXTURE(Mqtt, "a client with many subscriptions is gone at once, and swept away later") {
  const Peer crowd = join();
  for (int number = 0; number < 5000; ++number) crowd.subscribe(fmt::format("x/{}", number));
  const Peer other = subscriber("x/4999");
  crowd.cut();
  CHECK(status("/subscriptions") == 1);
  CHECK(status("/brokers/0/interests") > 4000);
  join().publish({"x/4999", "for the one who stays"});
  other.expect({{"x/4999", "for the one who stays"}});
  node().run_for(1ms);
  CHECK(status("/brokers/0/interests") == 1);
}

}  // namespace plait::testing::mqtt

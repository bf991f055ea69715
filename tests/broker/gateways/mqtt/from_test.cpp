#include "fixture.hpp"

namespace plait::testing::mqtt {

TEST_CASE_FIXTURE(Mqtt, "a bad `from` is refused with its cause, and the connection stays") {
  const Peer peer = join();
  const auto check_refused = [&](const Bytes& properties, ByteView cause) {
    peer.send(subscribe(5, "t/#", 1, properties));
    const Received suback = peer.take(0x90);
    CHECK(suback.at(suback.body.size() - 1) == 0x8F);
    CHECK(holds(suback.body, cause));
  };
  for (const char* from : {"", "yesterday", "ten minutes", "pos.zz", "99999999999999999999d"}) {
    CAPTURE(from);
    check_refused(user_property("from", from), "is earliest, a time, an age or a position");
  }
  check_refused(user_property("from", "1m") + user_property("From", "2m"), "given twice");
  peer.subscribe("t/#", 1, user_property("from", "2026-01-02T03:04:05Z"));
}

}  // namespace plait::testing::mqtt

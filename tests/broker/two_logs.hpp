// A publisher that can go back and forth between two brokers with stores.
#pragma once

#include "stored.hpp"

namespace plait::testing {

/// Readers at c are near b and far from a, so b's pages come first.
struct TwoLogs : Stored {
  TwoLogs() {
    start_with_disks({"ab", "bc"});
    shape(at('a'), at('b'), {.delay = 80ms});
    mover = &add_client({&at('a'), &at('b')});
    REQUIRE(run_until([&] { return mover->connected(); }));
  }

  void write(std::size_t count, std::size_t size = 0) {
    for (; count > 0; --count) {
      mover->publish("t/x", written.emplace_back(numbered(written.size() + 1, size).back()));
      REQUIRE(flushes(*mover));
    }
  }
  void fail_over() {
    const std::string from = mover->broker().broker;
    mover->move_on();
    REQUIRE(run_until([&] { return mover->connected() && mover->broker().broker != from; }));
  }

  void set_policy(const char* pattern, const char* delivery) {
    REQUIRE(request('a', "topic set", {"pattern", pattern, "delivery", delivery}).outcome ==
            wire::Outcome::done);
  }
  void remove_policy(const char* pattern) {
    REQUIRE(request('a', "topic rm", {"pattern", pattern}).outcome == wire::Outcome::done);
  }

  Client* mover = nullptr;
  Texts written;
};

}  // namespace plait::testing

#include "qos/load/flow_cache.hpp"

#include <memory>
#include <set>

#include <doctest/doctest.h>

#include "protocol/base/random.hpp"

namespace plait::qos {
namespace {

struct Crowded {
  /// Each of 20,000 flows is seen once, and `hot` ones in between with `cost`.
  void run_period(std::span<const std::uint64_t> hot, float cost) {
    for (std::size_t turn = 0; turn < 20'000; ++turn) {
      cache->add(random.next(), 100);
      if (turn % 100 < hot.size()) cache->add(hot[turn % 100], cost);
    }
    cache->end_period();
  }
  [[nodiscard]] std::set<std::uint64_t> top(std::size_t count) const {
    std::set<std::uint64_t> keys;
    for (const FlowCache::Flow* flow : cache->ranked()) {
      if (keys.size() < count) keys.insert(flow->key);
    }
    return keys;
  }

  protocol::Random random{1};
  std::unique_ptr<FlowCache> cache = std::make_unique<FlowCache>();
};

}  // namespace

TEST_CASE_FIXTURE(Crowded, "hot flows stand out of a crowd, and give way to the next ones") {
  for (int era = 0; era < 2; ++era) {
    const std::array hot{random.next(), random.next(), random.next()};
    for (int period = 0; period < 8; ++period) run_period(hot, 100);
    CHECK(top(3) == std::set(hot.begin(), hot.end()));
  }
}

TEST_CASE_FIXTURE(Crowded, "a costly flow outranks a frequent one") {
  const std::array frequent{random.next()};
  const std::uint64_t costly = random.next();
  for (int period = 0; period < 8; ++period) {
    for (int turn = 0; turn < 10; ++turn) cache->add(costly, 10'000);
    run_period(frequent, 100);
  }
  CHECK(top(1) == std::set{costly});
  CHECK(top(2) == std::set{costly, frequent[0]});
}

TEST_CASE_FIXTURE(Crowded, "flows that have stopped are forgotten") {
  run_period({}, 0);
  REQUIRE_FALSE(cache->ranked().empty());
  for (int period = 0; period < 100; ++period) cache->end_period();
  CHECK(cache->ranked().empty());
}

TEST_CASE_FIXTURE(Crowded, "a flow enters a table that is full of flows nearly as hot") {
  std::vector<std::uint64_t> keys(200);
  std::ranges::generate(keys, [&] { return random.next(); });
  const std::uint64_t newcomer = random.next();
  for (int period = 0; period < 40; ++period) {
    for (int turn = 0; turn < 100; ++turn) {
      for (const std::uint64_t key : keys) cache->add(key, 100);
      if (period >= 24) cache->add(newcomer, 150);
    }
    cache->end_period();
  }
  CHECK(top(1) == std::set{newcomer});
}

}  // namespace plait::qos

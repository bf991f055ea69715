// Ownership by epoch of a resource that is no query.
#include "qos/control/ownership.hpp"

#include <doctest/doctest.h>

#include "lone_overlay.hpp"

namespace plait::qos {
namespace {

/// Its commits end when the test says so.
struct SlowStorage final : StableStorage {
  [[nodiscard]] bool present() const override { return true; }
  [[nodiscard]] bool full() const override { return false; }
  std::map<std::string, Bytes> take_saved(std::string_view /*prefix*/) override { return {}; }
  void put(std::string key, std::optional<Bytes> /*value*/) override {
    keys.insert(std::move(key));
  }
  void when_saved(Saved done) override { waiting.push_back(std::move(done)); }

  std::set<std::string> keys;
  std::vector<Saved> waiting;
};

}  // namespace

TEST_CASE("a resource changes hands in the next epoch, once the votes are stored") {
  testing::LoneOverlay lone;
  const Now now = lone.now;
  Counters counters;
  FlowMeter meter({}, now.steady);
  const Memory memory(1024 * MiB);
  Forwarder forwarder({}, lone.overlay, lone.connections, lone.router, meter, memory, counters);
  ControlStream stream(lone.overlay, lone.router, forwarder, counters);
  const std::vector<std::string> named_voters;
  Membership membership(lone.overlay, lone.router, named_voters);
  SlowStorage storage;
  Ownership ownership(lone.overlay, lone.router, stream, membership, storage, lone.random,
                      counters);
  ControlStream::Handlers handlers;
  handlers.on<control::VoteRequestT>(
      [&](auto& request, auto& from, Now) { ownership.handle(from.broker(), request, now.wall); });
  handlers.on<control::VoteT>(
      [&](auto& vote, auto& from, Now) { ownership.handle(from.broker(), vote, now); });
  const auto exchange = [&] {
    ownership.advance(now.steady);
    stream.deliver(handlers, now);
  };

  lone.overlay.announcer().record().memory = ownership.memory();
  lone.overlay.announcer().announce(now.steady);
  membership.advance(now.steady);
  const Key key{7, 1, 0};
  const Instance earlier(membership.self().broker(), Incarnation{1});
  ownership.found(membership.hand_over({.key = key}, earlier, 0, "made", now.steady), now.wall);
  ownership.propose(
      membership.hand_over(*ownership.find(key), membership.self(), 0, "taken", now.steady),
      now.steady);

  // Paxos's two phases.
  for (int phase = 0; phase < 2; ++phase) {
    exchange();
    exchange();
    CHECK(ownership.find(key)->owner == earlier);
    REQUIRE(storage.waiting.size() == 1);
    std::exchange(storage.waiting, {}).front()("");
    stream.deliver(handlers, now);
  }
  CHECK(storage.keys.contains("vote/7.1.0"));
  CHECK(ownership.find(key)->owner == membership.self());
  CHECK(ownership.find(key)->epoch == 2);
}

}  // namespace plait::qos

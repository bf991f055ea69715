// The simulated network, under a process that only sends and listens.
#include <doctest/doctest.h>

#include "lab/sim/simulation.hpp"

namespace plait::lab::sim {
namespace {

/// Dials a broker and writes `backlog` as fast as the socket asks for it.
class Firehose : public Host {
 public:
  Firehose(Network& network, const Broker& broker) : Host(network, "firehose") {
    boot();
    dial(ConnectionId{1}, broker.address());
  }

  std::size_t backlog = 0;
  std::size_t written = 0;
  Instant deadline = never;
  std::optional<Instant> connected;
  std::optional<Instant> closed;

 private:
  void on_connected(ConnectionId connection) override {
    connected = network().now();
    mark_writable(connection);
  }
  void on_bytes(ConnectionId /*connection*/, ByteView /*bytes*/) override {}
  void on_closed(ConnectionId /*connection*/, std::string_view /*reason*/) override {
    closed = network().now();
  }
  void advance() override {}
  void poll_output(ConnectionId /*connection*/, Bytes& out) override {
    out.append(std::min(KiB, backlog - written), 'x');
    written += out.size();
  }
  [[nodiscard]] Instant next_deadline() const override { return deadline; }
};

class Hosed : public Simulation {
 public:
  Hosed() : Simulation(1) {
    shape(hose, target, {.delay = 10ms});
    run_for(0s);
  }

  Broker& target = add_broker("target");
  Firehose hose{*this, target};
};

std::uint64_t digest_of_a_run(std::uint64_t seed) {
  Simulation sim(seed);
  sim.add({.sites = {"a", "b"}, .links = {{"a", "b", 5ms, 9ms}}});
  REQUIRE(sim.converge());
  return sim.digest();
}

}  // namespace

TEST_CASE("scheduled actions run by time, then in the order of their scheduling") {
  Scheduler scheduler;
  std::string order;
  scheduler.after(2s, [&] { order += 'c'; });
  scheduler.after(1s, [&] { order += 'a'; });
  scheduler.after(1s, [&] { order += 'b'; });
  CHECK_FALSE(scheduler.run_until([&] { return order.size() == 3; }, 1500ms));
  CHECK(scheduler.elapsed() == 1500ms);
  scheduler.run_for(1s);
  CHECK(order == "abc");
}

TEST_CASE("a simulated run follows from its seed") {
  CHECK(digest_of_a_run(1) == digest_of_a_run(1));
  CHECK(digest_of_a_run(1) != digest_of_a_run(2));
}

TEST_CASE_FIXTURE(Hosed, "a simulated socket takes bytes no faster than they can leave") {
  hose.backlog = 8 * MiB;
  target.pause(1min);
  std::size_t expected = Socket::window;
  SUBCASE("to a reader that stands still") {}
  SUBCASE("at a rate") {
    channel(hose, target).shape.rate = {800'000};
    expected = 100'000;
  }
  SUBCASE("into a cut") {
    after(5ms, [&] { cut_one_way(hose, target); });
    expected = 0;
  }
  REQUIRE(run_until([&] { return hose.connected.has_value(); }));
  run_for(1s);
  CHECK(hose.written >= expected + Socket::low_water - 2 * KiB);
  CHECK(hose.written <= expected + Socket::low_water + 3 * KiB);
}

TEST_CASE_FIXTURE(Hosed, "a simulated dial hangs in a cut") {
  cut_one_way(target, hose);
  run_for(5s);
  CHECK_FALSE(hose.connected);
  heal(target, hose);
  CHECK(run_until([&] { return hose.connected.has_value(); }, 1100ms));
}

TEST_CASE_FIXTURE(Hosed, "a simulated crash resets its peers or leaves them waiting") {
  run_for(1s);
  bool told = false;
  SUBCASE("the process") {
    target.crash(Peers::reset);
    told = true;
  }
  SUBCASE("the machine") {
    target.crash(Peers::left_waiting);
  }
  run_for(1min);
  CHECK(hose.closed.has_value() == told);
}

TEST_CASE_FIXTURE(Hosed, "a process whose deadline stands still fails the simulation") {
  hose.deadline = hose.now().steady;
  CHECK_THROWS_AS(run_for(1s), Spinning);
}

}  // namespace plait::lab::sim

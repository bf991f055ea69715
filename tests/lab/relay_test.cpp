#include "lab/relay.hpp"

#include <doctest/doctest.h>

#include "lab/port.hpp"
#include "raw_socket.hpp"

using namespace plait;

namespace {

struct Relayed {
  testing::RawListener listener;
  lab::Relay relay{listener.port()};
  testing::RawSocket near{relay.address().port};
  testing::RawSocket far = listener.accept();
};

/// A busy machine can only lengthen this, so tests use it as a lower bound.
Duration time_to_pass(testing::RawSocket& from, testing::RawSocket& to, const Bytes& bytes) {
  const Instant start = std::chrono::steady_clock::now();
  from.send(bytes);
  CHECK(to.receive(bytes.size()) == bytes);
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

TEST_CASE("a delay line gives up its pieces in order, bit by bit") {
  const Instant start{1h};
  lab::DelayLine line;
  line.push(Bytes(lab::DelayLine::capacity - 1, 'x'), start + 7ms);
  line.push("y", start + 5ms);
  CHECK(line.full());
  line.pop(lab::DelayLine::capacity - 3);
  CHECK_FALSE(line.full());
  CHECK(line.front() == "xx");
  CHECK(line.next_arrival() == start + 7ms);
  line.pop(2);
  CHECK(line.next_arrival() == start + 5ms);
}

TEST_CASE_FIXTURE(Relayed,
                  "a relay keeps order through jitter, counts bytes and passes the end on") {
  relay.set_shape(lab::Relay::forward, {.delay = 1ms, .jitter = 2ms});
  Bytes sent;
  for (int i = 0; sent.size() < 2 * lab::DelayLine::capacity; ++i) sent += std::to_string(i);
  const std::jthread sender([&] {
    near.send(sent);
    near.end_output();
  });
  CHECK((far.receive() == sent));
  far.send("done");
  CHECK(near.receive(4) == "done");
  CHECK(relay.bytes(lab::Relay::forward) == sent.size());
  CHECK(relay.bytes(lab::Relay::backward) == 4);
}

TEST_CASE_FIXTURE(Relayed, "each direction of a relay has its own delay and rate") {
  relay.set_shape(lab::Relay::forward, {.delay = 30ms});
  relay.set_shape(lab::Relay::backward, {.rate = {1'000'000}});
  CHECK(time_to_pass(near, far, "x") >= 30ms);
  CHECK(time_to_pass(far, near, Bytes(10'000, 'x')) >= 80ms);
}

TEST_CASE_FIXTURE(Relayed, "bytes that a relay loses arrive when TCP would have resent them") {
  relay.set_shape(lab::Relay::forward, {.loss = 0.05});
  relay.set_shape(lab::Relay::backward, {.delay = 80ms});
  CHECK(time_to_pass(near, far, Bytes(400 * KiB, 'x')) >= 110ms);
}

TEST_CASE_FIXTURE(Relayed, "a relay that loses everything holds bytes until the loss ends") {
  relay.set_shape(lab::Relay::forward, {.loss = 1});
  near.send("held");
  CHECK_FALSE(far.has_input(20ms));
  relay.set_shape(lab::Relay::forward, {});
  CHECK(far.receive(4) == "held");
}

TEST_CASE_FIXTURE(Relayed, "a slow relay pushes back on the sender") {
  relay.set_shape(lab::Relay::forward, {.rate = {50'000}});
  const Bytes piece(64 * KiB, 'x');
  std::size_t taken = 0;
  // Waiting for bytes to come out gives the relay every chance to take more in.
  for (int round = 0; round < 10; ++round) {
    while (const std::size_t size = near.send(piece, MSG_DONTWAIT)) taken += size;
    far.receive(64);
  }
  CHECK(taken < lab::DelayLine::capacity);
  CHECK(near.send(piece, MSG_DONTWAIT) < piece.size());
}

TEST_CASE_FIXTURE(Relayed, "a cut holds bytes and dials until it heals") {
  relay.cut(lab::Relay::forward);
  near.send("held");
  testing::RawSocket late(relay.address().port);
  late.send("late");
  time_to_pass(far, near, "the other way is open");
  CHECK_FALSE(far.has_input(20ms));
  CHECK_FALSE(listener.has_caller(0ms));
  relay.heal();
  CHECK(far.receive(4) == "held");
  CHECK(listener.accept().receive(4) == "late");
}

TEST_CASE_FIXTURE(Relayed, "a reset reaches both ends, and the relay serves on") {
  relay.cut();
  near.send("lost");
  relay.reset();
  CHECK(far.receive().empty());
  CHECK(far.was_reset());
  CHECK(near.receive().empty());
  relay.heal();
  testing::RawSocket again(relay.address().port);
  testing::RawSocket answered = listener.accept();
  time_to_pass(again, answered, "again");
}

TEST_CASE("a relay ends a connection that its target refuses") {
  const lab::ReservedPort nobody;
  const lab::Relay relay(nobody.number());
  CHECK(testing::RawSocket(relay.address().port).receive().empty());
}

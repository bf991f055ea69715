#include "qos/lanes/lane_receiver.hpp"

#include <doctest/doctest.h>

#include "batches.hpp"
#include "protocol/base/limits.hpp"

namespace plait::qos {
namespace {

using Sequences = std::vector<std::uint64_t>;

Sequences drain(LaneReceiver& receiver) {
  Sequences delivered;
  for (; receiver.next() != nullptr; receiver.pop(receiver.next()->arrival.wanted.size())) {
    delivered.push_back(receiver.next()->arrival.batch->provenance().first_sequence());
  }
  return delivered;
}

LaneReceiver::Verdict offer(LaneReceiver& receiver, std::uint64_t sequence) {
  return receiver.accept(sequence, {arrival_of(sequence), {}});
}

TEST_CASE("copies that arrive as 4, 5, 3, 4 come out as 3, 4, 5") {
  LaneReceiver receiver(MiB);
  for (const std::uint64_t sequence : {0, 1, 2}) offer(receiver, sequence);
  drain(receiver);
  offer(receiver, 4);
  offer(receiver, 5);
  CHECK(drain(receiver).empty());
  offer(receiver, 3);
  CHECK(offer(receiver, 4) == LaneReceiver::Verdict::duplicate);
  CHECK(drain(receiver) == Sequences{3, 4, 5});
  CHECK(receiver.consumed() == 6);
}

TEST_CASE("a floor turns what is missing into gaps and keeps what has arrived") {
  LaneReceiver receiver(MiB);
  offer(receiver, 2);
  receiver.raise_floor(7);
  CHECK(receiver.skip_lost() == 2);
  CHECK(drain(receiver) == Sequences{2});
  CHECK(receiver.skip_lost() == 4);
  CHECK(offer(receiver, 5) == LaneReceiver::Verdict::duplicate);
}

TEST_CASE("a full receiver still takes the message that unblocks it") {
  LaneReceiver receiver(1);
  CHECK(offer(receiver, 1) == LaneReceiver::Verdict::kept);
  CHECK(offer(receiver, 2) == LaneReceiver::Verdict::no_room);
  CHECK(offer(receiver, 0) == LaneReceiver::Verdict::kept);
  CHECK(drain(receiver) == Sequences{0, 1});
}

}  // namespace
}  // namespace plait::qos

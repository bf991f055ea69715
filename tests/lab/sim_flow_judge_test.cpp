#include <doctest/doctest.h>

#include "lab/sim/flow_judge.hpp"

namespace plait::lab::sim {
namespace {

struct TwoMessages {
  TwoMessages() {
    judge.published(flow, start);
    judge.published(flow, start);
  }
  void deliver(std::initializer_list<std::size_t> numbers, Duration after = 1ms) {
    for (const std::size_t number : numbers) judge.delivered(reader, "t", number, start + after);
  }
  [[nodiscard]] std::string verdict() const {
    std::string all;
    for (const std::string& line : judge.audit()) all += line;
    return all;
  }

  Instant start{1h};
  FlowJudge judge{30s};
  FlowJudge::Flow flow = judge.add_flow();
  FlowJudge::Reader reader = judge.add_reader(flow, "r", 25ms);
};

}  // namespace

TEST_CASE_FIXTURE(TwoMessages, "the judge of flows finds each way to break the promise") {
  std::string expected;
  SUBCASE("none") {
    deliver({0, 1});
  }
  SUBCASE("late") {
    deliver({0, 1}, 26ms);
    expected = "r waited 26.0 ms for message 0, and was promised 25.0 ms";
  }
  SUBCASE("twice") {
    deliver({0, 1, 1});
    expected = "r got message 1 twice";
  }
  SUBCASE("out of order") {
    deliver({1, 0});
    expected = "r got message 0 after 1";
  }
  SUBCASE("lost") {
    deliver({1});
    expected = "r has 1 of 2 messages, and no gap";
  }
  SUBCASE("a gap after a pause") {
    judge.stopped(reader, start, start + 29s);
    judge.gap(reader, start + 31s);
    expected = "r had a gap without being stuck";
  }
  SUBCASE("a gap once it is stuck") {
    judge.stopped(reader, start, start + 31s);
    judge.gap(reader, start + 31s);
  }
  CHECK(verdict() == expected);
}

}  // namespace plait::lab::sim

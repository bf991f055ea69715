// The example for Node's `mqtt` package, against a real broker.
#include "storing_broker.hpp"

namespace plait::testing::commands {
namespace {

struct Orders : StoringBroker {
  Orders() {
    start();
    run({"topic", "set", "orders/#", "--delivery", "durable"});
  }

  /// A Node.js that is not Debian's own does not look for modules where Debian puts them.
  [[nodiscard]] lab::Command example(const std::string& mode) const {
    return {{"node", "client/examples/node/orders.js", mode,
             fmt::format("mqtt://127.0.0.1:{}", mqtt_port())},
            {"NODE_PATH=/usr/share/nodejs"}};
  }
  static std::string order(int id, int total) {
    return fmt::format(R"({{"id":{},"total":{}}})", id, total);
  }
  /// Returns the line that a subscriber prints for it.
  std::string place(int id, int total) const {
    run({"pub", "orders/eu", order(id, total)});
    return fmt::format("orders/eu {}\n", order(id, total));
  }
};

}  // namespace

TEST_CASE_FIXTURE(Orders, "Node gets only what its filter wants") {
  lab::Process node(example("filter"));
  REQUIRE(node.logs("subscribed"));
  place(1, 50);
  const std::string large = place(2, 250);
  CHECK(node.prints(large));
  CHECK(node.output() == large);
}

TEST_CASE_FIXTURE(Orders, "Node replays, and goes on where it was after its broker is killed") {
  const std::string old = place(1, 50);
  lab::Process node(example("replay"));
  CHECK(node.prints(old));
  crash_and_restart();
  const std::string later = place(2, 250);
  CHECK(node.prints(later));
  // At QoS 1 the first comes again if the broker died before it had saved the PUBACK.
  CHECK((node.output() == old + later || node.output() == old + old + later));
}

TEST_CASE_FIXTURE(Orders, "Node's workers get the jobs that waited, and again what they refuse") {
  {
    lab::Process first(example("work"));
    REQUIRE(first.logs("subscribed"));
  }
  place(1, 50);
  place(2, 0);
  place(3, 250);
  lab::Process node(example("work"));
  const std::string refusal = fmt::format("refused {}: it has no total\n", order(2, 0));
  CHECK(node.prints(refusal + refusal));
  const std::string output = node.output();
  for (const char* line : {"shipped 1\n", "shipped 3\n"}) {
    CHECK(output.find(line) != std::string::npos);
    CHECK(output.find(line) == output.rfind(line));
  }
}

}  // namespace plait::testing::commands

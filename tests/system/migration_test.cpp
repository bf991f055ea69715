// A store of each format, as earlier code wrote it. stores/README.md says what is in them.
#include "mqtt_packets.hpp"
#include "raw_socket.hpp"
#include "storing_broker.hpp"

namespace plait::testing::commands {
namespace {

struct Migrated : StoringBroker {
  Migrated() {
    std::filesystem::create_directory(data);
    const std::filesystem::path stores = PLAIT_SYSTEM_TESTS "/stores";
    for (const char* name : {"format-1-busy.db", "format-2-busy.db"}) {
      SUBCASE(name) {
        std::filesystem::copy(stores / name, data / "plait.db");
      }
    }
    start();
    // It takes a publish once its queries have resumed, and they then checkpoint in the new format.
    run({"pub", "ready", "?"});
    REQUIRE(stop() == 0);
    start();
  }

  static void expect(RawSocket& socket, const Bytes& packets) {
    CHECK(socket.receive(packets.size()) == packets);
  }
  [[nodiscard]] RawSocket resume(const std::string& id) const {
    RawSocket socket(mqtt_port());
    socket.send(mqtt::connect({id, 4, false}));
    expect(socket, mqtt::packet(0x20, mqtt::octets({1, 0})));
    return socket;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Migrated, "an old store keeps its logs, names, policies and retained messages") {
  CHECK(run({"topic", "list"}).c_str() == doctest::Contains("durable"));
  run({"pub", "t/x"}, json_lines(4, 5));
  CHECK(history(4) == json_lines(1, 5));
  CHECK(run({"sub", "t/#", "--name", "reader", "--count", "2"}) == json_lines(3, 5));
  CHECK(run({"sub", "config", "--count", "1"}) == "on\n");
  CHECK(run({"sub", "brief/#", "--count", "1"}) == "lasting\n");
}

TEST_CASE_FIXTURE(Migrated, "an old store keeps its open windows") {
  SubCommand sums(*this, {"sub", "out", "--count", "1"});
  SubCommand counts(*this, {"sub", "counted", "--count", "1"});
  run({"pub", "t/x"}, json_lines(4, 5) + json_lines(20, 21));
  run({"pub", "keys"}, "{\"ts\":2,\"k\":7}\n{\"ts\":2,\"k\":-1}\n" + json_lines(20, 21));
  CHECK(sums.final_output() == "{\"s\":10}\n");
  CHECK(counts.final_output() == "{\"n\":5001}\n");
}

TEST_CASE_FIXTURE(Migrated,
                  "an old store keeps its MQTT sessions, their queues and their exchanges") {
  RawSocket flying = resume("flying");
  expect(flying, mqtt::publish(4, {"air", "unacknowledged", 1, 1, false, true}) +
                     mqtt::publish(4, {"air", "unreceived", 2, 2, false, true}) + mqtt::pubrel(3) +
                     mqtt::publish(4, {"air", "unsent", 1, 4}));

  RawSocket sender = resume("sender");
  sender.send(mqtt::publish(4, {"both", "three", 2, 7, false, true}));
  expect(sender, mqtt::pubrec(7));
  sender.send(mqtt::pubrel(7));
  expect(sender, mqtt::pubcomp(7));
  mosquitto("pub", {"-q", "1", "-t", "both", "-m", "four"});
  for (const char* id : {"left", "right"}) {
    RawSocket waiting = resume(id);
    expect(waiting, mqtt::publish(4, {"both", "one", 1, 1}) +
                        mqtt::publish(4, {"both", "two", 2, 2}) +
                        mqtt::publish(4, {"both", "three", 2, 3}) +
                        mqtt::publish(4, {"both", "four", 1, 4}));
  }
}

TEST_CASE_FIXTURE(StoringBroker, "an old store keeps a queue that is in pages") {
  std::filesystem::create_directory(data);
  std::filesystem::copy(PLAIT_SYSTEM_TESTS "/stores/format-3-paged.db", data / "plait.db");
  start();
  std::string expected;
  for (int number = 1; number <= 80; ++number) expected += fmt::format("{:02000}\n", number);
  CHECK(mosquitto("sub", {"-i", "behind", "-c", "-q", "1", "-t", "bulk", "-C", "80"}) == expected);
}

TEST_CASE_FIXTURE(StoringBroker, "an old store keeps a work queue, its dead letters and the ids") {
  std::filesystem::create_directory(data);
  std::filesystem::copy(PLAIT_SYSTEM_TESTS "/stores/format-4-jobs.db", data / "plait.db");
  start();
  for (const char* job : {"waiting", "new"}) run({"pub", "t/x", job, "--id", job});
  CHECK(run({"sub", "t/#", "--group", "workers", "--count", "2"}) == "waiting\nnew\n");
  CHECK(run({"sub", "$dead/#", "--from", "earliest", "--count", "1"}) == "failing\n");
}

TEST_CASE_FIXTURE(StoringBroker, "an old store of an edge keeps its policies and its upload") {
  std::filesystem::create_directory(data);
  std::filesystem::copy(PLAIT_SYSTEM_TESTS "/stores/format-5-edge.db", data / "plait.db");
  lab::BrokerProcess hub(PLAIT_EXECUTABLE, "hub");
  hub.add_top_settings("data_dir = 'data'");
  hub.add_settings("[[topic]]\npattern = 't/#'\ndelivery = 'durable'");
  add_role({.edge = true});
  add_peer("hub", {"127.0.0.1", hub.port()});
  start();
  run({"pub", "t/x", "three"});
  CHECK(history(4) == "uploaded\none\ntwo\nthree\n");
  hub.start();
  CHECK(output_of(command_at(hub, {"sub", "t/#", "--from", "earliest", "--count", "3"})) ==
        "one\ntwo\nthree\n");
}

}  // namespace plait::testing::commands

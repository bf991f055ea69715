// Durable topics on a real broker with a real store.
#include <plait/client.hpp>
#include <sys/resource.h>

#include "storing_broker.hpp"

namespace plait::testing::commands {
namespace {

const std::string sum_of_times =
    "SELECT SUM(ts) AS s FROM \"t/#\" GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)";

}  // namespace

TEST_CASE_FIXTURE(StoringBroker,
                  "messages, policies, names, queries and retained messages outlive a kill") {
  start_durable();
  run({"pub", "config", "on", "--retain"});
  run({"pub", "t/x"}, json_lines(0, 5));
  CHECK(run({"sub", "t/#", "--name", "n", "--from", "earliest", "--count", "2"}) ==
        json_lines(0, 2));
  run({"query", "create", "q", sum_of_times, "--into", "out", "--from", "earliest", "--idle",
       "1h"});
  crash_and_restart();

  CHECK(run({"sub", "config", "--count", "1"}) == "on\n");
  CHECK(run({"topic", "list"}).c_str() == doctest::Contains("durable, 7d"));
  SubCommand sums(*this, {"sub", "out", "--count", "1"});
  run({"pub", "t/x"}, json_lines(5, 12));
  CHECK(sums.final_output() == "{\"s\":45}\n");
  CHECK(run({"sub", "t/#", "--name", "n", "--count", "10"}) == json_lines(2, 12));
  CHECK(run({"query", "run", sum_of_times, "--from", "1h", "--until", "now"}) ==
        "{\"s\":45}\n{\"s\":21}\n");

  const std::string told = lab::run(command_at(*this, {"sub", "t/#", "--from", "earliest",
                                                       "--count", "11", "--position"}))
                               .errors;
  const std::size_t start = told.find("pos.");
  CHECK(run({"sub", "t/#", "--from", told.substr(start, told.size() - start - 1), "--count",
             "1"}) == json_lines(11, 12));
}

TEST_CASE_FIXTURE(StoringBroker,
                  "an MQTT session keeps its subscriptions and its queue through a restart") {
  start_durable();
  const Words session{"-i", "meter", "-c", "-q", "2", "-t", "t/x", "-t", "plain"};
  const auto as_meter = [&](Words more) {
    more.insert(more.end(), session.begin(), session.end());
    return mosquitto("sub", more);
  };
  as_meter({"-E"});
  mosquitto("pub", {"-q", "2", "-t", "plain", "-m", "first"});
  mosquitto("pub", {"-q", "1", "-t", "t/x", "-m", "second"});
  REQUIRE(stop() == 0);
  start();
  mosquitto("pub", {"-q", "1", "-t", "t/x", "-m", "third"});
  crash_and_restart();
  // Its QoS 2 message is handed over only after the exchange, so the order is the client's to
  // choose.
  const std::string got = as_meter({"-C", "3"});
  CHECK(got.size() == std::string_view("first\nsecond\nthird\n").size());
  CHECK(got.find("first\n") != std::string::npos);
  CHECK(got.find("second\n") < got.find("third\n"));
}

TEST_CASE_FIXTURE(
    StoringBroker,
    "a disk that fills in mid-write refuses durable publishes, and loses nothing acknowledged") {
  start_durable();
  const auto limit_files = [&](rlim_t size) {
    const rlimit limit{size, RLIM_INFINITY};
    REQUIRE(::prlimit(process().pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  };
  limit_files(1 * MiB);
  Client client(address());
  std::string acknowledged;
  std::string refusal;
  for (int n = 0; n < 100 && refusal.empty(); ++n) {
    const std::string payload = fmt::format("{:100000}", n);
    client.publish("t/x", payload);
    try {
      if (client.flush(lab::default_timeout)) acknowledged += payload + '\n';
    } catch (const Refused& error) {
      refusal = error.what();
    }
  }
  CHECK(refusal.c_str() ==
        doctest::Contains("cannot write to its store: disk I/O error (the disk may be full)"));
  SubCommand other(*this, {"sub", "plain", "--count", "1"});
  run({"pub", "plain", "carried"});
  CHECK(other.final_output() == "carried\n");

  limit_files(RLIM_INFINITY);
  run({"pub", "t/x", "recovered"});
  acknowledged += "recovered\n";
  crash_and_restart();
  CHECK((history(std::ranges::count(acknowledged, '\n')) == acknowledged));
}

TEST_CASE_FIXTURE(StoringBroker,
                  "a running broker is backed up, and restored into an empty folder") {
  start_durable();
  run({"pub", "t/x"}, json_lines(0, 3));
  run({"backup", path() / "copy", "--data-dir", data});
  run({"pub", "t/x"}, json_lines(3, 6));
  const std::string told = lab::run(command_at(*this, {"sub", "t/#", "--from", "earliest",
                                                       "--count", "6", "--position"}))
                               .errors;
  check_fails(plait_command({"restore", path() / "copy", "--data-dir", data}), 1, "locked");
  kill();
  std::filesystem::remove_all(data);
  run({"restore", path() / "copy", "--data-dir", data});
  start();
  CHECK(history(3) == json_lines(0, 3));

  // A reader from before the restore is warned, and misses nothing that comes after it.
  run({"pub", "t/x"}, json_lines(6, 8));
  const std::size_t start = told.find("pos.");
  const lab::Outcome resumed =
      lab::run(command_at(*this, {"sub", "t/#", "--from",
                                  told.substr(start, told.size() - start - 1), "--count", "2"}));
  CHECK(resumed.output == json_lines(6, 8));
  CHECK(resumed.errors.c_str() == doctest::Contains("may have been lost"));
}

TEST_CASE_FIXTURE(StoringBroker, "the commands that would delete history need --force") {
  start_durable();
  run({"pub", "t/x"}, json_lines(0, 3));
  crash_and_restart();
  check_fails(command_at(*this, {"topic", "set", "t/#", "--retention", "1s"}), 1, "about 3 stored");
  check_fails(command_at(*this, {"retire", "solo"}), 1, "would be lost");
  CHECK(history(3) == json_lines(0, 3));
  CHECK(lab::run(command_at(*this, {"drain"})).errors.c_str() ==
        doctest::Contains("only it holds the log of t/# from solo"));
  run({"topic", "set", "t/#", "--retention", "1s", "--force"});
  CHECK(lab::eventually(
      [&] { return run({"status", "--json"}).find(R"("bytes":0)") != std::string::npos; }));
  CHECK(lab::run(command_at(*this, {"retire", "solo"})).errors.c_str() ==
        doctest::Contains("broker solo is retired"));
}

TEST_CASE_FIXTURE(StoringBroker, "an export holds each message once, however often it is killed") {
  start_durable();
  const Words words{"export",      "t/#",   "--dir",  path() / "out",
                    "--roll-size", "20KiB", "--roll", "50ms"};
  const std::string all = json_lines(0, 30'000);
  run({"pub", "t/x"}, all);
  for (std::size_t part = 1; part <= 4; ++part) {
    const SubCommand exporter(*this, words);
    REQUIRE(lab::eventually([&] { return exported().size() >= part * all.size() / 4; }));
  }
  CHECK((exported() == all));
  check_fails(command_at(*this, {"export", "t/y", "--dir", path() / "out"}), 2, "another export");
}

TEST_CASE_FIXTURE(StoringBroker, "an export keeps long integers, and what it cannot read") {
  start_durable();
  const std::string ids = R"({"sim":89882390000123456789012,"of":[-89882390000123456789013]})";
  run({"pub", "t/x"}, ids + "\n{\"v\":ovf}\n");
  run({"export", "t/#", "--dir", path() / "out", "--count", "2"});
  CHECK(exported().starts_with(ids + "\n" + R"({"topic":"t/x","payload":"{\"v\":ovf}")"));
}

TEST_CASE_FIXTURE(StoringBroker,
                  "a replay that its application leaves waiting is held back, not dropped") {
  start_durable();
  Client client(address());
  constexpr int count = 400;
  for (int n = 0; n < count; ++n) client.publish("t/x", fmt::format("{:100000}", n));
  REQUIRE(client.flush(lab::default_timeout));
  std::array replays{client.subscribe("t/#", {.from = "earliest"}),
                     client.subscribe("t/#", {.from = "earliest"})};
  for (Subscription& replay : replays) {
    for (int n = 0; n < count; ++n) {
      const std::optional<Message> message = replay.next(lab::default_timeout);
      REQUIRE((message && message->payload() == fmt::format("{:100000}", n)));
    }
  }
}

TEST_CASE_FIXTURE(StoringBroker, "the store of format 1 opens whole") {
  std::filesystem::create_directory(data);
  std::filesystem::copy(PLAIT_SYSTEM_TESTS "/stores/format-1.db", data / "plait.db");
  start();
  CHECK(history(3) == json_lines(1, 4));
  CHECK(run({"sub", "t/#", "--name", "reader", "--count", "1"}) == json_lines(3, 4));
  CHECK(run({"sub", "config", "--count", "1"}) == "on\n");
  CHECK(mosquitto("sub", {"-i", "meter", "-c", "-q", "1", "-t", "plain", "-C", "1"}) == "queued\n");
  SubCommand sums(*this, {"sub", "out", "--count", "1"});
  run({"pub", "t/x"}, json_lines(4, 5) + json_lines(20, 21));
  CHECK(sums.final_output() == "{\"s\":10}\n");
}

}  // namespace plait::testing::commands

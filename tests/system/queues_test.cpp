// Work queues on a real broker, through the commands and Mosquitto's clients.
#include <boost/json/parse.hpp>
#include <plait/client.hpp>

#include "storing_broker.hpp"

namespace plait::testing::commands {

TEST_CASE_FIXTURE(StoringBroker, "a queue keeps its jobs through a SIGKILL, and says how many") {
  start_durable();
  CHECK(run({"group", "list"}) == "There is no work queue.\n");
  run({"sub", "t/#", "--group", "workers", "--idle", "1ms"});
  run({"pub", "t/x", "--file", "-"}, json_lines(0, 100));
  crash_and_restart();

  const auto queue = boost::json::parse(run({"group", "show", "workers", "--json"}));
  CHECK(queue.at("pattern") == "t/#");
  CHECK(queue.at("backlog") == 100);
  CHECK(queue.at("members").as_array().empty());
  CHECK(run({"group", "list"}).c_str() == doctest::Contains("workers  t/#      running  100"));
  CHECK(Client(address()).request("metrics").c_str() ==
        doctest::Contains(R"(plait_queue_backlog{group="workers",pattern="t/#"} 100)"));

  CHECK(run({"sub", "t/#", "--group", "workers", "--count", "90"}) == json_lines(0, 90));
  CHECK(mosquitto("sub", {"-t", "$share/workers/t/#", "-q", "1", "-C", "10"}) ==
        json_lines(90, 100));

  check_fails(command_at(*this, {"group", "rm", "nobody"}), 2, "no work queue called \"nobody\"");
  run({"group", "rm", "workers"});
  CHECK(run({"group", "list", "--json"}) == "[]\n");
}

TEST_CASE_FIXTURE(StoringBroker, "a group with queues on two patterns needs the pattern named") {
  start_durable();
  for (const char* pattern : {"t/a", "t/b"}) run({"sub", pattern, "--group", "w", "--idle", "1ms"});
  check_fails(command_at(*this, {"group", "rm", "w"}), 2, "give the pattern too");
  run({"group", "rm", "w", "t/a"});
  CHECK(boost::json::parse(run({"group", "show", "w", "--json"})).at("pattern") == "t/b");
}

TEST_CASE_FIXTURE(StoringBroker, "a wrong ack_timeout or max_deliveries changes nothing") {
  start_durable();
  check_fails(command_at(*this, {"topic", "set", "t/#", "--ack-timeout", "0s"}), 2, "10ms to 30d");
  check_fails(command_at(*this, {"topic", "set", "t/#", "--max-deliveries", "0"}), 2, "from 1 to");
  check_fails(command_at(*this, {"topic", "set", "u", "--ack-timeout", "1s"}), 2, "only a durable");
  const auto topics = boost::json::parse(run({"topic", "list", "--json"}));
  CHECK(topics.as_array().size() == 1);
  CHECK(topics.at(0).at("ack_timeout") == "30s");
  CHECK(topics.at(0).at("max_deliveries") == 5);
}

}  // namespace plait::testing::commands

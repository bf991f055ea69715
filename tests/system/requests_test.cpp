// Request and reply through a real broker, with MQTT 5 clients as either party.
#include <plait/client.hpp>

#include "commands.hpp"
#include "journal.hpp"
#include "secured.hpp"

namespace plait::testing::commands {

TEST_CASE("requests: a shell command answers the CLI and an MQTT 5 requester") {
  const LoneBroker broker;
  SubCommand service(broker,
                     {"sub", "shout", "--exec", "tr a-z A-Z; echo", "--reply", "--count", "2"});
  CHECK(output_of(command_at(broker, {"request", "shout", "hello"})) == "HELLO\n");
  CHECK(output_of({{"mosquitto_rr", "-h", "127.0.0.1", "-p", std::to_string(broker.mqtt_port()),
                    "-t", "shout", "-e", "back", "-m", "there"}}) == "THERE\n");
  CHECK(service.final_output() == "");
}

TEST_CASE("requests: an MQTT 5 client answers") {
  const LoneBroker broker;
  lab::Process responder({{"/usr/bin/python3", PLAIT_SYSTEM_TESTS "/paho_responder.py", "tcp",
                           std::to_string(broker.mqtt_port())}});
  REQUIRE(responder.prints("subscribed"));
  CHECK(output_of(command_at(broker, {"request", "ask/a", "abc", "--attr", "urgent=true",
                                      "--content-type", "text/plain"})) == "cba\n");
}

TEST_CASE("requests: nobody listens, or nobody answers") {
  const LoneBroker broker;
  check_fails(command_at(broker, {"request", "void", "x", "--timeout", "1h"}), 1, "nobody listens");
  const SubCommand mute(broker, {"sub", "mute"});
  check_fails(command_at(broker, {"request", "mute", "x", "--timeout", "50ms"}), 1, "no reply");
}

TEST_CASE("requests: a handler asks while more than a window of its own messages waits") {
  const LoneBroker broker;
  Client service(broker.address());
  const Subscription echo =
      service.subscribe("echo", [&](const Message& request) { service.reply(request, "ok"); });
  REQUIRE(echo.wait_confirmed(lab::default_timeout));

  Journal replies;
  Client worker(broker.address());
  const Subscription work = worker.subscribe("work", [&](const Message&) {
    CHECK(service.flush(lab::default_timeout));
    replies.add(worker.ask("echo", "", lab::default_timeout).payload());
  });
  REQUIRE(work.wait_confirmed(lab::default_timeout));
  for (int n = 0; n < 100; ++n) service.publish("work", std::string(100 * KiB, 'x'));
  CHECK(replies.wait_for(100) == Journal::Lines(100, "ok"));
}

TEST_CASE("requests: rules that forbid the reply topic are named, and another prefix works") {
  const LoneBroker broker(user_table("ann", "secret") +
                          "[[rule]]\nusers = ['ann']\nallow = ['publish', 'subscribe']\n"
                          "pattern = 'ann/#'\n");
  ClientOptions options{.brokers = {broker.address()}, .user = "ann", .password = "secret"};
  CHECK_THROWS_WITH_AS(Client(options).ask("ann/echo", ""), doctest::Contains("_replies/"),
                       Refused);
  options.reply_prefix = "ann/replies";
  Client client(options);
  const Subscription echo =
      client.subscribe("ann/echo", [&](const Message& request) { client.reply(request, "ok"); });
  CHECK(client.ask("ann/echo", "").payload() == "ok");
}

}  // namespace plait::testing::commands

// Shell commands and SDK programs as workers, on a real broker with a real store.
#include <csignal>
#include <iterator>
#include <set>
#include <sstream>

#include <plait/client.hpp>

#include "storing_broker.hpp"

namespace plait::testing::commands {
namespace {

std::string numbers(int first, int end) {
  std::string lines;
  for (int n = first; n < end; ++n) lines += fmt::format("{}\n", n);
  return lines;
}

std::string sorted_numbers(const std::string& lines) {
  std::istringstream stream(lines);
  std::string sorted;
  for (const int n : std::multiset<int>{std::istream_iterator<int>(stream), {}})
    sorted += numbers(n, n + 1);
  return sorted;
}

struct Workshop : StoringBroker {
  Workshop() { start_durable(); }

  /// A shell script in which $0 is `plait`.
  [[nodiscard]] lab::Command script(const std::string& text) const {
    lab::Command command = command_at(*this, {});
    command.arguments.insert(command.arguments.begin(), {"sh", "-c", text});
    return command;
  }

  static Words member(Words more) {
    more.insert(more.begin(), {"sub", "t/#", "--group", "g", "--from", "earliest"});
    return more;
  }

  /// Takes the jobs that the queue should still have. A last one is published now, and a job too
  /// many would take its place or that of another.
  [[nodiscard]] std::string rest_of_queue(std::size_t expected) const {
    run({"pub", "t/x", "9999"});
    std::string rest = run(member({"--count", std::to_string(expected + 1)}));
    const std::size_t last = rest.find("9999\n");
    REQUIRE(last != std::string::npos);
    return rest.erase(last, 5);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Workshop,
                  "--exec passes a message as data, whether or not the command reads it") {
  SubCommand sub(
      *this,
      {"sub", "p/#", "--count", "3", "--exec",
       R"(echo "$PLAIT_TOPIC $PLAIT_TRIES"; case $PLAIT_TOPIC in p/big) exit 3;; esac; cat)"});
  Client client(address());
  client.publish("p/big", std::string(900 * KiB, 'x'));
  REQUIRE(sub.prints("p/big"));
  client.publish("p/$(echo no)", "`echo no`\n");
  client.publish("p/$(echo no)", "");
  CHECK(sub.final_output() == "p/big 0\np/$(echo no) 0\n`echo no`\np/$(echo no) 0\n");
  CHECK(sub.errors() == "subscribed\n\"p/big\": the command ended with status 3\n");
}

TEST_CASE_FIXTURE(Workshop, "a named subscriber resumes at the message whose command failed") {
  run({"pub", "t/x"}, numbers(1, 101));
  const lab::Outcome failed =
      lab::run(command_at(*this, {"sub", "t/#", "--name", "n", "--from", "earliest", "--exec",
                                  "n=$(cat); [ $n != 6 ] && echo $n"}));
  CHECK(failed.status == 1);
  CHECK(failed.output == numbers(1, 6));
  CHECK(run({"sub", "t/#", "--name", "n", "--count", "95"}) == numbers(6, 101));
}

TEST_CASE_FIXTURE(Workshop,
                  "a named subscriber does not pass the lines that a pipe's reader left") {
  run({"pub", "t/x"}, numbers(1, 101));
  const std::string sub = R"("$0" sub 't/#' --name n --from earliest )";
  const std::string reader = " | while read n; do [ $n = 6 ] && exit; echo $n; done";
  CHECK(output_of(script(sub + reader)) == numbers(1, 6));
  CHECK(output_of(script(sub + "--count 100" + reader)) == numbers(1, 6));
  CHECK(output_of(script(sub + "--count 50 | cat")) == numbers(1, 51));
  CHECK(output_of(script(sub + "--count 1")) == "51\n");
}

TEST_CASE_FIXTURE(Workshop, "queue: --count takes that many jobs, and leaves the rest") {
  run({"pub", "t/x"}, numbers(0, 2000));
  CHECK(run(member({"--count", "1", "--json"})).c_str() == doctest::Contains(R"("tries":1)"));
  const std::string taken = run(member({"--count", "999"}));
  CHECK(sorted_numbers(taken + rest_of_queue(1000)) == numbers(1, 2000));
}

TEST_CASE_FIXTURE(Workshop, "queue: a signal lets the command finish, and its job counts") {
  run({"pub", "t/x"}, numbers(0, 5));
  const std::string go = path() / "go";
  SubCommand sub(
      *this, member({"--exec", fmt::format("cat; until [ -e '{}' ]; do sleep 0.01; done", go)}));
  REQUIRE(sub.prints("0"));
  sub.signal(SIGINT);
  write("go", "");
  CHECK(sub.final_output() == "0");
  CHECK(sorted_numbers(rest_of_queue(4)) == numbers(1, 5));
}

TEST_CASE_FIXTURE(Workshop, "queue: a job whose command fails is tried again") {
  run({"pub", "t/x", "job"});
  CHECK(run(member({"--count", "2", "--exec", "echo $PLAIT_TRIES; [ $PLAIT_TRIES = 2 ]"})) ==
        "1\n2\n");
  CHECK(rest_of_queue(0) == "");
}

TEST_CASE_FIXTURE(Workshop, "queue: a program that never calls ack() gets no job twice") {
  run({"pub", "t/x"}, numbers(0, 300));
  std::string taken;
  for (int round = 0; round < 3; ++round) {
    Client client(address());
    Subscription jobs = client.subscribe("t/#", {.group = "g", .from = "earliest"});
    for (int n = 0; n < 50; ++n)
      taken += fmt::format("{}\n", jobs.next(lab::default_timeout).value().payload());
  }
  CHECK(sorted_numbers(taken + rest_of_queue(150)) == numbers(0, 300));
}

TEST_CASE_FIXTURE(Workshop, "queue: a command may run for longer than the ack_timeout") {
  run({"topic", "set", "t/#", "--delivery", "durable", "--ack-timeout", "1s", "--max-deliveries",
       "1"});
  run({"pub", "t/x", "job"});
  run(member({"--count", "1", "--exec", "sleep 2; exit 7"}));
  CHECK(run({"sub", "$dead/#", "--from", "earliest", "--count", "1", "--json"}).c_str() ==
        doctest::Contains("the command ended with status 7"));
}

TEST_CASE_FIXTURE(Workshop, "ids: a file that is published twice arrives once") {
  const Words publish{"pub", "t/x", "--id", "ts/{ts}"};
  run(publish, json_lines(0, 3));
  CHECK(lab::run(command_at(*this, publish, json_lines(0, 5))).errors ==
        "left out, as published before: 3\n");
  run({"pub", "t/x", "again", "--id", "ts/4"});
  run({"pub", "t/x", "last"});
  CHECK(history(6) == json_lines(0, 5) + "last\n");
  check_fails(command_at(*this, publish, "{}\n"), 2, "it has no \"ts\" for its id");
  check_fails(command_at(*this, {"pub", "t/x", "--id", "one"}, "a\nb\n"), 2, "an id of its own");
}

}  // namespace plait::testing::commands

// Running `plait` and judging what it says.
#pragma once

#include <algorithm>

#include <doctest/doctest.h>

#include "fixtures.hpp"

namespace plait::testing::commands {

using Words = std::vector<std::string>;

inline lab::Command command_at(const lab::BrokerProcess& broker, Words words,
                               std::optional<std::string> input = "") {
  lab::Command command = plait_command(std::move(words));
  command.environment = {"PLAIT_BROKER=" + broker.address()};
  command.input = std::move(input);
  return command;
}

/// Runs a command that has to succeed, and gives its output.
inline std::string output_of(const lab::Command& command) {
  const lab::Outcome outcome = lab::run(command);
  CAPTURE(outcome.errors);
  CHECK(outcome.status == 0);
  return outcome.output;
}

inline void check_fails(const lab::Command& command, int status, const char* cause) {
  const lab::Outcome outcome = lab::run(command);
  CHECK(outcome.status == status);
  CHECK(outcome.output == "");
  CHECK(outcome.errors.c_str() == doctest::Contains(cause));
  CHECK(std::ranges::count(outcome.errors, '\n') == 1);
}

class SubCommand : public lab::Process {
 public:
  SubCommand(const lab::BrokerProcess& broker, Words words)
      : Process(command_at(broker, std::move(words))) {
    REQUIRE(logs("subscribed\n"));
  }

  std::string final_output() {
    CHECK(wait() == 0);
    return output();
  }
};

}  // namespace plait::testing::commands

// A steady numbered stream across a small mesh, for the tests of budgets.
#pragma once

#include "scenario.hpp"

namespace plait::testing {

class Budgeted : public Scenario {
 public:
  static constexpr Duration spacing = 5ms;

  /// Four sites: 10 ms from a to b, and 15 ms between all others.
  void start_mesh() {
    build({"ab", "ac", "ad", "bc", "bd", "cd"}, {.delay = 15ms});
    shape(at('a'), at('b'), {.delay = 10ms});
    REQUIRE(converge());
    run_for(2s);
  }

  /// Publishes on "t" at a for that long, 200 times a second.
  void stream(Duration length) {
    if (publisher_ == nullptr) publisher_ = &connect('a');
    for (Duration done{}; done < length; done += spacing) {
      publisher_->publish("t", std::to_string(sent++));
      run_for(spacing);
    }
  }

  boost::json::value route_to(char name, const std::string& topic = "t") {
    return ask('a', "route", {"topic", topic, "to", std::string(1, name)});
  }

  static std::size_t later_than(Duration budget, const Inbox& inbox) {
    return std::ranges::count_if(
        inbox.messages, [&](const Message& message) { return message.latency() > budget; });
  }

  std::size_t sent = 0;

 private:
  Client* publisher_ = nullptr;
};

}  // namespace plait::testing

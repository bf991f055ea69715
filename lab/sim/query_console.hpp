// Commands on queries in a simulation, each answered before the call returns.
#pragma once

#include <boost/json/parse.hpp>

#include "lab/sim/simulation.hpp"

namespace plait::lab::sim {

class QueryConsole {
 public:
  QueryConsole(Simulation& sim, const Broker& broker)
      : sim_(sim), client_(sim.add_client(broker)) {}

  /// Throws std::runtime_error unless the command is done.
  boost::json::value ask(std::string command, std::vector<std::string> arguments = {}) {
    client::Answered answer{.text = "no answer to " + command};
    client_.on_event = [&](const client::Event& event) {
      if (const auto* answered = std::get_if<client::Answered>(&event)) answer = *answered;
    };
    if (sim_.run_until([&] { return client_.connected(); })) {
      client_.request(std::move(command), std::move(arguments));
      std::ignore = sim_.run_until([&] { return answer.outcome.has_value(); });
    }
    client_.on_event = nullptr;
    if (answer.outcome != wire::Outcome::done) throw std::runtime_error(answer.text);
    return boost::json::parse(answer.text);
  }

  /// Its results go to "out/NAME". Only events close its windows.
  void create(const std::string& name, const std::string& sql, const std::string& on = {}) {
    ask("query create", {"name", name, "sql", sql, "into", "out/" + name, "lateness", "0s", "idle",
                         "1h", "on", on});
  }

  boost::json::array list() { return ask("query list").as_array(); }
  /// Every query runs, and has a backup that could take over unless it is at an edge.
  bool all_protected() {
    return std::ranges::all_of(list(), [](const boost::json::value& query) {
      return query.at("state") == "running" &&
             (query.at("protected") == true ||
              query.at_pointer("/parts/0/voters").as_array().empty());
    });
  }

 private:
  Simulation& sim_;
  Client& client_;
};

}  // namespace plait::lab::sim

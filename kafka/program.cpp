#include "kafka/program.hpp"

#include <atomic>
#include <thread>

#include <fmt/format.h>

#include "kafka/inward.hpp"
#include "kafka/outward.hpp"
#include "kafka/stop.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {
namespace {

constexpr std::string_view help = R"(Usage: plait-kafka --config FILE [--check]

Copies messages between Plait and Kafka, until SIGTERM or SIGINT.

Options:
  --config FILE  The settings, in TOML; kafka.md in the manual has the keys
  --check        Only read the settings
  --version      Show the version
  --help         Show this
)";

struct Options {
  std::string_view file;
  bool check = false;
};

Options parse_options(const std::vector<std::string_view>& words) {
  constexpr auto known =
      std::to_array<std::string_view>({"--config", "--check", "--version", "--help"});
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string_view name = word->substr(0, word->find('='));
    if (*word == "--check") {
      options.check = true;
    } else if (name != "--config") {
      throw protocol::InputError(fmt::format("unknown argument {}{}", protocol::quote(*word),
                                             protocol::suggestion(name, known)));
    } else if (!options.file.empty()) {
      throw protocol::InputError("--config is given twice");
    } else if (name != *word) {
      options.file = word->substr(name.size() + 1);
    } else if (word + 1 != words.end()) {
      options.file = *++word;
    }
  }
  if (options.file.empty()) throw protocol::InputError("name the settings with --config FILE");
  return options;
}

/// No route copies anything until all have reached both sides.
int run_routes(const Settings& settings) {
  std::vector<std::unique_ptr<Route>> routes;
  const auto add = [&]<class Kind>(std::type_identity<Kind>, const auto& route) {
    try {
      if (!stop_requested()) routes.push_back(std::make_unique<Kind>(settings, route));
    } catch (const std::runtime_error& error) {
      if (!stop_requested()) throw Error(fmt::format("route {}: {}", route.name, error.what()));
    }
  };
  // These come first, as Kafka may create their topics for them.
  for (const OutwardRoute& route : settings.outward) add(std::type_identity<Outward>(), route);
  for (const InwardRoute& route : settings.inward) add(std::type_identity<Inward>(), route);
  if (stop_requested()) return 0;

  tell(fmt::format("copying on {} route{}", routes.size(), routes.size() == 1 ? "" : "s"));
  std::atomic<int> status = 0;
  std::vector<std::jthread> threads;
  try {
    for (std::unique_ptr<Route>& each : routes) {
      threads.emplace_back([&status, route = std::move(each)] {
        try {
          route->run();
        } catch (const std::exception& error) {
          route->log().tell(error.what());
          status = 1;
          request_stop();
        }
      });
    }
  } catch (const std::system_error&) {
    request_stop();
    throw;
  }
  threads.clear();
  return status;
}

}  // namespace

int run_program(const std::vector<std::string_view>& arguments) {
  try {
    if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
      fmt::print("{}", help);
      return 0;
    }
    if (std::ranges::count(arguments, "--version") > 0) {
      fmt::print("plait-kafka {}\n", PLAIT_VERSION);
      return 0;
    }
    const Options options = parse_options(arguments);
    const Settings settings = load_settings(options.file);
    if (options.check) {
      fmt::print("{} is valid\n", protocol::printable(options.file));
      return 0;
    }
    catch_stop_signals();
    return run_routes(settings);
  } catch (const protocol::InputError& error) {
    tell(error.what());
    return 2;
  } catch (const std::exception& error) {
    tell(error.what());
    return 1;
  }
}

}  // namespace plait::kafka

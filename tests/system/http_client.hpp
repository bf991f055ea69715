// curl, as the client of a broker's HTTP API.
#pragma once

#include <boost/json/parse.hpp>

#include "secured.hpp"

namespace plait::testing {

using Words = std::vector<std::string>;

inline lab::Command curl(std::uint16_t port, std::string_view target, const Words& options = {},
                         std::string_view scheme = "http") {
  lab::Command command{{"curl", "--disable", "--silent", "--no-buffer", "--noproxy", "*",
                        fmt::format("{}://127.0.0.1:{}{}", scheme, port, target)}};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  return command;
}

struct Fetched {
  std::string status;
  std::string body;

  [[nodiscard]] boost::json::value json() const { return boost::json::parse(body); }
};

inline Fetched fetch(std::uint16_t port, std::string_view target, Words options = {},
                     std::string_view scheme = "http") {
  options.insert(options.end(), {"--write-out", "%{stderr}%{http_code}"});
  lab::Outcome outcome = lab::run(curl(port, target, options, scheme));
  return {std::move(outcome.errors), std::move(outcome.output)};
}

}  // namespace plait::testing

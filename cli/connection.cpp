#include "cli/connection.hpp"

#include <cstdlib>
#include <ranges>

#include <fmt/core.h>

#include "cli/output.hpp"
#include "config/records/line_reader.hpp"
#include "protocol/address.hpp"
#include "protocol/text.hpp"
#include "protocol/units.hpp"

namespace plait::cli {
namespace {

std::vector<std::string> chosen_brokers(const Arguments& arguments) {
  if (arguments.has(broker_option.name)) return arguments.parsed(broker_option.name, parse_brokers);
  const char* const list = std::getenv("PLAIT_BROKER");
  if (list == nullptr || *list == '\0') return ClientOptions{}.brokers;
  try {
    return parse_brokers(list);
  } catch (const protocol::InputError& error) {
    throw protocol::InputError(fmt::format("PLAIT_BROKER: {}", error.what()));
  }
}

std::string connection_news(const ConnectionEvent& event) {
  if (!event.connected) {
    return fmt::format("lost the connection to {} ({}); reconnecting", event.address, event.reason);
  }
  return fmt::format("reconnected to {} at {}, {}", event.broker, event.address,
                     event.resumed ? "with nothing lost" : "in a new session");
}

}  // namespace

std::vector<std::string> parse_brokers(std::string_view list) {
  if (list.empty()) throw protocol::InputError("expected HOST:PORT but found nothing");
  std::vector<std::string> brokers;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view address = config::trimmed({part.begin(), part.end()});
    brokers.push_back(protocol::Address::parse(address).to_string());
  }
  return brokers;
}

ClientOptions client_options(const Arguments& arguments, std::string_view command) {
  ClientOptions options{.brokers = chosen_brokers(arguments),
                        .name = fmt::format("plait {}", command)};
  if (arguments.has(wait_option.name)) {
    const Duration wait = arguments.parsed(wait_option.name, protocol::parse_duration);
    options.wait_for_broker = wait > 0s;
    if (options.wait_for_broker) options.connect_timeout = wait;
  }
  options.on_connection = [was_connected = false](const ConnectionEvent& event) mutable {
    if (was_connected) tell(protocol::printable(connection_news(event)));
    was_connected = was_connected || event.connected;
  };
  options.on_error = [](const Error& error) { tell(protocol::printable(error.what())); };
  return options;
}

}  // namespace plait::cli

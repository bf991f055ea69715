#include "kafka/route.hpp"

#include <fmt/format.h>

namespace plait::kafka {
namespace {

Client connect_to_plait(ClientOptions options, std::string name, const Log& log) {
  options.name = std::move(name);
  // A route has waited for its answers by then.
  options.close_timeout = 0s;
  // What goes wrong before the first connection is thrown.
  const auto was_connected = std::make_shared<bool>(false);
  options.on_connection = [&log, was_connected](const ConnectionEvent& event) {
    if (*was_connected) {
      log.tell(event.connected ? fmt::format("connected to Plait at {}", event.address)
                               : fmt::format("lost Plait at {} ({}); trying again", event.address,
                                             event.reason));
    }
    *was_connected = *was_connected || event.connected;
  };
  options.on_error = [&log, was_connected](const Error& error) {
    if (*was_connected) log.tell(error.what());
  };
  try {
    return Client(std::move(options));
  } catch (const Error& error) {
    throw Error(fmt::format("Plait: {}", error.what()));
  }
}

}  // namespace

Route::Route(const Settings& settings, const std::string& name)
    : log_(name),
      client_(
          connect_to_plait(settings.plait, fmt::format("plait-kafka {}", settings.name), log_)) {}

}  // namespace plait::kafka

// A client's beginning and end, and its administrative requests.
#include <span>

#include "boundary.hpp"

using namespace plait::c;
using std::chrono::nanoseconds;

namespace {

void tell_connection(plait_connection_handler handler, void* context,
                     const plait::ConnectionEvent& event) {
  const plait_connection connection{event.connected, event.address.c_str(), event.broker.c_str(),
                                    event.resumed,   event.reason.c_str(),  event.handed_over};
  handler(context, &connection);
}

plait::ClientOptions client_options(const plait_client_options& given) {
  plait::ClientOptions options{.brokers = {},
                               .name = or_empty(given.name),
                               .connect_timeout = nanoseconds(given.connect_timeout),
                               .wait_for_broker = given.wait_for_broker,
                               .close_timeout = nanoseconds(given.close_timeout),
                               .user = or_empty(given.user),
                               .password = or_empty(given.password),
                               .follow_handovers = given.follow_handovers};
  if (given.reply_prefix) options.reply_prefix = given.reply_prefix;
  if (given.broker_count > 0) required(given.brokers, "the list of brokers");
  for (const char* broker : std::span(given.brokers, given.broker_count))
    options.brokers.emplace_back(required(broker, "a broker's address"));
  if (given.tls || given.ca || given.cert || given.key || given.crl) {
    options.tls = {or_empty(given.ca), or_empty(given.cert), or_empty(given.key),
                   or_empty(given.crl)};
  }
  if (const auto handler = given.on_connection) {
    options.on_connection = [handler, context = given.context](const auto& event) {
      tell_connection(handler, context, event);
    };
  }
  if (const auto handler = given.on_error) {
    options.on_error = [handler, context = given.context](const plait::Error& error) {
      handler(context, status_of(error), error.what());
    };
  }
  return options;
}

}  // namespace

plait_client_options plait_client_defaults() {
  static const plait::ClientOptions defaults;
  static const char* const broker = defaults.brokers.front().c_str();
  return {.brokers = &broker,
          .broker_count = 1,
          .connect_timeout = defaults.connect_timeout.count(),
          .close_timeout = defaults.close_timeout.count(),
          .follow_handovers = defaults.follow_handovers};
}

plait_status plait_connect(const plait_client_options* options, plait_client** client) {
  return guarded([&] {
    plait_client*& made = cleared(client);
    made = new plait_client{
        plait::Client(client_options(options ? *options : plait_client_defaults()))};
  });
}

plait_status plait_get_connection(plait_client* client, plait_connection_handler handler,
                                  void* context) {
  return guarded([&] {
    tell_connection(required(handler, "the handler"), context,
                    required(client, "the client")->client.connection());
  });
}

plait_status plait_close(plait_client* client, plait_duration timeout, uint64_t* unacknowledged) {
  return guarded([&] {
    const auto result = required(client, "the client")->client.close(nanoseconds(timeout));
    if (unacknowledged) *unacknowledged = result.unacknowledged;
  });
}

void plait_client_free(plait_client* client) {
  delete client;
}

plait_status plait_request(plait_client* client, const char* command,
                           const plait_argument* arguments, size_t argument_count,
                           plait_duration timeout, char** answer) {
  return guarded([&] {
    if (answer) *answer = nullptr;
    if (argument_count > 0) required(arguments, "the list of arguments");
    plait::RequestArguments pairs;
    for (const auto& [name, value] : std::span(arguments, argument_count))
      pairs.emplace_back(required(name, "an argument's name"), or_empty(value));
    const std::string text =
        required(client, "the client")
            ->client.request(required(command, "the command"), pairs, nanoseconds(timeout));
    if (answer) *answer = copy_of(text);
  });
}

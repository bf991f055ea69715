#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/sub_printer.hpp"
#include "cli/typed_attributes.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"

namespace plait::cli {
namespace {

Exit run_request(const Arguments& arguments) {
  protocol::check_topic(arguments.text("TOPIC"));
  const Duration timeout = arguments.parsed("timeout", protocol::parse_duration);
  const std::vector<Attribute> attributes = attributes_from(arguments);
  PublishOptions options;
  if (arguments.has("content-type")) options.content_type = arguments.text("content-type");

  ClientOptions connection = client_options(arguments, "request");
  // Once the time has passed, nobody waits for the request to get through.
  connection.close_timeout = 0s;
  if (arguments.has("reply-prefix")) connection.reply_prefix = arguments.text("reply-prefix");
  Client client(std::move(connection));
  const Message reply =
      client.ask(arguments.text("TOPIC"), arguments.text("MESSAGE"), timeout, attributes, options);
  std::string line;
  append_message_line(line, reply, arguments.has("json"));
  write_output(line);
  return Exit::done;
}

}  // namespace

Command request_command() {
  return {.name = "request",
          .summary = "Publish a request, and print the first reply",
          .details =
              "It fails at once if nobody listens. Any MQTT 5 client can answer, on the request's\n"
              "response topic and with its correlation data. So can `plait sub --exec --reply`.",
          .syntax = with_connection_options(
              {{{"TOPIC"}, {"MESSAGE"}},
               {{"timeout", "DURATION", "Give up after this long without a reply", "10s"},
                attr_option,
                text_attr_option,
                {"content-type", "TYPE", "What the payload is, such as application/json"},
                {"reply-prefix", "TOPIC", "Take the reply below this topic, in place of _replies"},
                {"json", "", "Print the reply as `plait sub --json` does"}}}),
          .examples = {"plait request prices/ask EURUSD --timeout 2s"},
          .run = run_request};
}

}  // namespace plait::cli

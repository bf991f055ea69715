#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/export_folder.hpp"
#include "cli/listening.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"
#include "query_layer/operators/json_text.hpp"

namespace plait::cli {
namespace {

/// The message as `SELECT *` gives it, or in full if its payload is no JSON object or that
/// would leave some of it out.
std::string export_line(const Message& message, protocol::FieldReader& fields) {
  Bytes attributes;
  for (const auto& [name, value] : message.attributes())
    protocol::append_attribute(attributes, {name, value});
  const protocol::MessageView view{.attributes = attributes, .payload = message.payload()};
  fields.load(view, {});
  return fields.payload().is_object() && !fields.payload().lossy()
             ? query_layer::message_as_json(view, fields)
             : message_json(message);
}

Exit run_export(const Arguments& arguments) {
  const std::string& pattern = arguments.text("TOPIC");
  protocol::check_pattern(pattern);
  const std::string filter =
      arguments.has("where") ? arguments.parsed("where", protocol::Filter::compile)->text() : "";
  const std::string from = moment_in(arguments, "from");
  const Duration roll = arguments.parsed("roll", protocol::parse_duration);
  const std::size_t roll_size = arguments.parsed("roll-size", protocol::parse_size);
  const Duration idle =
      arguments.has("idle") ? arguments.parsed("idle", protocol::parse_duration) : Duration::max();
  const std::uint64_t count =
      arguments.has("count") ? arguments.integer("count", 0, INT64_MAX) : UINT64_MAX;
  const bool whole = arguments.has("json");

  Client client(client_options(arguments, "export"));
  ExportFolder folder(arguments.text("dir"),
                      fmt::format("{}{}{}", pattern, filter.empty() ? "" : " where " + filter,
                                  whole ? " as --json" : ""));
  catch_stop_signals();
  Subscription subscription =
      client.subscribe(pattern, {.filter = filter,
                                 .on_gap = tell_gap,
                                 .from = !folder.position().empty() ? folder.position()
                                         : from.empty()             ? "earliest"
                                                                    : from});
  if (!await_confirmation(subscription)) return Exit::done;
  if (!subscription.has_history())
    throw protocol::InputError(
        fmt::format("no durable topic matches {}", protocol::quote(pattern)));
  folder.roll(subscription.position());

  protocol::FieldReader fields;
  Instant heard = std::chrono::steady_clock::now();
  Instant begun = heard;
  std::uint64_t exported = 0;
  while (exported < count && !stop_requested()) {
    const std::optional<Message> message =
        subscription.next(std::min({stop_check_interval, idle, roll}));
    const Instant now = std::chrono::steady_clock::now();
    if (message) {
      if (folder.pending() == 0) begun = now;
      folder.write(whole ? message_json(*message) : export_line(*message, fields));
      heard = now;
      ++exported;
    } else if (now - heard >= idle) {
      break;
    }
    if (folder.pending() >= roll_size || now - begun >= roll) folder.roll(subscription.position());
  }
  folder.roll(subscription.position());
  tell(fmt::format("messages exported: {}", exported));
  return Exit::done;
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "Write a durable topic to a folder of JSON Lines files",
          .details = "Each file appears whole. Run again, it goes on where the folder ends.",
          .syntax = with_connection_options(
              {{{"TOPIC"}},
               {{.name = "dir", .value = "FOLDER", .help = "Where the files go", .required = true},
                {"where", "CONDITION", "An SQL condition on attributes and JSON fields"},
                {"from", "WHEN", "Where a new folder starts (default earliest)"},
                {"roll", "DURATION", "Finish a file this long after its first line", "5s"},
                {"roll-size", "SIZE", "Finish a file at this size", "64MiB"},
                {"count", "N", "End after this many messages"},
                {"idle", "DURATION", "End after this long without a message"},
                {"json", "", "Write each message as `sub --json` does"}}}),
          .examples = {"plait export 'trades/#' --dir lake/trades"},
          .run = run_export};
}

}  // namespace plait::cli

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "broker/server/server.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace plait::cli {
namespace {

spdlog::level::level_enum level_of(overlay::Severity severity) {
  if (severity == overlay::Severity::debug) return spdlog::level::debug;
  return severity == overlay::Severity::info ? spdlog::level::info : spdlog::level::warn;
}

spdlog::logger make_log(const std::string& pattern) {
  spdlog::logger log("broker", std::make_shared<spdlog::sinks::stderr_sink_st>());
  log.set_pattern(pattern, spdlog::pattern_time_type::utc);
  // The broker chooses its lines, by a level that a reload can change.
  log.set_level(spdlog::level::debug);
  return log;
}

Exit check_settings(const Arguments& arguments) {
  if (!arguments.has("config")) Arguments::refuse("check", "goes with --config FILE");
  const broker::server::Checked checked = broker::server::check(arguments.text("config"));
  tell(fmt::format("the settings of broker {} are valid", checked.name));
  for (const std::string& warning : checked.warnings) tell(warning);
  return Exit::done;
}

Exit run_broker(const Arguments& arguments) {
  if (arguments.has("check")) return check_settings(arguments);
  std::optional<std::filesystem::path> file;
  if (arguments.has("config")) file = arguments.text("config");
  spdlog::logger text = make_log("%Y-%m-%dT%H:%M:%S.%eZ %l: %v");
  spdlog::logger json = make_log(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})");
  const bool orderly = broker::server::serve(
      file, arguments.has("reset-time"), [&](const overlay::Log& line, config::LogFormat format) {
        if (format == config::LogFormat::text) return text.log(level_of(line.severity), line.text);
        json.log(level_of(line.severity),
                 boost::json::serialize(boost::json::string_view(line.text)));
      });
  if (!orderly) throw std::runtime_error("a second signal cut the shutdown short");
  return Exit::done;
}

}  // namespace

Command broker_command() {
  return {
      .name = "broker",
      .summary = "Run a broker",
      .details =
          "With no file it runs alone on 127.0.0.1, with port 7400 for Plait's clients, 1883\n"
          "for MQTT and 7480 for HTTP. It logs to standard error, reloads its settings on\n"
          "SIGHUP, and stops in order on SIGTERM or SIGINT.",
      .syntax = {{},
                 {{"config", "FILE", "Its settings, in TOML"},
                  {"check", "", "Only check the settings and certificates"},
                  {"reset-time", "", "Let $time go back to the wall clock, after that was ahead"}}},
      .examples = {"plait broker", "plait broker --config config/examples/frankfurt.toml"},
      .run = run_broker};
}

}  // namespace plait::cli

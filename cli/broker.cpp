#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "broker/net/server.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace plait::cli {
namespace {

spdlog::level::level_enum level_of(overlay::Severity severity) {
  if (severity == overlay::Severity::debug) return spdlog::level::debug;
  return severity == overlay::Severity::info ? spdlog::level::info : spdlog::level::warn;
}

std::string unused_keys_warning(const config::Settings& settings) {
  return fmt::format("this version has no use for {}", fmt::join(settings.unused, ", "));
}

Exit check_settings(const Arguments& arguments) {
  if (!arguments.has("config")) Arguments::refuse("check", "goes with --config FILE");
  const config::Settings settings = config::load_settings(arguments.text("config"));
  tell(fmt::format("the settings of broker {} are valid", settings.node.overlay.name));
  if (!settings.unused.empty()) tell(unused_keys_warning(settings));
  return Exit::done;
}

Exit run_broker(const Arguments& arguments) {
  if (arguments.has("check")) return check_settings(arguments);
  const config::Settings settings = arguments.has("config")
                                        ? config::load_settings(arguments.text("config"))
                                        : config::standalone_settings();
  spdlog::logger log("broker", std::make_shared<spdlog::sinks::stderr_sink_st>());
  log.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  log.set_level(level_of(settings.log_level));
  if (!settings.unused.empty()) log.warn(unused_keys_warning(settings));

  const bool orderly = broker::net::serve(
      settings, [&](const overlay::Log& line) { log.log(level_of(line.severity), line.text); });
  if (!orderly) throw std::runtime_error("a second signal cut the shutdown short");
  log.info("broker {} has stopped", settings.node.overlay.name);
  return Exit::done;
}

}  // namespace

Command broker_command() {
  return {.name = "broker",
          .summary = "Run a broker",
          .details =
              "With no file it runs alone on 127.0.0.1:7400. It logs to standard error, and\n"
              "stops in order on SIGTERM or SIGINT.",
          .syntax = {{},
                     {{"config", "FILE", "Its settings, in TOML"},
                      {"check", "", "Only check the settings"}}},
          .examples = {"plait broker", "plait broker --config config/examples/frankfurt.toml"},
          .run = run_broker};
}

}  // namespace plait::cli

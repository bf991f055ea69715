// A subcommand of `plait`: what it takes, its help, and the function that runs it. That function
// throws InputError for wrong usage or input and any other exception for a failure; either becomes
// one line on standard error. To add a command, declare it here and list it in program.cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.hpp"

namespace plait::cli {

enum class Exit : std::uint8_t { done = 0, failed = 1, bad_input = 2 };

struct Command {
  std::string_view name;
  /// One line, for the list of commands.
  std::string_view summary;
  /// Further lines for the command's own help.
  std::string_view details;
  Syntax syntax;
  std::vector<std::string_view> examples;
  Exit (*run)(const Arguments&);
  /// In place of `run`, for a command whose first word chooses the syntax of the rest.
  Exit (*run_words)(std::vector<std::string>);
  /// In place of `run`: commands of their own, each named by this one's name and its first word.
  std::vector<Command> actions;

  /// The word that chooses it: `run` for `query run`.
  [[nodiscard]] std::string_view last_word() const { return name.substr(name.find(' ') + 1); }
};

std::string usage_line(const Command& command);
/// With the option's default, if it has one.
std::string option_help(const Option& option);
std::string help_text(const Command& command);

// Each is defined in the file of its name, and `restore` with `backup`.
Command broker_command();
Command pub_command();
Command sub_command();
Command request_command();
Command status_command();
Command route_command();
Command topic_command();
Command query_command();
Command group_command();
Command flows_command();
Command drain_command();
Command retire_command();
Command export_command();
Command backup_command();
Command restore_command();
Command certs_command();
Command passwd_command();
Command bench_command();
Command lab_command();
Command sim_command();
Command demo_command();
Command completion_command();
Command man_command();

}  // namespace plait::cli

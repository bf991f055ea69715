#include "cli/program.hpp"

#include <csignal>
#include <cstdio>

#include <fmt/format.h>
#include <plait/errors.hpp>

#include "cli/output.hpp"

namespace plait::cli {
namespace {

std::string overview(const Command& program) {
  std::string text =
      fmt::format("Plait: {}.\n\nUsage: plait COMMAND [OPTIONS]\n\nCommands:\n", program.summary);
  for (const Command& command : program.actions) {
    text += fmt::format("  {:12}{}\n", command.name, command.summary);
  }
  return text +
         "\n`plait COMMAND --help` shows options and examples; `plait --version` the version.\n";
}

const Command& command_named(std::span<const Command> commands, std::string_view name,
                             std::string_view kind = "command") {
  std::vector<std::string_view> known;
  for (const Command& command : commands) {
    if (known.emplace_back(command.last_word()) == name) return command;
  }
  refuse_unknown(kind, name, known);
}

Exit show(std::string_view text) {
  write_output(text);
  return Exit::done;
}

Exit run_command(const Command& command, std::vector<std::string> words) {
  if (command.run_words != nullptr) return command.run_words(std::move(words));
  if (command.actions.empty()) {
    const Arguments arguments(command.syntax, words);
    return arguments.has(help_option.name) ? show(help_text(command)) : command.run(arguments);
  }
  if (!words.empty() && (words.front() == "--help" || words.front() == "-h"))
    return show(help_text(command));
  if (words.empty() || words.front().starts_with('-'))
    throw protocol::InputError("the action comes first; --help lists them");
  return run_command(command_named(command.actions, words.front(), "action"),
                     {words.begin() + 1, words.end()});
}

Exit complain(std::string_view speaker, const std::exception& error, Exit status) {
  tell(fmt::format("{}: {}", speaker, error.what()));
  return status;
}

}  // namespace

Command program_command() {
  return {.summary = "publish/subscribe between sites, over the fastest path",
          .syntax = {{}, {{"version", "", "Print the version"}}},
          .actions = {broker_command(), pub_command(),        sub_command(),     request_command(),
                      status_command(), route_command(),      topic_command(),   query_command(),
                      group_command(),  flows_command(),      drain_command(),   retire_command(),
                      export_command(), backup_command(),     restore_command(), certs_command(),
                      passwd_command(), bench_command(),      sim_command(),     lab_command(),
                      demo_command(),   completion_command(), man_command()}};
}

Exit run_program(const std::vector<std::string>& words) {
  // A closed pipe or socket is then an error of the write, which its caller can handle.
  std::signal(SIGPIPE, SIG_IGN);

  const Command program = program_command();
  const std::vector<Command>& commands = program.actions;
  if (words.empty()) {
    std::fputs(overview(program).c_str(), stderr);
    return Exit::bad_input;
  }
  std::string speaker = "plait";
  try {
    const std::string& first = words.front();
    if (first == "--version" || first == "version") return show("plait " PLAIT_VERSION "\n");
    if (first == "--help" || first == "-h" || first == "help") {
      return show(words.size() > 1 ? help_text(command_named(commands, words[1]))
                                   : overview(program));
    }
    const Command& command = command_named(commands, first);
    speaker += " " + first;
    return run_command(command, {words.begin() + 1, words.end()});
  } catch (const protocol::InputError& error) {
    return complain(speaker, error, Exit::bad_input);
  } catch (const BadInput& error) {
    return complain(speaker, error, Exit::bad_input);
  } catch (const std::exception& error) {
    return complain(speaker, error, Exit::failed);
  }
}

}  // namespace plait::cli

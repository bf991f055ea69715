#include "cli/program.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>

#include <fmt/core.h>
#include <plait/errors.hpp>

#include "cli/output.hpp"
#include "protocol/text.hpp"

namespace plait::cli {
namespace {

std::vector<Command> all_commands() {
  return {broker_command(), pub_command(),   sub_command(),   status_command(),
          route_command(),  topic_command(), certs_command(), passwd_command(),
          bench_command(),  sim_command(),   lab_command(),   demo_command()};
}

std::string overview(std::span<const Command> commands) {
  std::string text =
      "Plait: publish/subscribe between sites, over the fastest path.\n\n"
      "Usage: plait COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:8}{}\n", command.name, command.summary);
  }
  return text +
         "\n`plait COMMAND --help` shows options and examples; `plait --version` the version.\n";
}

const Command& command_named(std::span<const Command> commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  std::vector<std::string_view> known;
  for (const Command& command : commands) known.push_back(command.name);
  throw protocol::InputError(fmt::format("unknown command {}{}", protocol::quote(name),
                                         protocol::suggestion(name, known)));
}

Exit show(std::string_view text) {
  write_output(text);
  return Exit::done;
}

Exit complain(std::string_view speaker, const std::exception& error, Exit status) {
  tell(fmt::format("{}: {}", speaker, error.what()));
  return status;
}

}  // namespace

Exit run_program(const std::vector<std::string>& words) {
  // A closed pipe or socket is then an error of the write, which its caller can handle.
  std::signal(SIGPIPE, SIG_IGN);

  const std::vector<Command> commands = all_commands();
  if (words.empty()) {
    std::fputs(overview(commands).c_str(), stderr);
    return Exit::bad_input;
  }
  std::string speaker = "plait";
  try {
    const std::string& first = words.front();
    if (first == "--version" || first == "version") return show("plait " PLAIT_VERSION "\n");
    if (first == "--help" || first == "-h" || first == "help") {
      return show(words.size() > 1 ? help_text(command_named(commands, words[1]))
                                   : overview(commands));
    }
    const Command& command = command_named(commands, first);
    speaker += " " + first;
    if (command.run_words != nullptr) return command.run_words({words.begin() + 1, words.end()});
    const Arguments arguments(command.syntax, {words.begin() + 1, words.end()});
    return arguments.has(help_option.name) ? show(help_text(command)) : command.run(arguments);
  } catch (const protocol::InputError& error) {
    return complain(speaker, error, Exit::bad_input);
  } catch (const BadInput& error) {
    return complain(speaker, error, Exit::bad_input);
  } catch (const std::exception& error) {
    return complain(speaker, error, Exit::failed);
  }
}

}  // namespace plait::cli

#include "lab/wan/lab.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "lab/wan/network_namespace.hpp"
#include "protocol/base/text.hpp"

namespace plait::cli {
namespace {

using lab::wan::Lab;
using lab::wan::Snapshot;

constexpr Option lab_name_option{"name", "NAME", "Which lab, to have several", "default"};
constexpr Option lab_backend_option{"backend", "KIND",
                                    "up: netem or relay; else the first that works"};
constexpr Option lab_json_option{"json", "", "up, status: print one JSON object"};
constexpr Option one_way_option{"one-way", "", "set, fail, heal: only from A to B"};
constexpr std::array<Option, 7> link_options{
    {{"delay", "DURATION", "set: the delay each way"},
     {"jitter", "DURATION", "set: up to this much more, at random"},
     {"loss", "PERCENT", "set: the share of packets dropped, such as 2%"},
     {"burst", "DURATION", "set: loss comes in spells of this mean length"},
     {"reorder", "PERCENT", "set: the share of packets that arrive out of order"},
     {"rate", "RATE", "set: such as 10Mbit, or none"},
     {"queue", "DURATION", "set: the longest wait for that rate; more is dropped"}}};

/// One `plait lab ...`, taken apart.
struct LabCall {
  std::string verb;
  Arguments arguments;
  /// What follows `--`.
  std::vector<std::string> program;
  Lab lab;
};

std::string lab_sites_table(const Snapshot& snapshot) {
  Cells rows{{"SITE", "ADDRESS", "BROKER", "DASHBOARD"}};
  for (const Snapshot::Site& site : snapshot.sites) {
    rows.push_back(
        {site.name, site.address, site.pid != 0 ? "running" : "stopped", site.dashboard});
  }
  return aligned(rows);
}

std::string lab_links_table(const Snapshot& snapshot) {
  const auto millis = [](Duration time) { return fmt::format("{}ms", protocol::to_millis(time)); };
  const auto percent = [](double share) { return fmt::format("{:g}%", share * 100); };
  Cells rows{
      {"FROM", "TO", "DELAY", "JITTER", "LOSS", "BURST", "REORDER", "RATE", "QUEUE", "LINK"}};
  for (const auto& [from, to, conditions] : snapshot.directions) {
    const lab::Shape& shape = conditions.shape;
    const double megabits = static_cast<double>(shape.rate.bits_per_second) / 1e6;
    rows.push_back({from, to, millis(shape.delay), millis(shape.jitter), percent(shape.loss),
                    millis(shape.burst), percent(shape.reorder),
                    shape.rate.limited() ? fmt::format("{}Mbit", megabits) : "none",
                    shape.queue > 0s ? millis(shape.queue) : "short",
                    conditions.failed ? "failed" : "working"});
  }
  return aligned(rows);
}

std::string lab_backend_line(const Snapshot& snapshot) {
  return fmt::format("back end: {}, because {}", to_string(snapshot.backend), snapshot.reason);
}

void lab_up(const LabCall& call) {
  std::optional<lab::wan::BackendKind> wanted;
  if (call.arguments.has("backend"))
    wanted = call.arguments.parsed("backend", lab::wan::parse_backend);
  const lab::Topology topology = lab::load_topology(call.arguments.text("FILE"));
  catch_stop_signals();
  call.lab.up(topology, wanted, stop_requested);

  const Snapshot snapshot = call.lab.snapshot();
  tell(lab_backend_line(snapshot));
  write_output(call.arguments.has("json") ? to_json(snapshot) + '\n' : lab_sites_table(snapshot));
  const std::string& name = call.arguments.text("name");
  const std::string naming = name == lab_name_option.fallback ? "" : " --name " + name;
  const Snapshot::Site& site = snapshot.sites.front();
  tell(
      site.network.empty()
          ? fmt::format("try: plait status --broker {}", site.address)
          : fmt::format("each address is inside its site; try: plait lab exec {}{} -- plait status",
                        site.name, naming));
  tell(fmt::format("it runs until: plait lab down{}", naming));
}

void lab_status(const LabCall& call) {
  const Snapshot snapshot = call.lab.snapshot();
  write_output(call.arguments.has("json")
                   ? to_json(snapshot) + '\n'
                   : fmt::format("{}\n\n{}\n{}", lab_backend_line(snapshot),
                                 lab_sites_table(snapshot), lab_links_table(snapshot)));
}

void lab_step(const LabCall& call) {
  std::vector<std::string> words{call.verb};
  for (const char* const operand : {"SITE", "A", "B"}) {
    if (call.arguments.has(operand)) words.push_back(call.arguments.text(operand));
  }
  for (const Option& option : link_options) {
    if (!call.arguments.has(option.name)) continue;
    words.push_back(fmt::format("--{}={}", option.name, call.arguments.text(option.name)));
  }
  if (call.arguments.has(one_way_option.name)) words.emplace_back("--one-way");
  call.lab.apply(lab::parse_step(words, call.lab.snapshot().outline()));
}

void lab_run(const LabCall& call) {
  const Snapshot snapshot = call.lab.snapshot();
  const std::string& file = call.arguments.text("SCENARIO");
  const lab::Scenario scenario = lab::load_scenario(file, snapshot.outline());
  for (const lab::Step& step : scenario.steps) {
    try {
      check_emulated(snapshot.backend, step.change.jitter.value_or(0s));
    } catch (const protocol::InputError& error) {
      throw protocol::InputError(
          fmt::format("{}, line {}: {}", protocol::printable(file), step.line, error.what()));
    }
  }
  catch_stop_signals();
  const auto wait_for = [start = std::chrono::steady_clock::now()](Duration time) {
    if (lab::eventually(stop_requested, start + time - std::chrono::steady_clock::now())) {
      throw std::runtime_error("interrupted; the lab stays as the steps so far have left it");
    }
  };
  for (const lab::Step& step : scenario.steps) {
    wait_for(step.at);
    call.lab.apply(step);
    write_output(fmt::format("{} {}\n", protocol::format_duration(step.at), step.text));
  }
  wait_for(scenario.length());
}

void lab_exec(const LabCall& call) {
  const Snapshot snapshot = call.lab.snapshot();
  const std::string name = lab::known_site(call.arguments.text("SITE"), snapshot.outline().sites);
  const Snapshot::Site& site = *std::ranges::find(snapshot.sites, name, &Snapshot::Site::name);
  std::vector<std::string> words = call.program;
  // The same build as the lab's brokers, whether or not it is installed.
  if (words.front() == "plait") words.front() = lab::own_executable();
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  const lab::wan::Visit visit(site.network);
  ::setenv("PLAIT_BROKER", site.address.c_str(), 1);
  std::signal(SIGPIPE, SIG_DFL);
  const std::string failure = "cannot run " + protocol::quote(words.front());
  lab::checked(::execvp(argv.front(), argv.data()), failure.c_str());
}

void lab_down(const LabCall& call) {
  if (!call.lab.down())
    tell("no lab named " + protocol::quote(call.arguments.text("name")) + " is up");
}

struct LabAction {
  std::string_view verb;
  Syntax syntax;
  void (*run)(const LabCall&);
};

std::vector<LabAction> lab_actions() {
  std::vector<Option> set_options(link_options.begin(), link_options.end());
  set_options.push_back(one_way_option);
  return {{"up", {{{"FILE"}}, {lab_backend_option, lab_json_option}}, lab_up},
          {"status", {{}, {lab_json_option}}, lab_status},
          {"set", {{{"A"}, {"B"}}, set_options}, lab_step},
          {"fail", {{{"A"}, {"B"}}, {one_way_option}}, lab_step},
          {"heal", {{{"A", false}, {"B", false}}, {one_way_option}}, lab_step},
          {"kill", {{{"SITE"}}}, lab_step},
          {"start", {{{"SITE"}}}, lab_step},
          {"run", {{{"SCENARIO"}}}, lab_run},
          {"exec", {{{"SITE"}}}, lab_exec},
          {"down", {}, lab_down}};
}

std::vector<std::string_view> lab_verbs() {
  std::vector<std::string_view> verbs;
  for (const LabAction& action : lab_actions()) verbs.push_back(action.verb);
  return verbs;
}

LabAction lab_action(std::string_view verb) {
  for (const LabAction& action : lab_actions()) {
    if (action.verb == verb) return action;
  }
  refuse_unknown("action", verb, lab_verbs());
}

Exit run_lab(std::vector<std::string> words) {
  const auto dashes = std::ranges::find(words, "--");
  std::vector<std::string> program(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    write_output(help_text(lab_command()));
    return Exit::done;
  }
  if (words.empty() || words.front().starts_with('-')) {
    throw protocol::InputError("the action, such as up, comes first; --help lists them");
  }
  LabAction action = lab_action(words.front());
  if (program.empty() == (action.verb == "exec")) {
    throw protocol::InputError(
        "exec, and only exec, takes a command: plait lab exec SITE -- COMMAND");
  }
  action.syntax.options.push_back(lab_name_option);
  const Arguments arguments(action.syntax, {words.begin() + 1, words.end()});
  action.run({words.front(), arguments, std::move(program), Lab(arguments.text("name"))});
  return Exit::done;
}

}  // namespace

Command lab_command() {
  const Operand action{.name = "ACTION", .choices = lab_verbs()};
  std::vector<Option> options{lab_name_option, lab_backend_option, lab_json_option, one_way_option};
  options.insert(options.end(), link_options.begin(), link_options.end());
  return {.name = "lab",
          .summary = "Run real brokers on an emulated wide-area network",
          .details =
              "Actions:\n"
              "  up FILE               Start a broker at each site of a topology\n"
              "  status                Show the sites and links\n"
              "  exec SITE -- COMMAND  Run a command at a site, with PLAIT_BROKER set\n"
              "  set A B               Change a link's delay, loss, rate and so on\n"
              "  fail A B              Silence a link\n"
              "  heal [A B]            Undo fail, for one link or for all\n"
              "  kill SITE             End a broker without warning\n"
              "  start SITE            Start it again\n"
              "  run SCENARIO          Apply a file of timed steps\n"
              "  down                  End the brokers and remove the network",
          .syntax = {{action}, options},
          .examples = {"plait lab up lab/examples/triangle.toml",
                       "plait lab exec uk -- plait route flights/uk --to france",
                       "plait lab set uk france --delay 100ms", "plait lab down"},
          .run_words = run_lab};
}

}  // namespace plait::cli

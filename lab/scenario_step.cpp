#include <array>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <fmt/format.h>

#include "lab/scenario.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::lab {
namespace {

/// A step's words after its verb.
struct StepWords {
  std::vector<std::string> sites;
  Change change;
  bool one_way = false;
  /// The options of `change`, as they were spelled.
  std::string changes;
};

Step::Action parse_action(std::string_view word) {
  // In the order of the enumeration.
  constexpr auto verbs = std::to_array<std::string_view>({"set", "fail", "heal", "kill", "start"});
  const auto* const found = std::ranges::find(verbs, word);
  if (found != verbs.end()) return static_cast<Step::Action>(found - verbs.begin());
  throw protocol::InputError(
      fmt::format("unknown step {}{}", protocol::quote(word), protocol::suggestion(word, verbs)));
}

void read_change(std::string_view option, const std::string& value, StepWords& read) {
  const auto set = [&](auto& field, auto parse) {
    if (field) throw protocol::InputError("given twice");
    field = parse(value);
  };
  try {
    if (option == "--delay") set(read.change.delay, parse_delay);
    if (option == "--jitter") set(read.change.jitter, parse_delay);
    if (option == "--loss") set(read.change.loss, parse_share);
    if (option == "--burst") set(read.change.burst, parse_delay);
    if (option == "--reorder") set(read.change.reorder, parse_share);
    if (option == "--rate") set(read.change.rate, parse_link_rate);
    if (option == "--queue") set(read.change.queue, parse_delay);
  } catch (const protocol::InputError& error) {
    throw protocol::InputError(fmt::format("{}: {}", option, error.what()));
  }
  read.changes += fmt::format(" {} {}", option, boost::erase_all_copy(value, " "));
}

StepWords read_step_words(std::span<const std::string> words, const Topology& topology) {
  constexpr auto options = std::to_array<std::string_view>(
      {"--delay", "--jitter", "--loss", "--burst", "--reorder", "--rate", "--queue", "--one-way"});
  StepWords read;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('-')) {
      read.sites.push_back(known_site(words[i], topology.sites));
      continue;
    }
    const std::size_t equals = words[i].find('=');
    const std::string option = boost::to_lower_copy(words[i].substr(0, equals));
    if (std::ranges::count(options, option) == 0) {
      throw protocol::InputError(fmt::format("unknown option {}{}", protocol::quote(option),
                                             protocol::suggestion(option, options)));
    }
    if (option == "--one-way") {
      if (equals != std::string::npos) throw protocol::InputError("--one-way takes no value");
      read.one_way = true;
    } else if (equals != std::string::npos) {
      read_change(option, words[i].substr(equals + 1), read);
    } else if (++i < words.size()) {
      read_change(option, words[i], read);
    } else {
      throw protocol::InputError(option + " needs a value");
    }
  }
  return read;
}

std::vector<Way> ways_between(const StepWords& read, const Topology& topology) {
  const auto link = find_link(topology, read.sites[0], read.sites[1]);
  if (!link) {
    throw protocol::InputError(
        fmt::format("there is no link between {} and {}", read.sites[0], read.sites[1]));
  }
  const bool forward = topology.links[*link].from == read.sites[0];
  if (read.one_way) return {{*link, forward}};
  return {{*link, forward}, {*link, !forward}};
}

}  // namespace

Step parse_step(std::span<const std::string> words, const Topology& topology) {
  using enum Step::Action;
  if (words.empty()) throw protocol::InputError("expected set, fail, heal, kill or start");
  const std::string verb = boost::to_lower_copy(words.front());
  Step step{.action = parse_action(verb), .text = verb};
  const StepWords read = read_step_words(words.subspan(1), topology);
  if (step.action == set && read.changes.empty()) {
    throw protocol::InputError(
        "set needs --delay, --jitter, --loss, --burst, --reorder, --rate or --queue");
  }
  if (step.action != set && !read.changes.empty()) {
    throw protocol::InputError(fmt::format("{} cannot take{}; set does", verb, read.changes));
  }
  if (step.action == kill || step.action == start) {
    if (read.sites.size() != 1 || read.one_way) {
      throw protocol::InputError(verb + " takes one site and nothing else");
    }
    step.site = read.sites.front();
  } else if (read.sites.size() == 2) {
    step.ways = ways_between(read, topology);
  } else if (step.action != heal || !read.sites.empty() || read.one_way) {
    throw protocol::InputError(verb + " takes the two sites of a link");
  }
  step.change = read.change;
  for (const std::string& site : read.sites) step.text += ' ' + site;
  step.text += read.changes + (read.one_way ? " --one-way" : "");
  return step;
}

void apply_change(const Step& step, Topology& topology) {
  for (const Way& way : step.ways) {
    Topology::Link& link = topology.links.at(way.link);
    Shape& shape = way.forward ? link.forward : link.backward;
    shape.delay = step.change.delay.value_or(shape.delay);
    shape.jitter = step.change.jitter.value_or(shape.jitter);
    shape.loss = step.change.loss.value_or(shape.loss);
    shape.burst = step.change.burst.value_or(shape.burst);
    shape.reorder = step.change.reorder.value_or(shape.reorder);
    shape.rate = step.change.rate.value_or(shape.rate);
    shape.queue = step.change.queue.value_or(shape.queue);
  }
}

}  // namespace plait::lab

// What happens to a topology, and when: plain steps that the lab applies to real brokers and the
// simulator to virtual ones. docs/lab.md describes the file. Whatever is wrong is an InputError.
#pragma once

#include <cstdint>
#include <span>

#include "lab/topology.hpp"

namespace plait::lab {

inline constexpr std::size_t max_steps = 100'000;
inline constexpr Duration max_scenario_length = 24h;

/// One direction of one link.
struct Way {
  /// A position in Topology::links.
  std::size_t link = 0;
  /// From the link's `from` to its `to`.
  bool forward = true;

  auto operator<=>(const Way&) const = default;
};

/// What `set` changes. The rest stays as it is.
struct Change {
  std::optional<Duration> delay;
  std::optional<Duration> jitter;
  std::optional<double> loss;
  std::optional<Duration> burst;
  std::optional<double> reorder;
  std::optional<protocol::Bandwidth> rate;
  std::optional<Duration> queue;
};

struct Step {
  /// `fail` silences ways and `heal` undoes just that. `kill` ends a broker without warning.
  enum class Action : std::uint8_t { set, fail, heal, kill, start };

  /// Since the scenario began.
  Duration at{};
  Action action = Action::set;
  /// Of set, fail and heal. Empty for a bare `heal`, which heals every way.
  std::vector<Way> ways;
  Change change;
  /// Of kill and start.
  std::string site;
  /// The step without its time, spelled so that parse_step reads it back.
  std::string text;
  std::size_t line = 0;
};

struct Scenario {
  /// In the order of time.
  std::vector<Step> steps;
  /// The time of `end`, if the file has one.
  std::optional<Duration> end;

  [[nodiscard]] Duration length() const {
    return end.value_or(steps.empty() ? 0s : steps.back().at);
  }
};

Scenario load_scenario(const std::filesystem::path& file, const Topology& topology);

/// The words of a line, which quotes hold together, up to any # comment.
std::vector<std::string> split_words(std::string_view line);
/// From the words after the time: {"fail", "uk", "france"}. An error has no place.
Step parse_step(std::span<const std::string> words, const Topology& topology);

/// Writes a `set` into the topology's links. Other steps leave them alone.
void apply_change(const Step& step, Topology& topology);

}  // namespace plait::lab

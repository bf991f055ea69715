// The shape of an emulated overlay: named sites, and links with their conditions each way.
// docs/lab.md describes the files. Whatever is wrong with one is an InputError of one line.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/role.hpp"
#include "lab/shape.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::lab {

inline constexpr std::size_t max_sites = 200;
inline constexpr std::size_t max_flows = 1000;
/// One way, and the same for jitter, bursts and queues.
inline constexpr Duration max_delay = 10s;

struct Topology {
  /// `from` dials `to`, which is never an edge. Two sites have at most one.
  struct Link {
    std::string from;
    std::string to;
    Shape forward;
    Shape backward;

    Link() = default;
    /// One that only delays.
    Link(std::string dialler, std::string listener, Duration there = {}, Duration back = {})
        : from(std::move(dialler)), to(std::move(listener)), forward{there}, backward{back} {}

    /// The brokers' one setting for both directions: the lower rate.
    [[nodiscard]] protocol::Bandwidth bandwidth() const {
      const auto [low, high] = std::minmax(forward.rate, backward.rate);
      return low.limited() ? low : high;
    }
    bool operator==(const Link&) const = default;
  };

  /// Steady traffic, for the simulator.
  struct Flow {
    std::string from;
    /// Every other site, unless the file says.
    std::vector<std::string> to;
    std::string topic;
    /// Messages a second.
    double rate = 10;
    std::size_t size = 100;
  };

  /// The brokers' names.
  std::vector<std::string> sites;
  std::vector<Link> links;
  std::vector<qos::Policy> policies{};
  std::vector<Flow> flows{};
  /// Of the sites that have a [[site]] table.
  std::map<std::string, config::Role> roles{};

  [[nodiscard]] config::Role role_of(const std::string& site) const {
    const auto found = roles.find(site);
    return found == roles.end() ? config::Role{} : found->second;
  }
};

/// TOML if the name ends in .toml or a line opens a [[table]]; else a from,to,rtt_ms table. It has
/// a link at least, its links join all its sites, and its core brokers reach each other.
Topology load_topology(const std::filesystem::path& file);

/// The broker's name for what a person calls a site: "São Paulo (2)" is sao-paulo-2.
std::string site_name(std::string_view text);
/// The same, for a site that has to be among `sites`.
std::string known_site(std::string_view text, const std::vector<std::string>& sites);

/// The position of the link between two sites, whichever of them dials.
std::optional<std::size_t> find_link(const Topology& topology, std::string_view a,
                                     std::string_view b);

/// Each throws InputError with the cause; its caller adds the place.
Duration parse_delay(std::string_view text);
/// "2%" is 0.02.
double parse_share(std::string_view text);
/// "none" is no limit.
protocol::Bandwidth parse_link_rate(std::string_view text);

}  // namespace plait::lab

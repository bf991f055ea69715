#include "lab/topology.hpp"

#include <charconv>
#include <set>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include "lab/topology_readers.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/text.hpp"
#include "records/line_reader.hpp"

namespace plait::lab {
namespace {

bool is_toml(const std::filesystem::path& file) {
  if (boost::iequals(file.extension().native(), ".toml")) return true;
  constexpr std::size_t enough_lines = 500;
  records::LineReader lines(file, records::LineReader::Content::text);
  for (auto line = lines.next(); line && lines.line() < enough_lines; line = lines.next()) {
    if (records::trimmed(*line).starts_with("[[")) return true;
  }
  return false;
}

/// The sites that chains of links join to `start`, through those for which `relays` holds.
template <class Relays>
std::set<std::string_view> joined_to(const Topology& topology, const std::string& start,
                                     Relays relays) {
  std::set<std::string_view> joined{start};
  const auto leads_on = [&](const std::string& site) {
    return site == start || (joined.contains(site) && relays(site));
  };
  for (std::size_t before = 0; before != joined.size();) {
    before = joined.size();
    for (const Topology::Link& link : topology.links) {
      if (leads_on(link.from) || leads_on(link.to)) {
        joined.emplace(link.from);
        joined.emplace(link.to);
      }
    }
  }
  return joined;
}

/// A site that no chain of links joins to the first.
std::optional<std::string> stranded_site(const Topology& topology) {
  const auto joined = joined_to(topology, topology.sites.front(), [](const auto&) { return true; });
  for (const std::string& site : topology.sites) {
    if (!joined.contains(site)) return site;
  }
  return std::nullopt;
}

/// Two core sites that cannot reach each other.
std::optional<std::pair<std::string, std::string>> parted_sites(const Topology& topology) {
  const auto relays = [&](const std::string& site) { return topology.role_of(site).relays(); };
  for (const std::string& start : topology.sites) {
    if (topology.role_of(start).edge) continue;
    const auto joined = joined_to(topology, start, relays);
    for (const std::string& site : topology.sites) {
      if (!joined.contains(site) && !topology.role_of(site).edge) return std::pair(start, site);
    }
    // All the others then reach each other through this one.
    if (relays(start)) break;
  }
  return std::nullopt;
}

/// In small letters, and with the letters from U+00C0 to U+00FF bare of their accents.
std::string plain_letters(std::string_view text) {
  constexpr std::string_view bare =
      "aaaaaaaceeeeiiiidnooooo-ouuuuytsaaaaaaaceeeeiiiidnooooo-ouuuuyty";
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\u00A0")) {
      plain += ' ';
      ++i;
    } else if (text[i] == '\xCC') {
      // A combining accent, as macOS writes them.
      ++i;
    } else if (text[i] == '\xC3' && i + 1 < text.size()) {
      plain += bare[static_cast<unsigned char>(text[++i]) % bare.size()];
    } else if (static_cast<unsigned char>(text[i]) < 0x80) {
      plain += static_cast<char>(std::tolower(text[i]));
    } else {
      throw protocol::InputError(
          fmt::format("spell the site {} in the letters a to z", protocol::quote(text)));
    }
  }
  return plain;
}

}  // namespace

Topology load_topology(const std::filesystem::path& file) {
  const std::string name = protocol::printable(file.native());
  if (std::error_code error; !is_regular_file(file, error)) {
    throw protocol::InputError(
        fmt::format("cannot read {}: {}", name, error ? error.message() : "not a regular file"));
  }
  Topology topology = is_toml(file) ? read_topology_toml(file) : read_topology_table(file);
  if (topology.links.empty()) {
    throw protocol::InputError(
        name + ": there is no link; add a [[link]] table, or a row under from,to,rtt_ms");
  }
  if (const auto site = stranded_site(topology)) {
    throw protocol::InputError(fmt::format("{}: no links lead from {} to {}; is a name misspelled?",
                                           name, topology.sites.front(), *site));
  }
  if (const auto parted = parted_sites(topology)) {
    throw protocol::InputError(
        fmt::format("{}: every way from {} to {} leads through an edge or a site with transit = "
                    "false; add a link",
                    name, parted->first, parted->second));
  }
  return topology;
}

void add_site(Topology& topology, const std::string& name) {
  if (std::ranges::find(topology.sites, name) != topology.sites.end()) return;
  if (topology.sites.size() == max_sites) {
    throw protocol::InputError(fmt::format("over the limit of {} sites", max_sites));
  }
  topology.sites.push_back(name);
}

std::string site_name(std::string_view text) {
  std::string name;
  std::string gap;
  for (const char letter : plain_letters(text)) {
    if (std::isalnum(letter) == 0 && letter != '_') {
      gap += letter;
      continue;
    }
    if (!name.empty() && !gap.empty()) name += gap == "." ? '.' : '-';
    gap.clear();
    name += letter;
  }
  if (name.empty()) {
    throw protocol::InputError(fmt::format("{} is no name for a site", protocol::quote(text)));
  }
  protocol::check_broker_name(name);
  return name;
}

std::string known_site(std::string_view text, const std::vector<std::string>& sites) {
  std::string name = site_name(text);
  if (std::ranges::find(sites, name) != sites.end()) return name;
  const std::vector<std::string_view> known(sites.begin(), sites.end());
  throw protocol::InputError(fmt::format("unknown site {}{}", protocol::quote(text),
                                         protocol::printable(protocol::suggestion(name, known))));
}

std::optional<std::size_t> find_link(const Topology& topology, std::string_view a,
                                     std::string_view b) {
  for (std::size_t i = 0; i < topology.links.size(); ++i) {
    const Topology::Link& link = topology.links[i];
    if ((link.from == a && link.to == b) || (link.from == b && link.to == a)) return i;
  }
  return std::nullopt;
}

Duration parse_delay(std::string_view text) {
  const Duration delay = protocol::parse_duration(text);
  if (delay <= max_delay) return delay;
  throw protocol::InputError(fmt::format("{} is over the limit of {}", protocol::quote(text),
                                         protocol::format_duration(max_delay)));
}

double parse_share(std::string_view text) {
  if (text == "0" || boost::iequals(text, "none")) return 0;
  double percent = -1;
  const char* const rest = std::from_chars(text.begin(), text.end(), percent).ptr;
  if (records::trimmed({rest, text.end()}) == "%" && percent >= 0 && percent <= 100) {
    return percent / 100;
  }
  throw protocol::InputError(
      fmt::format("{} is not a share; write it like 0.5% or 2%, with the sign, up to 100%",
                  protocol::quote(text)));
}

protocol::Bandwidth parse_link_rate(std::string_view text) {
  return boost::iequals(text, "none") ? protocol::Bandwidth{} : protocol::parse_bandwidth(text);
}

}  // namespace plait::lab

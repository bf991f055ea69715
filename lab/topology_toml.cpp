#include <cmath>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include "config/section.hpp"
#include "config/settings.hpp"
#include "lab/topology_readers.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "records/line_reader.hpp"

namespace plait::lab {
namespace {

using config::Section;
using TomlNode = toml::node_view<const toml::node>;

std::vector<std::string> toml_lines(const std::filesystem::path& file) {
  records::LineReader reader(file, records::LineReader::Content::text);
  std::vector<std::string> lines;
  std::size_t size = 0;
  while (const auto line = reader.next()) {
    size += lines.emplace_back(*line).size() + 1;
    if (size > config::max_settings_size) {
      reader.refuse(reader.line(),
                    fmt::format("over the limit of {} MiB", config::max_settings_size / MiB));
    }
  }
  return lines;
}

std::string joined_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

/// A broker's reader would ask for a data_dir, which a topology cannot have.
void refuse_durable(const toml::table& topic, const std::filesystem::path& file) {
  const TomlNode delivery = topic["delivery"];
  if (!boost::iequals(delivery.value_or(std::string_view()), "durable")) return;
  throw protocol::InputError(fmt::format(
      "{}:{}: topic.delivery: the brokers of a topology have no store; use reliable or timely",
      protocol::printable(file.native()), delivery.node()->source().begin.line));
}

/// The broker's own reader gets the file with all but the topics blanked, so that it finds the same
/// faults as in a settings file, on the right lines.
std::vector<qos::Policy> read_policies(TomlNode topics, const std::vector<std::string>& lines,
                                       const std::filesystem::path& file) {
  if (!topics) return {};
  if (topics.is_array_of_tables()) {
    for (const toml::node& topic : *topics.as_array()) refuse_durable(*topic.as_table(), file);
  }
  std::vector<std::string> kept(lines.size());
  const auto keep = [&](const toml::node& node) {
    const toml::source_region& place = node.source();
    for (std::size_t line = place.begin.line; line <= place.end.line; ++line) {
      kept.at(line - 1) = lines.at(line - 1);
    }
  };
  if (!topics.is_array_of_tables() || topics[0].as_table()->is_inline()) {
    keep(*topics.node());
  } else {
    for (const toml::node& topic : *topics.as_array()) {
      kept.at(topic.source().begin.line - 1) = "[[topic]]";
      for (const auto& [key, value] : *topic.as_table()) keep(value);
    }
  }
  return config::parse_settings(joined_lines(kept), file.native(), [](std::string_view) {})
      .node.qos.policies;
}

/// Calls `take` for one name, or for each of a list.
template <class Take>
void read_names(const Section& section, TomlNode table, std::string_view key, Take take) {
  const TomlNode node = table[key];
  if (!node) return;
  const std::size_t count = node.is_array() ? node.as_array()->size() : 1;
  if (count == 0) section.refuse(key, "the list is empty");
  for (std::size_t i = 0; i < count; ++i) {
    const auto name = (node.is_array() ? node[i] : node).value_exact<std::string>();
    if (!name) section.refuse(key, R"(expected names in double quotes, like ["uk", "us"])");
    try {
      take(*name);
    } catch (const protocol::InputError& error) {
      section.refuse(key, error.what());
    }
  }
}

void read_direction(const Section& section, Shape& shape) {
  section.read_duration("delay", shape.delay, 0s, max_delay);
  section.read_duration("jitter", shape.jitter, 0s, max_delay);
  section.read("loss", shape.loss, parse_share);
  section.read_duration("burst", shape.burst, 0s, max_delay);
  section.read("reorder", shape.reorder, parse_share);
  section.read("rate", shape.rate, parse_link_rate);
  section.read_duration("queue", shape.queue, 0s, max_delay);
}

/// Returns the table of each link.
std::vector<Section> read_links(const Section& top, Topology& topology) {
  const auto site = [&](std::string_view text) {
    std::string name = top.has("sites") ? known_site(text, topology.sites) : site_name(text);
    add_site(topology, name);
    return name;
  };
  std::vector<Section> entries = top.list(
      "link",
      {"from", "to", "delay", "jitter", "loss", "burst", "reorder", "rate", "queue", "back"},
      max_sites * (max_sites - 1) / 2);
  for (const Section& entry : entries) {
    entry.require("from");
    entry.require("to");
    Topology::Link link;
    entry.read("from", link.from, site);
    entry.read("to", link.to, site);
    if (link.from == link.to) entry.refuse("to", "a link joins two different sites");
    if (const auto first = find_link(topology, link.from, link.to)) {
      entry.refuse("to", fmt::format("{} and {} are already linked at line {}; for another delay "
                                     "on the way back, add back = {{ delay = \"20ms\" }} there",
                                     link.from, link.to, entries[*first].line()));
    }
    read_direction(entry, link.forward);
    link.backward = link.forward;
    if (const auto back =
            entry.table("back", {"delay", "jitter", "loss", "burst", "reorder", "rate", "queue"})) {
      read_direction(*back, link.backward);
    }
    topology.links.push_back(std::move(link));
  }
  return entries;
}

void read_roles(const Section& top, Topology& topology) {
  config::Distinct names("name");
  for (const Section& entry : top.list("site", {"name", "role", "transit"}, max_sites)) {
    entry.require("name");
    std::string site;
    entry.read("name", site,
               [&](std::string_view text) { return known_site(text, topology.sites); });
    names.add(entry, site);
    topology.roles[site] = config::read_role(entry);
  }
}

/// Makes each edge the end that dials. Each direction keeps its conditions.
void turn_links_to_hubs(const std::vector<Section>& entries, Topology& topology) {
  std::map<std::string, std::size_t> hubs;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Topology::Link& link = topology.links[i];
    if (topology.role_of(link.to).edge) {
      if (topology.role_of(link.from).edge) {
        entries[i].refuse("to", fmt::format("{} and {} are both edges; an edge links only to its "
                                            "hubs, which are in the core",
                                            link.from, link.to));
      }
      std::swap(link.from, link.to);
      std::swap(link.forward, link.backward);
    }
    if (topology.role_of(link.from).edge && ++hubs[link.from] > config::max_hubs) {
      entries[i].refuse(
          "to", fmt::format("the edge {} has more than {} hubs", link.from, config::max_hubs));
    }
  }
}

Topology::Flow read_flow(const Section& entry, TomlNode table,
                         const std::vector<std::string>& sites) {
  entry.require("from");
  entry.require("topic");
  Topology::Flow flow;
  entry.read("from", flow.from, [&](std::string_view text) { return known_site(text, sites); });
  entry.read("topic", flow.topic, [](std::string_view text) {
    protocol::check_topic(text);
    return std::string(text);
  });
  read_names(entry, table, "to", [&](std::string_view text) {
    std::string site = known_site(text, sites);
    if (std::ranges::count(flow.to, site) > 0) throw protocol::InputError(site + " is there twice");
    flow.to.push_back(std::move(site));
  });
  if (flow.to.empty()) std::ranges::remove_copy(sites, std::back_inserter(flow.to), flow.from);
  if (entry.has("rate")) flow.rate = table["rate"].value_or(0.0);
  if (std::isnan(flow.rate) || flow.rate < 0.001 || flow.rate > 100'000) {
    entry.refuse("rate", "expected messages a second, from 0.001 to 100000, without quotes");
  }
  entry.read_size("size", flow.size, 0, protocol::max_payload_size);
  return flow;
}

}  // namespace

Topology read_topology_toml(const std::filesystem::path& file) {
  const std::vector<std::string> lines = toml_lines(file);
  const toml::table document = config::parse_toml(joined_lines(lines), file.native());
  const Section top(document, {"sites", "site", "link", "topic", "flow"});
  Topology topology;
  read_names(top, TomlNode(&document), "sites", [&](std::string_view text) {
    const std::string site = site_name(text);
    if (std::ranges::count(topology.sites, site) > 0) {
      throw protocol::InputError(site + " is there twice");
    }
    add_site(topology, site);
  });
  const std::vector<Section> links = read_links(top, topology);
  read_roles(top, topology);
  turn_links_to_hubs(links, topology);
  topology.policies = read_policies(document["topic"], lines, file);
  for (const Section& entry :
       top.list("flow", {"from", "to", "topic", "rate", "size"}, max_flows)) {
    topology.flows.push_back(
        read_flow(entry, document["flow"][topology.flows.size()], topology.sites));
  }
  return topology;
}

}  // namespace plait::lab

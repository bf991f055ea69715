#include "lab/cluster.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <plait/client.hpp>

#include "protocol/base/text.hpp"

namespace plait::lab {
namespace {

std::set<std::string> reachable_in(const boost::json::value& status) {
  std::set<std::string> names;
  for (const auto& broker : status.at("brokers").as_array()) {
    if (broker.at("reachable").as_bool()) names.emplace(broker.at("name").as_string());
  }
  return names;
}

bool is_up_in(const boost::json::value& status, const Topology::Link& link) {
  const std::set<std::string_view> ends{link.from, link.to};
  bool listed = false;
  for (const auto& entry : status.at("links").as_array()) {
    if (!ends.contains(entry.at("from").as_string()) || !ends.contains(entry.at("to").as_string()))
      continue;
    if (entry.at("state").as_string() != "up") return false;
    listed = true;
  }
  return listed;
}

}  // namespace

bool shows_linked(std::string_view status, const Topology& topology,
                  const std::set<std::string>& active) {
  const auto parsed = boost::json::parse(status);
  const std::string self(parsed.at("name").as_string());
  const bool at_edge = topology.role_of(self).edge;
  std::set<std::string> expected{self};
  for (const std::string& site : active) {
    if (!at_edge && !topology.role_of(site).edge) expected.insert(site);
  }
  for (const Topology::Link& link : topology.links) {
    const bool known = at_edge ? link.from == self : !topology.role_of(link.from).edge;
    if (!known || !active.contains(link.from) || !active.contains(link.to)) continue;
    if (!is_up_in(parsed, link)) return false;
    expected.insert(link.to);
  }
  const bool unserved = at_edge && expected.size() > 1 && parsed.at("uplink").at("hub").is_null();
  return !unserved && reachable_in(parsed) == expected;
}

Cluster::Cluster(const std::filesystem::path& executable, Topology topology,
                 std::string_view settings)
    : topology_(std::move(topology)) {
  for (const std::string& site : topology_.sites) {
    brokers_.emplace_back(executable, site).add_settings(settings);
    brokers_.back().add_role(topology_.role_of(site));
  }
  for (const Topology::Link& link : topology_.links) {
    const Relay& between =
        relays_.emplace_back(broker(link.to).port(), link.forward, link.backward);
    broker(link.from).add_peer(link.to, between.address());
  }
}

void Cluster::start() {
  // Last first: topologies tend to dial down their list, and then no dial has to be repeated.
  std::for_each(brokers_.rbegin(), brokers_.rend(), [](BrokerProcess& each) { each.start(); });
  if (!converges()) throw std::runtime_error("the brokers did not link up in time");
}

bool Cluster::converges(Duration timeout) {
  const auto content = [this](BrokerProcess& each) {
    return !each.active() || has_converged(each);
  };
  return eventually([&] { return std::ranges::all_of(brokers_, content); }, timeout);
}

BrokerProcess& Cluster::broker(std::string_view site) {
  const auto found = std::ranges::find(brokers_, site, &BrokerProcess::name);
  if (found == brokers_.end()) throw std::out_of_range("no site " + protocol::quote(site));
  return *found;
}

Relay& Cluster::relay(std::string_view from, std::string_view to) {
  for (std::size_t i = 0; i < relays_.size(); ++i) {
    if (topology_.links[i].from == from && topology_.links[i].to == to) return relays_[i];
  }
  throw std::out_of_range(fmt::format("no link from {:?} to {:?}", from, to));
}

bool Cluster::has_converged(const BrokerProcess& observer) {
  std::set<std::string> active;
  for (BrokerProcess& each : brokers_) {
    if (each.active()) active.insert(each.name());
  }
  return shows_linked(Client(observer.address()).request("status"), topology_, active);
}

}  // namespace plait::lab

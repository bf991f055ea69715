#include "lab/wan/snapshot.hpp"

#include <cmath>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace plait::lab::wan {

Topology Snapshot::outline() const {
  Topology topology;
  for (const Site& site : sites) topology.sites.push_back(site.name);
  for (std::size_t i = 0; i < directions.size(); i += 2) {
    topology.links.push_back({directions[i].from, directions[i].to});
  }
  return topology;
}

std::string to_json(const Snapshot& snapshot) {
  boost::json::array sites;
  for (const Snapshot::Site& site : snapshot.sites) {
    sites.push_back({{"name", site.name},
                     {"address", site.address},
                     {"dashboard", site.dashboard},
                     {"network", site.network},
                     {"log", site.log},
                     {"pid", site.pid}});
  }
  boost::json::array links;
  for (const auto& [from, to, conditions] : snapshot.directions) {
    const Shape& shape = conditions.shape;
    links.push_back({{"from", from},
                     {"to", to},
                     {"delay_ms", protocol::to_millis(shape.delay)},
                     {"jitter_ms", protocol::to_millis(shape.jitter)},
                     {"loss", shape.loss},
                     {"burst_ms", protocol::to_millis(shape.burst)},
                     {"reorder", shape.reorder},
                     {"bits_per_second", shape.rate.bits_per_second},
                     {"queue_ms", protocol::to_millis(shape.queue)},
                     {"failed", conditions.failed}});
  }
  return serialize(boost::json::object{{"backend", to_string(snapshot.backend)},
                                       {"reason", snapshot.reason},
                                       {"sites", std::move(sites)},
                                       {"links", std::move(links)}});
}

Snapshot parse_snapshot(std::string_view json) {
  const auto text = [](const boost::json::value& object, std::string_view key) {
    return std::string(object.at(key).as_string());
  };
  const auto millis = [](const boost::json::value& object, std::string_view key) {
    return std::chrono::microseconds(std::llround(object.at(key).to_number<double>() * 1000));
  };
  const boost::json::value top = boost::json::parse(json);
  Snapshot snapshot{.backend = parse_backend(text(top, "backend")), .reason = text(top, "reason")};
  for (const boost::json::value& site : top.at("sites").as_array()) {
    snapshot.sites.push_back({text(site, "name"), text(site, "address"), text(site, "dashboard"),
                              text(site, "network"), text(site, "log"),
                              site.at("pid").to_number<int>()});
  }
  for (const boost::json::value& link : top.at("links").as_array()) {
    const Shape shape{.delay = millis(link, "delay_ms"),
                      .jitter = millis(link, "jitter_ms"),
                      .rate = {link.at("bits_per_second").to_number<std::uint64_t>()},
                      .loss = link.at("loss").to_number<double>(),
                      .burst = millis(link, "burst_ms"),
                      .queue = millis(link, "queue_ms"),
                      .reorder = link.at("reorder").to_number<double>()};
    snapshot.directions.push_back(
        {text(link, "from"), text(link, "to"), {shape, link.at("failed").as_bool()}});
  }
  return snapshot;
}

}  // namespace plait::lab::wan

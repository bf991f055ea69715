#include "lab/sim/status.hpp"

#include <algorithm>

#include <boost/json/parse.hpp>

namespace plait::lab::sim {

Status Status::parse(std::string_view json) {
  const boost::json::value report = boost::json::parse(json);
  const auto text = [](const boost::json::value& value) { return std::string(value.as_string()); };
  Status status{.ready = report.at("ready").as_bool(),
                .edges_served = report.at_pointer("/edges/serving").to_number<std::size_t>(),
                .edges_on_standby = report.at_pointer("/edges/standby").to_number<std::size_t>(),
                .clients = report.at("clients").to_number<std::size_t>(),
                .subscriptions = report.at("subscriptions").to_number<std::size_t>(),
                .memory_bytes = report.at("memory_bytes").to_number<std::size_t>(),
                .spilled_bytes = report.at("spilled_bytes").to_number<std::size_t>()};
  for (const auto& broker : report.at("brokers").as_array()) {
    status.brokers.push_back({text(broker.at("name")), broker.at("reachable").as_bool()});
  }
  for (const auto& link : report.at("links").as_array()) {
    status.links[{text(link.at("from")), text(link.at("to"))}] = text(link.at("state"));
  }
  if (const boost::json::value& uplink = report.at("uplink"); !uplink.is_null()) {
    if (!uplink.at("hub").is_null()) status.hub = text(uplink.at("hub"));
    status.hubs_on_standby = uplink.at("standby").as_array().size();
  }
  for (const auto& counter : report.at("counters").as_object()) {
    status.counters[counter.key()] = counter.value().to_number<std::uint64_t>();
  }
  return status;
}

bool Status::reaches(std::string_view broker) const {
  const auto found = std::ranges::find(brokers, broker, &Member::name);
  return found != brokers.end() && found->reachable;
}

std::string Status::state(std::string_view from, std::string_view to) const {
  const auto found = links.find({std::string(from), std::string(to)});
  return found == links.end() ? "down" : found->second;
}

}  // namespace plait::lab::sim

#include "sites.hpp"

#include <csignal>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <plait/client.hpp>

#include "peers/mosquitto.hpp"

namespace plait::isolation {

Sites::Sites(System system, const Layout& layout) : system_(system) {
  if (system == System::plait) {
    start_plait(layout);
  } else if (system == System::nats) {
    start_nats(layout);
  } else {
    const std::string settings = peers::mosquitto_settings(client_ports_[0].number());
    start('a', {{"mosquitto", "-c", folder_.write("mosquitto.conf", settings)}}, " running");
  }
}

protocol::Address Sites::way_to_b(std::uint16_t port, const Layout& layout) {
  if (!layout.link) return {"127.0.0.1", port};
  return relay_.emplace(port, *layout.link, *layout.link).address();
}

void Sites::start_plait(const Layout& layout) {
  for (const char* name : {"a", "b", "c"}) {
    lab::BrokerProcess& added = brokers_.emplace_back(PLAIT_EXECUTABLE, name);
    added.add_settings(layout.settings);
    if (layout.stores)
      added.add_top_settings(fmt::format("data_dir = '{}'", (folder_.path() / name).string()));
  }
  broker('a').add_peer("b", way_to_b(broker('b').port(), layout));
  broker('a').add_peer("c", {"127.0.0.1", broker('c').port()});
  for (const char site : {'b', 'c', 'a'}) {
    broker(site).start();
    alive_[site] = &broker(site).process();
  }
  const auto is_linked = [](const boost::json::value& status) {
    return status.at("ready") == true && status.at("brokers").as_array().size() == 3;
  };
  if (!lab::eventually([&] { return std::ranges::all_of(statuses(), is_linked); }))
    throw std::runtime_error("the brokers did not link up");
}

/// NATS makes a full mesh of what it hears, so a is linked to b before c can tell either of the
/// other.
void Sites::start_nats(const Layout& layout) {
  const std::string to_b = way_to_b(route_ports_[1].number(), layout).to_string();
  for (const char site : {'b', 'a', 'c'}) {
    const std::string route = site == 'a' ? to_b : route_ports_[0].address().to_string();
    const std::string settings =
        fmt::format("listen: {}\ncluster {{ name: bench, listen: {}, routes: [{}] }}\n",
                    client_ports_.at(site - 'a').address().to_string(),
                    route_ports_.at(site - 'a').address().to_string(),
                    site == 'b' ? "" : fmt::format("'nats://{}'", route));
    start(site,
          {{"nats-server", "--config", folder_.write(fmt::format("{}.conf", site), settings)}},
          site == 'b' ? "Server is ready" : "Route connection created");
  }
}

void Sites::start(char site, const lab::Command& command, std::string_view ready) {
  lab::Process& server = others_.emplace_back(command);
  if (!server.logs(ready))
    throw std::runtime_error(fmt::format("{} did not start", command.arguments.front()));
  alive_[site] = &server;
}

Door Sites::door(char site, Dialect dialect) const {
  if (system_ != System::plait) return {dialect, client_ports_.at(site - 'a').number()};
  const lab::BrokerProcess& at = brokers_.at(site - 'a');
  return {dialect, dialect == Dialect::sdk ? at.port() : at.mqtt_port()};
}

void Sites::kill(char site) {
  alive_.extract(site).mapped()->signal(SIGKILL);
}

std::size_t Sites::peak_memory() const {
  std::size_t most = 0;
  for (const auto& [site, server] : alive_) most = std::max(most, server->peak_memory());
  return most;
}

std::vector<boost::json::value> Sites::statuses() const {
  std::vector<boost::json::value> all;
  for (const lab::BrokerProcess& each : brokers_) {
    if (alive_.contains(each.name().front()))
      all.push_back(boost::json::parse(Client(each.address()).request("status")));
  }
  return all;
}

std::uint64_t Sites::counter(std::string_view name) const {
  std::uint64_t sum = 0;
  for (const boost::json::value& status : statuses())
    sum += status.at("counters").at(name).to_number<std::uint64_t>();
  return sum;
}

}  // namespace plait::isolation

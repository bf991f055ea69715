#include "faults/testbed.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace plait::faults {
namespace {

/// After z come aa, ab and so on.
std::string name_of(std::size_t site) {
  constexpr std::size_t letters = 26;
  return (site < letters ? "" : name_of(site / letters - 1)) +
         static_cast<char>('a' + site % letters);
}

Layout layout_of(const Setup& setup) {
  if (setup.layout) return *setup.layout;
  Layout layout = Layout::mesh(5, setup.others);
  for (auto& [from, to, shape] : layout.links) {
    if (from == 0 && to == 4) shape = setup.direct;
  }
  return layout;
}

std::string topic_tables(const Setup& setup) {
  std::string tables = fmt::format("[[topic]]\npattern = {:?}\nbudget = '{}ms'\n{}\n",
                                   budgeted_topic, setup.budget / 1ms, setup.topic_keys);
  if (setup.routing.empty()) return tables;
  return tables + fmt::format("routing = {:?}\n[[topic]]\npattern = {:?}\nrouting = 'direct'",
                              setup.routing, bulk_topic);
}

}  // namespace

Testbed::Testbed(const Setup& setup) {
  const Layout layout = layout_of(setup);
  const std::filesystem::path executable =
      setup.executable.empty() ? std::filesystem::path(PLAIT_EXECUTABLE) : setup.executable;
  if (setup.medium == Medium::packets) network_.emplace(layout, setup.seed, setup.mtu);
  for (std::size_t site = 0; site < layout.sites; ++site) {
    brokers_.emplace_back(executable, name_of(site));
    if (network_) brokers_.back().listen_on("0.0.0.0");
  }
  if (setup.tls) add_certificates(executable);
  for (const Layout::Pair& pair : layout.links) join(pair, setup);
  broker('a').add_settings(topic_tables(setup));
  // Each dials those after it.
  for (char site = last_site(); site >= 'a'; --site) {
    const lab::wan::Visit there = visit(site);
    broker(site).start();
  }
  observer_.emplace(client('a'));
  if (!lab::eventually([&] { return directions_up() == 2 * layout.links.size(); })) {
    throw std::runtime_error("the brokers did not link up in time");
  }
}

void Testbed::add_certificates(const std::filesystem::path& executable) {
  const std::string folder = certificates_.emplace().path();
  const auto certs = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {executable, "certs"});
    words.insert(words.end(), {"--dir", folder});
    const lab::Outcome outcome = lab::run({words});
    if (outcome.status != 0) throw std::runtime_error(outcome.errors);
    return outcome.output;
  };
  certs({"init"});
  for (lab::BrokerProcess& each : brokers_) {
    each.add_top_settings("anonymous = true");
    each.add_settings(certs({"broker", each.name()}));
  }
}

void Testbed::join(const Layout::Pair& pair, const Setup& setup) {
  const lab::BrokerProcess& far = brokers_.at(pair.to);
  protocol::Address address{network_ ? PacketNetwork::host(pair.to) : "127.0.0.1", far.port()};
  if (setup.medium == Medium::relays) {
    const std::pair ends(static_cast<char>('a' + pair.from), static_cast<char>('a' + pair.to));
    address = relays_.try_emplace(ends, far.port(), pair.shape).first->second.relay().address();
  }
  lab::BrokerProcess& near = brokers_.at(pair.from);
  near.add_peer(far.name(), address, setup.rate_declared ? pair.shape.rate : protocol::Bandwidth{});
  // It continues the peer's table.
  near.add_settings(setup.peer_keys);
}

Link& Testbed::link(char from, char to) {
  if (network_) return packet_link(from, to);
  return relays_.at(std::minmax(from, to));
}

lab::wan::Visit Testbed::visit(char site) const {
  return lab::wan::Visit(network_ ? network_->file(site - 'a') : std::filesystem::path());
}

Client Testbed::client(char site) {
  const lab::wan::Visit there = visit(site);
  ClientOptions options{.brokers = {broker(site).address()}};
  if (certificates_) options.tls = TlsOptions{.ca = certificates_->path() / "ca.pem"};
  return Client(std::move(options));
}

boost::json::value Testbed::status(char site) {
  return boost::json::parse(site == 'a' ? observer_->request("status")
                                        : client(site).request("status"));
}

std::size_t Testbed::directions_up() {
  const boost::json::value report = status('a');
  const auto is_up = [](const boost::json::value& entry) { return entry.at("state") == "up"; };
  return std::ranges::count_if(report.at("links").as_array(), is_up);
}

Route Testbed::route() {
  const auto report = boost::json::parse(observer_->request(
      "route", {{"topic", std::string(budgeted_topic)}, {"to", brokers_.back().name()}}));
  Route sites;
  if (report.at("reachable").as_bool()) {
    for (const auto& site : report.at_pointer("/paths/0/brokers").as_array()) {
      sites += site.as_string();
    }
  }
  return sites;
}

}  // namespace plait::faults

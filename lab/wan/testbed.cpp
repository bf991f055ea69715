#include "lab/wan/testbed.hpp"

#include <sstream>

#include <fmt/format.h>
#include <plait/client.hpp>
#include <toml++/toml.h>

#include "lab/cluster.hpp"
#include "lab/wan/network_namespace.hpp"
#include "protocol/base/errors.hpp"

namespace plait::lab::wan {
namespace {

std::string topic_table(const qos::Policy& policy) {
  toml::table table{{"pattern", policy.pattern},
                    {"routing", to_string(policy.routing)},
                    {"delivery", to_string(policy.delivery)}};
  if (policy.budget) table.insert("budget", protocol::format_duration(*policy.budget));
  if (policy.has_paths()) {
    table.insert("paths", static_cast<std::int64_t>(policy.path_count()));
  }
  std::ostringstream text;
  text << "[[topic]]\n" << table;
  return text.str();
}

}  // namespace

Testbed::Testbed(Topology topology, std::optional<BackendKind> wanted, std::filesystem::path folder)
    : topology_(std::move(topology)), folder_(std::move(folder)) {
  if (topology_.sites.size() > max_lab_sites) {
    throw protocol::InputError(fmt::format("the topology has {} sites, and a lab holds up to {}",
                                           topology_.sites.size(), max_lab_sites));
  }
  choose_backend(wanted);
  for (const std::string& site : topology_.sites)
    brokers_.try_emplace(site, own_executable(), site);
  std::vector<std::uint16_t> ports(topology_.links.size());
  for (std::size_t i = 0; i < ports.size(); ++i)
    ports[i] = brokers_.at(topology_.links[i].to).port();
  backend_ = kind_ == BackendKind::netem ? make_netem_backend(topology_, ports)
                                         : make_relay_backend(ports);

  for (auto& [site, broker] : brokers_) {
    broker.listen_on(backend_->listening_host());
    broker.log_to(log_of(site));
    broker.add_role(topology_.role_of(site));
    for (const qos::Policy& policy : topology_.policies) broker.add_settings(topic_table(policy));
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Topology::Link& link = topology_.links[i];
    brokers_.at(link.from).add_peer(link.to, backend_->far_end(i), link.bandwidth());
  }
}

void Testbed::choose_backend(std::optional<BackendKind> wanted) {
  const auto obstacle = wanted == BackendKind::relay ? std::nullopt : netem_obstacle();
  if (obstacle) {
    reason_ = "netem does not work here: " + *obstacle;
    if (wanted) throw std::runtime_error(reason_);
  } else {
    kind_ = wanted.value_or(BackendKind::netem);
    reason_ = wanted ? "--backend asks for it" : "network namespaces and tc netem work here";
  }
  for (const Way way : all_ways()) {
    try {
      check_emulated(kind_, conditions(way).shape.jitter);
    } catch (const protocol::InputError& error) {
      const Topology::Link& link = topology_.links[way.link];
      throw protocol::InputError(
          fmt::format("the link from {} to {}: {}", link.from, link.to, error.what()));
    }
  }
}

void Testbed::start(const Stopping& stopping) {
  const auto go_on = [&] {
    if (stopping()) throw std::runtime_error("interrupted; nothing is left running");
  };
  for (const Way way : all_ways()) {
    go_on();
    backend_->shape(way, conditions(way));
  }
  // Last first: topologies tend to dial down their list, and then no dial has to be repeated.
  std::for_each(topology_.sites.rbegin(), topology_.sites.rend(), [&](const std::string& site) {
    go_on();
    start_broker(site);
  });
  for (const std::string& site : topology_.sites) {
    const auto ready = [&] {
      go_on();
      return has_converged(site);
    };
    if (eventually(ready)) continue;
    throw std::runtime_error(
        fmt::format("{} did not see every link up within {}; a link with seconds of delay, or that "
                    "loses most packets, never comes up",
                    site, protocol::format_duration(default_timeout)));
  }
}

void Testbed::apply(std::string_view line) {
  const Step step = parse_step(split_words(line), topology_);
  check_emulated(kind_, step.change.jitter.value_or(0s));
  std::vector<Way> ways = step.ways;
  switch (step.action) {
    case Step::Action::set:
      apply_change(step, topology_);
      break;
    case Step::Action::fail:
      failed_.insert(ways.begin(), ways.end());
      break;
    case Step::Action::heal:
      if (ways.empty()) ways.assign(failed_.begin(), failed_.end());
      for (const Way way : ways) failed_.erase(way);
      break;
    case Step::Action::kill:
      brokers_.at(step.site).kill();
      break;
    case Step::Action::start:
      if (!brokers_.at(step.site).active()) start_broker(step.site);
      break;
  }
  for (const Way way : ways) backend_->shape(way, conditions(way));
}

Snapshot Testbed::snapshot() {
  Snapshot snapshot{.backend = kind_, .reason = reason_};
  for (const std::string& site : topology_.sites) {
    BrokerProcess& broker = brokers_.at(site);
    snapshot.sites.push_back({site, broker.address(), broker.dashboard(),
                              backend_->network_of(site), log_of(site),
                              broker.active() ? broker.process().pid() : 0});
  }
  for (const Way way : all_ways()) {
    const Topology::Link& link = topology_.links[way.link];
    snapshot.directions.push_back(
        {way.forward ? link.from : link.to, way.forward ? link.to : link.from, conditions(way)});
  }
  return snapshot;
}

void Testbed::start_broker(const std::string& site) {
  const Visit visit(backend_->network_of(site));
  brokers_.at(site).start();
}

bool Testbed::has_converged(const std::string& site) const {
  const Visit visit(backend_->network_of(site));
  return shows_linked(Client(brokers_.at(site).address()).request("status"), topology_,
                      {topology_.sites.begin(), topology_.sites.end()});
}

Conditions Testbed::conditions(Way way) const {
  const Topology::Link& link = topology_.links[way.link];
  return {way.forward ? link.forward : link.backward, failed_.contains(way)};
}

std::vector<Way> Testbed::all_ways() const {
  std::vector<Way> ways(2 * topology_.links.size());
  for (std::size_t i = 0; i < ways.size(); ++i) ways[i] = {i / 2, i % 2 == 0};
  return ways;
}

std::filesystem::path Testbed::log_of(const std::string& site) const {
  return folder_ / (site + ".log");
}

}  // namespace plait::lab::wan

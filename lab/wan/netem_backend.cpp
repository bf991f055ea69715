// Link N is a veth pair, called linkN at both ends, on a subnet of two addresses. A site has no
// other route, so its packets reach its neighbours and nobody else. No user's text gets into a
// command.
#include <map>

#include <fmt/format.h>

#include "lab/process.hpp"
#include "lab/wan/backend.hpp"
#include "lab/wan/netem_options.hpp"
#include "lab/wan/network_namespace.hpp"
#include "protocol/base/text.hpp"

namespace plait::lab::wan {
namespace {

/// A number for the end at which a way starts.
std::size_t end_number(Way way) {
  return (2 * way.link) + (way.forward ? 0 : 1);
}

/// From 198.18.0.0/15, which is set aside for benchmarking networks (RFC 2544).
std::string ip_address(Way way) {
  return fmt::format("198.18.{}.{}", end_number(way) / 256, end_number(way) % 256);
}

std::string mac_address(Way way) {
  return fmt::format("02:00:00:00:{:02x}:{:02x}", end_number(way) / 256, end_number(way) % 256);
}

/// Segmentation offload is off, or one loss would take dozens of segments. The neighbour entry is
/// static, or a failed link would give itself away through ARP.
std::string end_setup(Way way) {
  const Way opposite{way.link, !way.forward};
  return fmt::format(
      "link set dev link{0} address {1} gso_max_segs 1 up\n"
      "address add {2}/31 dev link{0}\n"
      "neighbour add {3} lladdr {4} dev link{0} nud permanent\n",
      way.link, mac_address(way), ip_address(way), ip_address(opposite), mac_address(opposite));
}

class NetemBackend final : public Backend {
 public:
  NetemBackend(const Topology& topology, std::vector<std::uint16_t> ports)
      : links_(topology.links), ports_(std::move(ports)) {
    for (const std::string& site : topology.sites) networks_.try_emplace(site);
    std::map<std::string, std::string> pairs;
    std::map<std::string, std::string> ends;
    for (std::size_t i = 0; i < links_.size(); ++i) {
      pairs[links_[i].from] +=
          fmt::format("link add name link{0} type veth peer name link{0} netns {1}\n", i,
                      networks_.at(links_[i].to).file().native());
      ends[links_[i].from] += end_setup({i, true});
      ends[links_[i].to] += end_setup({i, false});
    }
    for (const auto& [site, commands] : pairs) run_at(site, "ip", commands);
    for (const auto& [site, commands] : ends) run_at(site, "ip", "link set lo up\n" + commands);
  }

  [[nodiscard]] std::string listening_host() const override { return "0.0.0.0"; }

  [[nodiscard]] protocol::Address far_end(std::size_t link) const override {
    return {ip_address({link, false}), ports_.at(link)};
  }

  [[nodiscard]] std::filesystem::path network_of(std::string_view site) const override {
    return networks_.at(std::string(site)).file();
  }

  void shape(Way way, const Conditions& conditions) override {
    const Topology::Link& link = links_.at(way.link);
    Shape shape = conditions.shape;
    if (conditions.failed) shape.loss = 1;
    run_at(way.forward ? link.from : link.to, "tc",
           fmt::format("qdisc replace dev link{} root netem {}\n", way.link, netem_options(shape)));
  }

 private:
  void run_at(const std::string& site, const std::string& tool, const std::string& commands) const {
    const Visit visit(networks_.at(site).file());
    const Outcome outcome = run({.arguments = {tool, "-batch", "-"}, .input = commands});
    if (outcome.status == 0) return;
    const std::string cause = outcome.errors.substr(0, outcome.errors.find('\n'));
    throw std::runtime_error(fmt::format("{} says {}", tool, protocol::quote(cause)));
  }

  std::vector<Topology::Link> links_;
  std::vector<std::uint16_t> ports_;
  std::map<std::string, NetworkNamespace> networks_;
};

}  // namespace

std::unique_ptr<Backend> make_netem_backend(const Topology& topology,
                                            const std::vector<std::uint16_t>& ports) {
  return std::make_unique<NetemBackend>(topology, ports);
}

std::optional<std::string> netem_obstacle() {
  try {
    NetemBackend({{"a", "b"}, {{"a", "b"}}}, {}).shape({}, {});
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace plait::lab::wan

#include <fmt/format.h>

#include "lab/process.hpp"
#include "lab/temp_dir.hpp"
#include "wan/broker_pipe.hpp"
#include "wan/system.hpp"

namespace plait::wan_bench {
namespace {

// Each server has a namespace to itself, so every port is free.
constexpr std::uint16_t nats_client_port = 4222;
constexpr std::uint16_t nats_link_port = 6222;

std::string nats_settings(const faults::Layout& layout, std::size_t site) {
  // A cluster does not forward over more than one hop.
  const bool cluster = layout.links.size() == layout.sites * (layout.sites - 1) / 2;
  std::vector<std::string> dials;
  for (const faults::Layout::Pair& pair : layout.links) {
    if (pair.from != site) continue;
    const std::string url =
        fmt::format("'nats://{}:{}'", faults::PacketNetwork::host(pair.to), nats_link_port);
    dials.push_back(cluster ? url : "{ url: " + url + " }");
  }
  return fmt::format("listen: 127.0.0.1:{}\n{} listen: {}:{}, {}: [{}] }}\n", nats_client_port,
                     cluster ? "cluster { name: bench," : "leafnodes {",
                     faults::PacketNetwork::host(site), nats_link_port,
                     cluster ? "routes" : "remotes", fmt::join(dials, ", "));
}

class Nats final : public System {
 public:
  Nats(const faults::Layout& layout, std::uint64_t seed) : network_(layout, seed) {
    // Each dials those after it.
    for (std::size_t site = layout.sites; site-- > 0;) {
      const lab::wan::Visit visit(network_.file(site));
      const auto file = folder_.write(fmt::format("{}.conf", site), nats_settings(layout, site));
      lab::Process& server = servers_.emplace_back(lab::Command{{"nats-server", "--config", file}});
      if (!server.logs("Server is ready"))
        throw std::runtime_error("nats-server did not start: " + server.errors());
    }
  }

  faults::PacketNetwork& network() override { return network_; }

  std::unique_ptr<Pipe> open(std::string_view topic) override {
    const BrokerPipe::Server first{network_.file(0), nats_client_port};
    const BrokerPipe::Server last{network_.file(servers_.size() - 1), nats_client_port};
    auto pipe = std::make_unique<BrokerPipe>(peers::Side::nats, topic, first, last);
    probe(*pipe);
    return pipe;
  }

 private:
  faults::PacketNetwork network_;
  lab::TempDir folder_;
  std::deque<lab::Process> servers_;
};

}  // namespace

std::unique_ptr<System> start_nats(const faults::Layout& layout, std::uint64_t seed) {
  return std::make_unique<Nats>(layout, seed);
}

}  // namespace plait::wan_bench

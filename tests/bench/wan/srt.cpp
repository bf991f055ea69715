// `srt-live-transmit` at each end of a link turns datagrams on loopback into an SRT stream and
// back.
#include <fmt/format.h>

#include "lab/process.hpp"
#include "lab/socket.hpp"
#include "wan/system.hpp"

namespace plait::wan_bench {
namespace {

// Each end has a namespace to itself, so every port is free.
constexpr std::uint16_t srt_local_port = 5000;
constexpr std::uint16_t srt_link_port = 9000;
/// SRT holds every message until a fixed time, which is set this far inside the budget. The tool
/// adds up to 10 ms, because it polls its input.
constexpr Duration srt_margin = 12ms;

lab::Descriptor udp_socket_at(const faults::PacketNetwork& network, std::size_t site) {
  const lab::wan::Visit visit(network.file(site));
  return lab::udp_socket();
}

class SrtPipe final : public Pipe {
 public:
  explicit SrtPipe(const faults::PacketNetwork& network)
      : input_(udp_socket_at(network, 0)), output_(udp_socket_at(network, 1)) {
    lab::bind_loopback(output_, srt_local_port);
    if (!lab::connect_loopback(input_, srt_local_port)) throw std::runtime_error("no loopback");
  }

  bool publish(ByteView payload) override {
    return ::send(input_.get(), payload.data(), payload.size(), 0) > 0;
  }
  void exchange(const OnMessage& on_message) override {
    std::array<char, faults::PacketNetwork::usual_mtu> buffer{};
    for (ssize_t size = 0; (size = ::recv(output_.get(), buffer.data(), buffer.size(), 0)) > 0;)
      on_message(ByteView(buffer.data(), size));
  }
  [[nodiscard]] std::vector<pollfd> sockets() const override { return {{output_.get(), POLLIN}}; }

 private:
  lab::Descriptor input_;
  lab::Descriptor output_;
};

class Srt final : public System {
 public:
  Srt(const faults::Layout& layout, std::uint64_t seed, Duration budget, std::size_t size)
      : network_(layout, seed) {
    // A parity packet for every four. It is as long as `payloadsize`.
    const std::string tuning =
        fmt::format("latency={}&payloadsize={}&packetfilter=fec,cols:4,rows:1",
                    (budget - layout.links.at(0).shape.delay - srt_margin) / 1ms, size);
    const std::string local = fmt::format("udp://127.0.0.1:{}", srt_local_port);
    const auto start = [&](std::size_t site, const std::string& input, const std::string& output) {
      const lab::wan::Visit visit(network_.file(site));
      ends_.emplace_back(lab::Command{
          {"srt-live-transmit", "-quiet", fmt::format("-chunk:{}", size), input, output}});
    };
    start(1, fmt::format("srt://:{}?{}", srt_link_port, tuning), local);
    start(0, local,
          fmt::format("srt://{}:{}?{}", faults::PacketNetwork::host(1), srt_link_port, tuning));
  }

  faults::PacketNetwork& network() override { return network_; }

  std::unique_ptr<Pipe> open(std::string_view /*topic*/) override {
    auto pipe = std::make_unique<SrtPipe>(network_);
    probe(*pipe);
    return pipe;
  }

 private:
  faults::PacketNetwork network_;
  std::deque<lab::Process> ends_;
};

}  // namespace

std::unique_ptr<System> start_srt(const faults::Layout& layout, std::uint64_t seed, Duration budget,
                                  std::size_t size) {
  return std::make_unique<Srt>(layout, seed, budget, size);
}

}  // namespace plait::wan_bench

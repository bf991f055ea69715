#include "faults/packet_network.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "lab/process.hpp"
#include "lab/socket.hpp"

namespace plait::faults {
namespace {

using Clock = std::chrono::steady_clock;

/// Between two looks at whether to stop.
constexpr Duration longest_sleep = 20ms;
/// Packets read from one device before those that are due get their turn.
constexpr int read_batch = 32;
/// 198.18.0.1, from the range that is set aside for benchmarking networks (RFC 2544).
constexpr std::uint32_t first_host = 0xC612'0001;

lab::Descriptor open_tun(const std::string& host, std::size_t mtu) {
  lab::Descriptor device(
      lab::checked(::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC), "/dev/net/tun"));
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  std::string_view("wan").copy(request.ifr_name, IFNAMSIZ - 1);
  lab::checked(::ioctl(device.get(), TUNSETIFF, &request), "TUNSETIFF");
  // The device's queue is long, so that only the links drop packets.
  const lab::Outcome outcome =
      lab::run({.arguments = {"ip", "-batch", "-"},
                .input = fmt::format("link set lo up\nlink set wan mtu {} txqueuelen 20000 up\n"
                                     "address add {}/24 dev wan\n",
                                     mtu, host)});
  if (outcome.status != 0) throw std::runtime_error("ip: " + outcome.errors);
  return device;
}

/// A real network does not wait for a core. Where this is refused, the stall shows the cost.
void run_before_other_threads() {
  const sched_param lowest{.sched_priority = 1};
  ::sched_setscheduler(0, SCHED_FIFO, &lowest);
  ::prctl(PR_SET_TIMERSLACK, 1);
}

}  // namespace

bool PacketNetwork::permitted() {
  // Root in a container may still lack the right, so only trying tells.
  return ::access("/dev/net/tun", R_OK | W_OK) == 0 &&
         lab::run({.arguments = {"unshare", "--net", "true"}}).status == 0;
}

PacketNetwork::PacketNetwork(const Layout& layout, std::uint64_t seed, std::size_t mtu)
    : buffer_(mtu, '\0') {
  for (std::size_t number = 0; number < layout.sites; ++number) {
    Site& site = sites_.emplace_back();
    const lab::wan::Visit visit(site.network.file());
    site.device = open_tun(host(number), mtu);
  }
  protocol::Random seeds(seed);
  for (const auto& [from, to, shape] : layout.links)
    links_.try_emplace({from, to}, shape, seeds.next());
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

std::string PacketNetwork::host(std::size_t site) {
  return fmt::format("198.18.0.{}", site + 1);
}

std::filesystem::path PacketNetwork::file(std::size_t site) const {
  return sites_.at(site).network.file();
}

std::uint64_t PacketNetwork::bytes_from(std::size_t site) const {
  std::uint64_t total = 0;
  for (const auto& [ends, link] : links_) {
    if (ends.first == site) total += link.bytes()[0];
    if (ends.second == site) total += link.bytes()[1];
  }
  return total;
}

std::uint64_t PacketNetwork::bytes() const {
  std::uint64_t total = 0;
  for (std::size_t site = 0; site < sites_.size(); ++site) total += bytes_from(site);
  return total;
}

void PacketNetwork::run(const std::stop_token& stop) {
  run_before_other_threads();
  std::vector<pollfd> devices;
  devices.reserve(sites_.size());
  for (const Site& site : sites_) devices.push_back({site.device.get(), POLLIN});
  while (!stop.stop_requested()) {
    const Instant due = under_way_.empty() ? never : under_way_.begin()->first;
    lab::poll_until(devices, std::min<Instant>(due, Clock::now() + longest_sleep));
    for (std::size_t site = 0; site < devices.size(); ++site) {
      if (devices[site].revents != 0) take_packets(site);
    }
    deliver_packets();
  }
}

void PacketNetwork::take_packets(std::size_t from) {
  for (int taken = 0; taken < read_batch; ++taken) {
    const ssize_t size = ::read(sites_[from].device.get(), buffer_.data(), buffer_.size());
    if (size < static_cast<ssize_t>(sizeof(iphdr))) return;
    const auto header = protocol::load<iphdr>(buffer_);
    const std::size_t to = ntohl(header.daddr) - first_host;
    const auto link = links_.find(std::minmax(from, to));
    if (header.version != IPVERSION || link == links_.end()) continue;
    const auto arrival =
        link->second.carry(from < to ? 0 : 1, size, header.protocol == IPPROTO_UDP, Clock::now());
    if (arrival && under_way_.size() < most_under_way)
      under_way_.emplace(*arrival, Packet{to, buffer_.substr(0, size)});
  }
}

void PacketNetwork::deliver_packets() {
  const Instant now = Clock::now();
  while (!under_way_.empty() && under_way_.begin()->first <= now) {
    const auto due = under_way_.extract(under_way_.begin());
    const auto& [to, bytes] = due.mapped();
    if (now - due.key() > stall_.load()) stall_ = now - due.key();
    std::ignore = ::write(sites_[to].device.get(), bytes.data(), bytes.size());
  }
}

}  // namespace plait::faults

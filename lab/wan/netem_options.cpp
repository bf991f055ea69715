#include "lab/wan/netem_options.hpp"

#include <fmt/format.h>

#include "lab/packet_path.hpp"

namespace plait::lab::wan {
namespace {

/// netem's spells of loss last a number of packets, not a time. Each packet stands for this long.
constexpr Duration packet_spacing = 5ms;

std::string netem_loss(const Shape& shape) {
  if (shape.burst == 0s || shape.loss <= 0 || shape.loss >= 1)
    return fmt::format("{:.6f}%", shape.loss * 100);
  // The chances that a spell begins and ends at a packet. Their ratio sets the share that is lost.
  const double odds = shape.loss / (1 - shape.loss);
  const double ends = std::min(
      {protocol::to_seconds(packet_spacing) / protocol::to_seconds(shape.burst), 1.0, 1 / odds});
  return fmt::format("gemodel {:.6f}% {:.6f}%", ends * odds * 100, ends * 100);
}

/// It counts the packets under way as well as those that wait.
std::uint64_t netem_limit(const Shape& shape, std::uint64_t rate) {
  const auto bytes_held = [&](Duration queue) {
    return rate / 8 * ((shape.delay + shape.jitter + queue) / 1ms) / 1000;
  };
  // A queue that was asked for has its length with full packets. Any other has room for small ones.
  const std::uint64_t packets = shape.queue > 0s && shape.rate.limited()
                                    ? 4 + bytes_held(shape.queue) / 1500
                                    : 64 + bytes_held(PacketPath::short_queue) / 500;
  return std::min<std::uint64_t>(packets, 100'000);
}

}  // namespace

std::string netem_options(const Shape& shape) {
  // With any rate netem keeps packets in order under jitter, and with none it keeps the last rate.
  constexpr std::uint64_t unlimited = 1'000'000'000'000;
  const std::uint64_t rate =
      shape.rate.limited() ? std::min(shape.rate.bits_per_second, unlimited) : unlimited;
  // Its jitter spreads to both sides of the delay.
  const Duration spread = shape.jitter / 2;
  const auto delay = (shape.delay + spread) / 1us;
  std::string options =
      fmt::format("limit {} delay {}us {}us loss {} rate {}bit", netem_limit(shape, rate), delay,
                  spread / 1us, netem_loss(shape), rate);
  // It reorders by letting a packet skip the delay, and `tc` refuses that where there is none.
  if (shape.reorder > 0 && delay > 0)
    options += fmt::format(" reorder {:.6f}%", shape.reorder * 100);
  return options;
}

}  // namespace plait::lab::wan

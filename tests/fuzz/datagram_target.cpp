#include "datagram_target.hpp"

#include "broker/server/datagrams/accepted_channels.hpp"

namespace plait::testing {
namespace {

namespace shell = broker::server;

constexpr std::size_t step_header_size = 3;

/// Takes one step off `input`, or nothing if no whole one is left.
std::optional<Bytes> edit_datagram(Bytes datagram, ByteView& input) {
  if (input.size() < step_header_size) return std::nullopt;
  const auto [cut, offset, size] = protocol::load<std::array<std::uint8_t, 3>>(input);
  const ByteView mask = input.substr(step_header_size, size);
  if (mask.size() < size) return std::nullopt;
  input.remove_prefix(step_header_size + size);
  datagram.resize(datagram.size() - std::min<std::size_t>(cut, datagram.size()));
  if (size > 0) datagram.resize(std::max<std::size_t>(datagram.size(), offset + size));
  for (std::size_t i = 0; i < size; ++i)
    datagram[offset + i] = static_cast<char>(datagram[offset + i] ^ mask[i]);
  return datagram;
}

}  // namespace

bool run_datagrams(ByteView input) {
  constexpr ConnectionId id{1};
  const shell::UdpPath true_path{{{}, 1}};
  const shell::UdpPath false_path{{{}, 2}};
  const shell::ChannelKeys keys("secret");
  shell::Outbox there;
  shell::Outbox back;
  shell::Channel dialler(keys, true);
  shell::AcceptedChannels listener;
  listener.open(id, keys, back);

  std::vector<Bytes> packets;
  std::vector<Bytes> at_listener;
  std::vector<Bytes> at_dialler;
  std::size_t false_credit = 0;
  const auto to_listener = [&](const shell::UdpPath& path, ByteView bytes) {
    const ByteView packet = listener.receive({path, bytes}, back).packet;
    if (!packet.empty()) at_listener.emplace_back(packet);
  };
  const auto settle = [&] {
    while (!there.datagrams().empty() || !back.datagrams().empty()) {
      for (const shell::Outgoing& datagram : there.datagrams()) {
        if (const std::optional<Bytes> copy = edit_datagram(datagram.bytes, input)) {
          false_credit += copy->size();
          to_listener(false_path, *copy);
        }
        to_listener(true_path, datagram.bytes);
      }
      there.clear();
      for (const auto& [path, bytes] : back.datagrams()) {
        if (path == false_path) {
          if (bytes.size() > false_credit) throw std::logic_error("a false address got too much");
          false_credit -= bytes.size();
        } else if (const ByteView packet = dialler.receive({{}, bytes}, there); !packet.empty()) {
          at_dialler.emplace_back(packet);
        }
      }
      back.clear();
    }
  };

  dialler.send(std::array<Bytes, 1>{"dropped for the handshake"}, there);
  settle();
  for (std::size_t size = 1; size < 1000; size *= 3) {
    const std::span packet(&packets.emplace_back(size, 'x'), 1);
    dialler.send(packet, there);
    listener.find(id)->send(packet, back);
    settle();
  }
  if (at_listener != packets || at_dialler != packets)
    throw std::logic_error("the channel did not deliver exactly what was sent");
  return input.empty();
}

std::vector<Bytes> datagram_seeds() {
  const Bytes exact_copy(3, '\0');
  const Bytes cut_short("\5\0\0", 3);
  const Bytes altered = Bytes("\0\4\20", 3) + Bytes(16, '\2');
  return {exact_copy + exact_copy + exact_copy + altered + exact_copy + cut_short + altered,
          altered + cut_short + altered + exact_copy + altered};
}

}  // namespace plait::testing

// What a bad network does to the datagrams of a UdpRelay. Damaged copies go ahead of their
// original, where they could do the most harm.
#pragma once

#include <algorithm>

#include "protocol/base/random.hpp"
#include "udp_relay.hpp"

namespace plait::testing::meddlers {

inline Meddler lose(double share, std::uint64_t seed = 1) {
  return [share, random = protocol::Random(seed)](const Bytes& datagram) mutable {
    return std::vector(random.chance(share) ? 0 : 1, datagram);
  };
}

inline Meddler block() {
  return lose(1);
}

inline Meddler drop_over(std::size_t size) {
  return [size](const Bytes& datagram) {
    return std::vector(datagram.size() > size ? 0 : 1, datagram);
  };
}

/// Holds datagrams back until it has that many, and then passes them on last first.
inline Meddler reorder(std::size_t group) {
  return [group, held = std::vector<Bytes>()](const Bytes& datagram) mutable {
    held.insert(held.begin(), datagram);
    return held.size() == group ? std::exchange(held, {}) : std::vector<Bytes>();
  };
}

inline Meddler repeat() {
  return [](const Bytes& datagram) { return std::vector(3, datagram); };
}

/// The cut moves through the first bytes, where the headers are, and through the last.
inline Meddler truncate() {
  return [count = std::size_t{0}](const Bytes& datagram) mutable {
    const std::size_t cut = count++ % std::min<std::size_t>(datagram.size(), 40);
    return std::vector{datagram.substr(0, cut), datagram.substr(0, datagram.size() - 1 - cut),
                       datagram};
  };
}

/// Flips a bit in the headers, and one anywhere, and makes up a fatal alert in plain text.
inline Meddler forge() {
  return [random = protocol::Random(1)](const Bytes& datagram) mutable {
    const auto flipped = [&](std::size_t within) {
      Bytes copy = datagram;
      char& byte = copy[random.below(within)];
      byte = static_cast<char>(byte ^ (1 << random.below(8)));
      return copy;
    };
    const Bytes alert("\x15\xfe\xfd\0\0\0\0\0\0\0\x09\0\x02\x02\x28", 15);
    return std::vector{flipped(17), flipped(datagram.size()), alert, datagram.substr(0, 4) + alert,
                       datagram};
  };
}

/// Follows each datagram with one of the first three, and with any earlier one.
inline Meddler replay() {
  return
      [random = protocol::Random(1), seen = std::vector<Bytes>()](const Bytes& datagram) mutable {
        seen.push_back(datagram);
        return std::vector{datagram, seen[random.below(std::min<std::size_t>(seen.size(), 3))],
                           seen[random.below(seen.size())]};
      };
}

}  // namespace plait::testing::meddlers

// Marks a batch that was published at an edge. The mark travels and is stored with its batch.
#pragma once

#include <string_view>

#include "protocol/base/bytes.hpp"
#include "protocol/base/ids.hpp"

namespace plait::protocol {

struct Via {
  /// In the core, the token has this bit flipped if the batch is durable and not in the edge's
  /// logs.
  static constexpr std::uint64_t unlogged = 1;

  /// At the edge, the publisher's secret, by which its hub knows that the id is not forged. In the
  /// core, the edge's store, which has the batch and is not to be sent it again.
  std::uint64_t token = 0;
  /// Empty at the edge itself.
  std::string_view edge{};

  /// The result borrows from `encoded`.
  static Via decode(ByteView encoded) {
    if (encoded.size() < sizeof token) return {};
    return {load<std::uint64_t>(encoded), encoded.substr(sizeof token)};
  }
  /// In the core: both are from one store of one edge.
  [[nodiscard]] bool has_source_of(const Via& other) const {
    return edge == other.edge && (token | unlogged) == (other.token | unlogged);
  }
  [[nodiscard]] Bytes encode() const {
    Bytes encoded;
    store(encoded, token);
    return encoded.append(edge);
  }
};

}  // namespace plait::protocol

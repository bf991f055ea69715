// A broker's part in the overlay: the keys `role` and `transit` of settings and topology files.
#pragma once

#include <cstddef>

namespace plait::config {

class Section;
struct NodeOptions;

/// The most peers that an edge may have.
inline constexpr std::size_t max_hubs = 4;

struct Role {
  bool edge = false;
  bool transit = true;

  /// Whether other brokers' paths may lead through it.
  [[nodiscard]] bool relays() const { return transit && !edge; }
  bool operator==(const Role&) const = default;
};

/// Throws InputError.
Role read_role(const Section& section);
/// Also turns an edge's offload off.
void apply_role(Role role, NodeOptions& node);

}  // namespace plait::config

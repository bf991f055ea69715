#include "config/role.hpp"

#include "config/node_options.hpp"
#include "config/section.hpp"
#include "protocol/base/choice.hpp"

namespace plait::config {

Role read_role(const Section& section) {
  Role role;
  section.read("role", role.edge, [](std::string_view text) {
    constexpr auto names = std::to_array<std::string_view>({"core", "edge"});
    return protocol::parse_choice<bool>("role", names, text);
  });
  if (section.read_flag("transit", role.transit) && role.edge)
    section.refuse("transit", "only a core broker takes it; an edge never relays");
  return role;
}

void apply_role(Role role, NodeOptions& node) {
  node.overlay.edge = role.edge;
  node.overlay.transit = role.transit;
  if (role.edge) node.offload.enabled = false;
}

}  // namespace plait::config

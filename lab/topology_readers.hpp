// The two forms of a topology file. Everyone else calls load_topology, which checks the whole.
#pragma once

#include "lab/topology.hpp"

namespace plait::lab {

Topology read_topology_toml(const std::filesystem::path& file);
Topology read_topology_table(const std::filesystem::path& file);

/// Appends the site unless it is there. Throws InputError past max_sites.
void add_site(Topology& topology, const std::string& name);

}  // namespace plait::lab

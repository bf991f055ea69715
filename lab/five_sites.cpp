#include "lab/five_sites.hpp"

namespace plait::lab {

Topology five_sites() {
  const auto link = [](const char* from, const char* to, Duration there, Duration back) {
    return Topology::Link{from, to, there / 2, back / 2};
  };
  // UK South, France Central, Israel Central, East US and Central India.
  return {.sites = {"uk", "france", "israel", "us", "india"},
          .links = {link("uk", "france", 11ms, 11ms), link("uk", "israel", 210ms, 210ms),
                    link("uk", "us", 79ms, 78ms), link("uk", "india", 129ms, 129ms),
                    link("france", "israel", 53ms, 52ms), link("france", "us", 88ms, 86ms),
                    link("france", "india", 123ms, 123ms), link("israel", "us", 139ms, 137ms),
                    link("israel", "india", 179ms, 181ms), link("us", "india", 234ms, 235ms)}};
}

}  // namespace plait::lab

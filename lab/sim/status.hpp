// A broker's status report, read back from the JSON that users get.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace plait::lab::sim {

struct Status {
  struct Member {
    std::string name;
    bool reachable = false;
  };

  static Status parse(std::string_view json);

  [[nodiscard]] bool reaches(std::string_view broker) const;
  /// "up", "suspect" or "down", which a link that is not listed is too.
  [[nodiscard]] std::string state(std::string_view from, std::string_view to) const;

  bool ready = false;
  std::vector<Member> brokers;
  /// The state of each link by (from, to), so each is there twice.
  std::map<std::pair<std::string, std::string>, std::string> links;
  /// At an edge: the hub that serves it, if any, and those that could take over with nothing lost.
  std::string hub{};
  std::size_t hubs_on_standby = 0;
  std::size_t edges_served = 0;
  std::size_t edges_on_standby = 0;
  std::size_t clients = 0;
  std::size_t subscriptions = 0;
  std::size_t memory_bytes = 0;
  std::size_t spilled_bytes = 0;
  std::map<std::string, std::uint64_t> counters;
};

}  // namespace plait::lab::sim

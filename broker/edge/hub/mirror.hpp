// The policies and the records of logs, as far as each edge may know them: those of the topics that
// it may read or publish. An edge also gets the core's queries that it is to run.
#pragma once

#include "broker/core/access/rights.hpp"
#include "broker/core/durable/log_directory.hpp"
#include "broker/edge/hub/placed_queries.hpp"
#include "qos/lanes/lane_table.hpp"

namespace plait::broker::edge {

class Mirror {
 public:
  Mirror(overlay::LinkStateDatabase& link_state, durable::LogDirectory& logs,
         const qos::LaneTable& table, const PlacedQueries& queries)
      : link_state_(link_state), logs_(logs), table_(table), queries_(queries) {}

  /// The policies or the placed queries have changed.
  void handle_change() { followed_ = 0; }
  /// Brings it up to date. Returns whether anything has changed.
  bool refresh();

  [[nodiscard]] wire::MirrorT whole(const Rights& rights) const;
  /// What the last refresh() has changed for an edge that had `digest`.
  [[nodiscard]] wire::MirrorT changes(const Rights& rights, std::uint64_t digest) const;

 private:
  struct Entry {
    std::string value;
    /// It is for the edges that may read under one of these or, if it is a policy, publish.
    std::set<std::string> patterns;
    /// Or else for this one.
    std::string edge{};

    bool operator==(const Entry&) const = default;
  };
  using Entries = std::map<std::string, Entry>;

  static bool shows(const Entries::value_type& entry, const Rights& rights);
  [[nodiscard]] std::string holder_value(const std::string& name) const;

  overlay::LinkStateDatabase& link_state_;
  durable::LogDirectory& logs_;
  const qos::LaneTable& table_;
  const PlacedQueries& queries_;
  std::uint64_t followed_ = 0;
  std::uint64_t link_state_version_ = 0;
  Entries entries_;
  /// The entries that the last refresh() has changed, as they were and as they are.
  Entries before_;
  Entries after_;
};

}  // namespace plait::broker::edge

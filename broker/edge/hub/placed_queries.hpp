// The core's queries that edges run. A hub shows each to its edge for as long as the rules let both
// its creator and the edge have it, and asks the edge for a report when somebody wants one.
#pragma once

#include <boost/json/object.hpp>

#include "broker/edge/hub/edge_link.hpp"
#include "broker/gateways/query/edge_placement.hpp"

namespace plait::broker::edge {

class PlacedQueries {
 public:
  struct Placed {
    query_layer::Definition definition;
    /// Why it may not run; empty if it may.
    std::string objection;
    /// The edge's last report, as far as it is believed.
    boost::json::object report{};
    Instant reported_at = Instant::min();
    Instant asked_at = Instant::min();
    /// Since when the edge has owed an answer.
    Instant awaited_since = never;
  };
  /// By the queries' ids.
  using Table = std::map<std::uint64_t, Placed>;

  PlacedQueries(overlay::Overlay& hub, query_layer::Catalog& catalog, query::Client& client)
      : hub_(hub), catalog_(catalog), client_(client) {}

  void handle_reload() { followed_ = 0; }
  /// Brings it up to date. Returns the edges whose queries have changed.
  std::set<BrokerId> refresh();
  [[nodiscard]] const Table& all() const { return placed_; }
  /// Those of its user, and to publish the rejects of its queries.
  [[nodiscard]] RightsPtr rights_of(const std::string& edge) const;

  /// Adds the reports on the query of that name, or on all if it is empty. `served` gives the link
  /// of an edge that this hub serves, or null.
  void add_reports(boost::json::object& reports, std::string_view name,
                   const std::function<EdgeLink*(BrokerId)>& served, Instant now);
  void handle(EdgeLink& from, const wire::HostAnswerT& answer, Instant now);

 private:
  [[nodiscard]] std::string objection_to(const query_layer::Definition& definition) const;

  overlay::Overlay& hub_;
  query_layer::Catalog& catalog_;
  query::Client& client_;
  std::uint64_t followed_ = 0;
  Table placed_;
  std::multimap<std::string, std::string> rejects_by_edge_;
};

}  // namespace plait::broker::edge

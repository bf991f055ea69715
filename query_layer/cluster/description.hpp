// One query as `plait query list` and `explain` show it, from its assignments and its owners'
// reports.
#pragma once

#include <boost/json/value.hpp>

#include "qos/control/ownership.hpp"
#include "query_layer/cluster/catalog.hpp"

namespace plait::query_layer {

/// A hub's report on a query at an edge has this member while a newer one is on its way.
inline constexpr std::string_view awaited_member = "awaited";

/// For each part: which partitions it has, where it runs and why, its backup and its voters.
boost::json::array describe_parts(const qos::Membership& membership,
                                  const qos::Ownership& ownership, const Definition& definition);

/// `reports` has the owners' reports by the texts of their keys. It may lack any of them.
boost::json::object describe_query(const qos::Membership& membership,
                                   const qos::Ownership& ownership, std::string_view name,
                                   const Definition& definition,
                                   const boost::json::object& reports);

}  // namespace plait::query_layer

// One query as `plait query list` and `explain` show it, from its seats and its owners' reports.
#pragma once

#include "broker/queries/units/context.hpp"

namespace plait::broker::queries {

/// For each part: which partitions it has, where it runs and why, its backup and its voters.
boost::json::array describe_parts(const Context& context, const Definition& definition);

/// `reports` has the owners' reports by the texts of their keys. It may lack any of them.
boost::json::object describe_query(const Context& context, std::string_view name,
                                   const Definition& definition,
                                   const boost::json::object& reports);

}  // namespace plait::broker::queries

// GROUP BY and LAG. Each wraps a relation in another, and rewrites the expressions of its SELECT,
// which have been qualified, to refer to that one.
#pragma once

#include "query_layer/sql/relation.hpp"

namespace plait::query_layer {

bool is_aggregate(const Syntax& node);
/// TUMBLE, HOP or SESSION.
bool is_window(const Syntax& node);

/// `where` has been qualified too. A window's bounds have been marked by mark_window_bounds.
RelationPtr make_grouping(RelationPtr input, std::optional<Syntax> where,
                          std::vector<Syntax> groups, std::span<Syntax* const> expressions);
RelationPtr make_lag(RelationPtr input, std::optional<Syntax> where,
                     std::span<Syntax* const> expressions);

}  // namespace plait::query_layer

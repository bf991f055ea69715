// A keyed query can run as several queries, each with some of its partitions. The sources do the
// sorting: each part's filter asks only for the messages whose keys are its own.
#pragma once

#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

/// Each result comes from one message, and depends on no other.
bool is_stateless(const Step& plan);

/// It has one step with state, whose keys are plain fields, and no ORDER BY or LIMIT across keys.
bool can_split(const Step& plan);

/// Throws InputError.
StepPtr plan_part(std::string_view sql, Part part);

}  // namespace plait::query_layer

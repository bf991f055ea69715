// Leaves a row out: counts it, and spells it with its cause for the query's rejects topic.
#pragma once

#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

inline constexpr std::string_view rejects_prefix = "$rejects/";

/// `time` is the row's, if it has one. A message that is itself a reject is only counted, or a
/// query that reads its own would never come to rest.
void reject_message(Table& out, Reject::Cause cause, const Stamp& stamp,
                    std::optional<EventTime> time, ByteView topic, ByteView payload);
/// Shows the row's message if it still has that, and else its key and its values.
void reject_row(Table& out, Reject::Cause cause, const TableRow& row);

}  // namespace plait::query_layer

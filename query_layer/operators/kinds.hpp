// The kinds of operator, each of which is private to its file. make_operators chooses among them.
#pragma once

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

/// Nothing for an operator that takes every row.
using Partition = std::optional<std::uint8_t>;

OperatorPtr make_scan(const Scan& scan, const Setup& setup);
/// Gives the rows of a scan in order, once its input has ended.
OperatorPtr make_sorted(OperatorPtr scan, const Sorting& sorting);
OperatorPtr make_select(const Step& step, const Setup& setup);
OperatorPtr make_fixed_windows(const Aggregate& aggregate, const Setup& setup, Partition partition);
OperatorPtr make_sessions(const Aggregate& aggregate, const Setup& setup, Partition partition);
OperatorPtr make_interval_join(const Join& join, const Setup& setup, Partition partition);
OperatorPtr make_temporal_join(const Join& join, const Setup& setup, Partition partition);
OperatorPtr make_lag(const Lag& lag, const Setup& setup, Partition partition);

}  // namespace plait::query_layer

// The kinds of operator, each of which is private to its file. make_operators chooses among them.
#pragma once

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

OperatorPtr make_scan(const Scan& scan, const TimeOptions& time);
OperatorPtr make_select(const Step& step);
OperatorPtr make_fixed_windows(const Aggregate& aggregate, std::optional<std::uint8_t> partition);
OperatorPtr make_sessions(const Aggregate& aggregate, std::optional<std::uint8_t> partition);
OperatorPtr make_interval_join(const Join& join, std::optional<std::uint8_t> partition);
OperatorPtr make_latest_join(const Join& join, std::optional<std::uint8_t> partition);
OperatorPtr make_lag(const Lag& lag, std::optional<std::uint8_t> partition);

}  // namespace plait::query_layer

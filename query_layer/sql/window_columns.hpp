// The columns that a window gives its rows: window_start, window_end and window_time.
#pragma once

#include "query_layer/sql/relation.hpp"

namespace plait::query_layer {

/// window_time is the last millisecond of its window, as in Flink.
inline constexpr Micros window_time_shift{-1000};

/// Turns them, outside of aggregates, into references to the aggregate's columns.
void mark_window_bounds(Syntax& expression);
/// Whether it is what mark_window_bounds makes of window_time.
bool is_window_time(const Syntax& expression);

/// A window in FROM has its columns before the grouping too, where no step holds them. A condition
/// on them alone moves to HAVING. Elsewhere those of TUMBLE are computed from each row's time, and
/// those of other windows are refused.
void lower_window_table(Statement& statement, const protocol::SourceText& source);

}  // namespace plait::query_layer

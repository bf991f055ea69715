// The options of continuous SQL queries; docs/sql.md has the language.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "plait/events.hpp"

namespace plait {

/// Fields are added at the end, so name the ones that you set.
struct QueryOptions {
  /// How far an event may be behind the newest of its source, and count in a first result.
  std::chrono::nanoseconds lateness = std::chrono::seconds(1);
  /// After this much silence, event time runs on with the clock.
  std::chrono::nanoseconds idle = std::chrono::seconds(5);
  /// For create_query: the name of the broker that starts it, and keeps it while it can. If it is
  /// empty, the query places itself.
  std::string on{};
  /// Durable topics are read from here, as in SubscribeOptions.
  std::string from{};
  /// For run_query: it reads only the durable messages from before this time, and then ends.
  std::string until{};
  /// With `until`: the query's partitions run on several brokers, and the results come at its end.
  bool spread = false;
  /// How long after its time a row still corrects the results that it belongs to.
  std::chrono::nanoseconds corrections = std::chrono::hours(1);
  /// For run_query: told when results lack rows, or the query starts afresh. Without it a gap goes
  /// to the client's on_error.
  std::function<void(const Gap&)> on_gap{};
};

}  // namespace plait

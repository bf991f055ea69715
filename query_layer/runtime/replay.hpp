// Runs one query on the calling thread, over messages that the caller has. They stand in for every
// topic of the statement.
#pragma once

#include "query_layer/runtime/dataflow.hpp"

namespace plait::query_layer {

class Replay {
 public:
  using Results = std::function<void(std::string_view json)>;

  /// `now` is the messages' $time.
  Replay(const StepPtr& plan, const Terms& terms, std::size_t memory_limit, OpenSpill open_spill,
         WallTime now, Results results);

  /// For the messages that are added from here on, unless it is earlier than their $time would be.
  void set_time(WallTime now) { now_ = std::max(now_, now); }
  /// These throw std::runtime_error if the query stops.
  void add(const protocol::MessageView& message);
  /// Gives the results that all that was added allows.
  void flush();
  /// Closes every window.
  void finish();

  [[nodiscard]] Tally tally() const { return dataflow_.figures(query_).tally; }

 private:
  void feed(const News& news);

  Dataflow dataflow_;
  QueryId query_{};
  WallTime now_;
  Results results_;
  Bytes records_;
  std::size_t count_ = 0;
  std::uint64_t flushed_ = 0;
};

}  // namespace plait::query_layer

// Whoever a hosted query runs for: it has the rights, and takes the results.
#pragma once

#include "query_layer/cluster/pub_sub.hpp"
#include "query_layer/recovery/lineage.hpp"
#include "query_layer/runtime/result_reader.hpp"

namespace plait::query_layer {

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// Logs in under the present settings. Throws Refusal if the user may not have the results.
  virtual AccountPtr renew_rights() = 0;

  [[nodiscard]] virtual bool has_room(const ResultReader::Row& next) const = 0;
  /// Takes a batch of results or rejects, and returns how many results it has. There is at least
  /// one row, and room for it.
  virtual std::size_t write(ResultReader& results, Now now) = 0;
  /// The query has new results, or a snapshot.
  virtual void handle_change(Instant now) = 0;

  /// Every reachable broker knows of the query's subscriptions.
  virtual void handle_receiving(const std::vector<std::string>& unreachable) = 0;
  /// The last result of a stretch of history has been written.
  virtual void handle_end(Instant /*now*/) {}
  /// The sink has to stop the query, and may destroy itself.
  virtual void handle_failure(const std::string& reason, Instant now) = 0;
};

/// A sink whose query has a lineage, and so runs on exact stages.
class Recorder : public Sink {
 public:
  /// By id, because addresses would differ between two replays of one seed.
  struct Order {
    bool operator()(const Recorder* a, const Recorder* b) const { return a->id() < b->id(); }
  };

  [[nodiscard]] virtual QueryId id() const = 0;
  [[nodiscard]] virtual bool takes_input() const = 0;
  /// The dataflow has been given this, and has numbered it `sequence`.
  virtual void record(Entry entry, std::uint64_t sequence, Instant now) = 0;
};

}  // namespace plait::query_layer

// The right side of a temporal join: each key's versions in the order of their times, and the
// deletions of the retained messages that they came from.
#pragma once

#include <map>
#include <set>

#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

class ReferenceTable {
 public:
  struct Version {
    HeldRow row;
    /// These are as in Details.
    std::uint64_t retained_on = 0;
    std::uint64_t losses = 0;
    bool past_unknown = false;
    Duration lifetime{};
  };
  struct Versions : std::multimap<EventTime, Version> {
    /// Older versions have been dropped.
    bool pruned = false;
  };

  /// Null if the key has none.
  Versions* find(ByteView key);
  void add(ByteView key, EventTime time, Version version);
  void erase(ByteView key, Versions::iterator version);

  void add_deletion(std::uint64_t topic, WallTime moment);
  /// When the version's message was deleted or expires, if it does.
  [[nodiscard]] std::optional<WallTime> deletion_of(const Version& version) const;
  /// The keys with a version from that topic.
  [[nodiscard]] std::vector<Bytes> keys_on(std::uint64_t topic) const;

  /// The least time at which a version that is still here was followed by another.
  [[nodiscard]] std::optional<EventTime> oldest_change() const;
  /// Drops what was followed then.
  void prune_oldest();
  /// Drops the oldest deletion, with what it deleted, if it was before then.
  bool forget_deletion(WallTime before);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  Versions& insert(ByteView key, EventTime time, Version version);
  void note_change(ByteView key, EventTime time);

  ByKey<Versions> versions_;
  /// The keys, by the times at which their versions changed.
  std::multimap<EventTime, Bytes> changes_;
  /// The topic and the key of each version that was retained.
  std::multiset<std::pair<std::uint64_t, Bytes>> retained_;
  std::set<std::pair<std::uint64_t, WallTime>> deletions_;
  std::set<std::pair<WallTime, std::uint64_t>> deletions_in_order_;
  std::size_t bytes_ = 0;
};

}  // namespace plait::query_layer

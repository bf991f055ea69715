// The rows that a join keeps, in the order of their times and then of their arrival, and by key.
#pragma once

#include <map>

#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

class Timeline {
 public:
  struct Entry {
    Bytes key;
    HeldRow row;
    /// For a left row: how many partners it has, and whether it no longer waits for any.
    std::uint64_t partners = 0;
    bool answered = false;

    [[nodiscard]] std::size_t bytes() const {
      return row.bytes() + sizeof(Bytes) + key.size() + entry_overhead;
    }
  };
  using Entries = std::multimap<EventTime, Entry>;
  using Place = Entries::iterator;

  Place add(EventTime time, Entry entry);
  void erase(Place place);
  /// The entry that a retraction takes back, among those of that time or of any.
  std::optional<Place> find(const TableRow& retraction, std::optional<EventTime> time);

  /// Calls `visit` with the time and the entry of the key's rows from `from` to `to`, in order.
  template <class Visit>
  void for_each(ByteView key, EventTime from, EventTime to, const Visit& visit) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return;
    for (auto at = found->second.lower_bound(from); at != found->second.end() && at->first <= to;
         ++at)
      visit(at->first, at->second->second);
  }

  Entries& entries() { return entries_; }
  /// Whether some row has that time or a later one.
  [[nodiscard]] bool reaches(EventTime time) const {
    return !entries_.empty() && entries_.rbegin()->first >= time;
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  Entries entries_;
  ByKey<std::multimap<EventTime, Place>> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace plait::query_layer

// Rows that wait for a watermark, in the order of their times and then of their arrival.
#pragma once

#include <map>

#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

class Timeline {
 public:
  struct Entry {
    Bytes key;
    HeldRow row;
    /// For a row of a join: it has had a partner.
    bool matched = false;

    [[nodiscard]] std::size_t bytes() const { return row.bytes() + sizeof(Bytes) + key.size(); }
  };
  using Entries = std::multimap<EventTime, Entry>;

  Entries::iterator add(EventTime time, Entry entry) {
    bytes_ += entry.bytes();
    return entries_.emplace_hint(entries_.end(), time, std::move(entry));
  }
  Entries::iterator add(const TableRow& row) {
    return add(row.stamp().time, {Bytes(row.stamp().key), HeldRow::of(row)});
  }

  /// Removes the rows before `time`, and calls `visit` with the time and the entry of each.
  template <class Visit>
  void release_before(EventTime time, const Visit& visit) {
    for (; !entries_.empty() && entries_.begin()->first < time; entries_.erase(entries_.begin())) {
      bytes_ -= entries_.begin()->second.bytes();
      visit(entries_.begin()->first, entries_.begin()->second);
    }
  }

  Entries& entries() { return entries_; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void save(CellWriter& out) const {
    out.count(entries_.size());
    for (const auto& [time, entry] : entries_) {
      out.time(time);
      out.text(entry.key);
      entry.row.save(out);
      out.count(entry.matched ? 1 : 0);
    }
  }

  void restore(CellReader& in) {
    for (std::uint64_t left = in.count(); left > 0; --left) {
      const EventTime time = in.time();
      add(time, {Bytes(in.text()), HeldRow::restore(in), in.count() != 0});
    }
  }

 private:
  Entries entries_;
  std::size_t bytes_ = 0;
};

}  // namespace plait::query_layer

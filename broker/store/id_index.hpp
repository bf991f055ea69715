// The table that finds a log's message by its id. A row is written with its entry, and counts for
// as long as that is there. To delete rows with their entries would write a page for each random
// id, so a sweep in the order of keys takes them out once a log has lost a third of itself.
#pragma once

#include "broker/store/sqlite.hpp"
#include "broker/store/store.hpp"

namespace plait::broker::store {

class IdIndex {
 public:
  explicit IdIndex(Database& database) : database_(database) {}

  /// Call as a transaction begins, and when it has been committed.
  void begin() { sweeps_ = committed_; }
  void handle_committed() { committed_.swap(sweeps_); }

  void add(const Entry& entry);
  std::optional<FirstWithId> find(LogId log, ByteView key);
  /// The log has just lost `dropped` bytes, and has `left`. Looks at up to `rows` of its ids, and
  /// returns whether no more are due.
  bool sweep(LogId log, std::uint64_t dropped, std::uint64_t left, std::size_t rows);

 private:
  struct Sweep {
    /// Since the last one began.
    std::uint64_t dropped = 0;
    /// Where the present one goes on. An earlier incarnation may have left one unfinished.
    std::optional<Bytes> next = Bytes();
  };

  Database& database_;
  std::map<LogId, Sweep> sweeps_;
  std::map<LogId, Sweep> committed_;
  Statement add_{database_, "REPLACE INTO ids VALUES (?, ?, ?, ?)"};
  Statement find_{database_,
                  "SELECT next, publisher, ids.sequence FROM ids CROSS JOIN entries "
                  "USING (log, next) WHERE log = ? AND key = ?"};
  Statement skip_{database_,
                  "SELECT key FROM ids WHERE log = ? AND key >= ? ORDER BY key LIMIT 1 OFFSET ?"};
  Statement erase_{database_,
                   "DELETE FROM ids WHERE log = ?1 AND key >= ?2 AND key < ?3 AND "
                   "IFNULL(next < (SELECT MIN(next) FROM entries WHERE log = ?1), TRUE)"};
};

}  // namespace plait::broker::store

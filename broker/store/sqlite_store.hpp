// A Store in one SQLite file, in WAL mode with a sync at each commit. A row is a whole batch.
#pragma once

#include "broker/store/id_index.hpp"

namespace plait::broker::store {

class SqliteStore : public Store {
 public:
  /// The database has the newest format.
  explicit SqliteStore(Database database) : database_(std::move(database)) {}

  Contents load() override;
  void commit(Commit& commit) override;
  std::optional<Bytes> find(const std::string& key) override;
  std::uint64_t offset_at(LogId log, WallTime time) override;
  void scan(LogId log, std::uint64_t offset, const Visit& visit) override;
  bool scan_published(LogId log, PublisherId publisher, std::uint64_t first, std::uint64_t end,
                      const Visit& visit) override;
  std::optional<FirstWithId> find_id(LogId log, ByteView key) override {
    return ids_.find(log, key);
  }

 protected:
  /// A commit whose trims drop about `allowance` bytes, and which `approve` can undo by throwing.
  void commit_if(Commit& commit, std::size_t allowance, const std::function<void()>& approve);
  Database& database() { return database_; }

 private:
  void write(const Commit& commit, std::size_t allowance, Commit& results);
  bool insert(const Entry& entry, LogExtent& extent);
  LogExtent saved_extent(LogId log);
  bool trim(const Trim& trim, LogExtent& extent, std::size_t& allowance);

  Database database_;
  IdIndex ids_{database_};
  Statement append_{database_, "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, 2)"};
  Statement from_sequence_{database_,
                           "SELECT next, time, frame, checksum, format, sequence FROM entries "
                           "WHERE log = ? AND publisher = ? AND sequence >= ? ORDER BY sequence"};
  Statement scan_{
      database_,
      "SELECT next, time, frame, checksum, format FROM entries WHERE log = ? AND next > ? "
      "ORDER BY next"};
  Statement measure_{database_,
                     "SELECT next, time, length(frame) FROM entries WHERE log = ? ORDER BY next"};
  Statement before_{
      database_,
      "SELECT next FROM entries WHERE log = ? AND time < ? ORDER BY time DESC, next DESC LIMIT 1"};
  Statement cut_{database_, "DELETE FROM entries WHERE log = ? AND next <= ?"};
  Statement get_log_{database_, "SELECT * FROM logs WHERE log = ?"};
  Statement put_log_{database_, "REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?)"};
  Statement put_{database_,
                 "INSERT INTO state VALUES (?1, ?2, ?3) "
                 "ON CONFLICT (key) DO UPDATE SET checksum = ?2, value = ?3"};
  Statement get_{database_, "SELECT value, checksum FROM state WHERE key = ?"};
  Statement erase_{database_, "DELETE FROM state WHERE key = ?"};
};

}  // namespace plait::broker::store

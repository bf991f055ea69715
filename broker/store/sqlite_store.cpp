#include "broker/store/sqlite_store.hpp"

#include "broker/store/format.hpp"
#include "protocol/ids.hpp"

namespace plait::broker::store {
namespace {

WallTime time_in(const Statement::Rows& rows, int column) {
  return WallTime(Duration(rows.number(column)));
}

std::int64_t nanos(WallTime time) {
  return time.time_since_epoch().count();
}

LogExtent extent_in(const Statement::Rows& rows) {
  const auto count = [&](int column) { return static_cast<std::uint64_t>(rows.number(column)); };
  return {count(1), count(2), count(3), time_in(rows, 4), time_in(rows, 5)};
}

}  // namespace

Contents SqliteStore::load() {
  Contents contents{static_cast<std::uint64_t>(database_.number("SELECT id FROM identity"))};
  Statement logs(database_, "SELECT * FROM logs");
  for (Statement::Rows rows = logs.rows(); rows.next();)
    contents.logs[static_cast<LogId>(rows.number(0))] = extent_in(rows);
  Statement state(database_, "SELECT key, value, checksum FROM state");
  for (Statement::Rows rows = state.rows(); rows.next();)
    contents.values.emplace(rows.bytes(0), verified(rows.bytes(1), rows.number(2)));
  for (const auto& [log, extent] : contents.logs) {
    if (extent.end > 0)
      scan(log, extent.end - 1, [](std::uint64_t, WallTime, ByteView) { return false; });
  }
  return contents;
}

void SqliteStore::commit(Commit& commit) {
  try {
    database_.execute("BEGIN IMMEDIATE");
    write(commit);
    database_.execute("COMMIT");
  } catch (const SqliteError&) {
    database_.roll_back();
    // On a full disk, this lets the next commit use the room of the write-ahead log again.
    sqlite3_wal_checkpoint_v2(database_.handle(), nullptr, SQLITE_CHECKPOINT_PASSIVE, nullptr,
                              nullptr);
    throw;
  }
}

void SqliteStore::write(Commit& commit) {
  for (const Trim& each : commit.trims) trim(each, extent_of(each.log, commit));
  for (const auto& [log, end, time, publisher, sequence, frame] : commit.entries) {
    LogExtent& extent = extent_of(log, commit);
    const bool added = append_.run(log, end, nanos(time), publisher, sequence,
                                   protocol::stable_hash(frame), frame) > 0;
    commit.repeated.push_back(!added);
    if (added) extent.add(end, time, frame.size());
  }
  for (const auto& [log, extent] : commit.extents) {
    put_log_.run(log, extent.trimmed, extent.end, extent.bytes, nanos(extent.oldest),
                 nanos(extent.newest));
  }
  for (const auto& [key, value] : commit.values)
    value ? put_.run(key, protocol::stable_hash(*value), *value) : erase_.run(key);
}

LogExtent& SqliteStore::extent_of(LogId log, Commit& commit) {
  const auto [place, fresh] = commit.extents.try_emplace(log);
  if (!fresh) return place->second;
  if (Statement::Rows rows = get_log_.rows(log); rows.next()) place->second = extent_in(rows);
  return place->second;
}

void SqliteStore::trim(const Trim& trim, LogExtent& extent) {
  Trimming trimming(trim, extent);
  for (Statement::Rows rows = measure_.rows(trim.log); rows.next();) {
    if (!trimming.drops(rows.number(0), time_in(rows, 1), rows.number(2))) break;
  }
  cut_.run(trim.log, extent.trimmed);
  trimming.finish();
}

std::uint64_t SqliteStore::offset_at(LogId log, WallTime time) {
  Statement::Rows rows = before_.rows(log, nanos(time));
  return rows.next() ? rows.number(0) : 0;
}

void SqliteStore::scan(LogId log, std::uint64_t offset, const Visit& visit) {
  for (Statement::Rows rows = scan_.rows(log, std::min<std::uint64_t>(offset, INT64_MAX));
       rows.next();) {
    if (!visit(rows.number(0), time_in(rows, 1), verified(rows.bytes(2), rows.number(3)))) return;
  }
}

}  // namespace plait::broker::store

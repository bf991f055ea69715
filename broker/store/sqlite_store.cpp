#include "broker/store/sqlite_store.hpp"

#include "broker/store/format.hpp"
#include "broker/store/format1.hpp"
#include "broker/store/retries.hpp"
#include "protocol/base/ids.hpp"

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

bool visit_entry(const Statement::Rows& rows, const Store::Visit& visit) {
  ByteView record = verified(rows.bytes(2), rows.number(3));
  Bytes converted;
  if (rows.number(4) == 1) record = converted = entries_from_format_1(record);
  return visit(rows.number(0), time_in(rows, 1), record);
}

/// A sweep has to outrun the ids that are being added.
std::size_t ids_to_sweep(const Commit& commit, std::size_t allowance) {
  std::size_t rows = std::max<std::size_t>(allowance / (2 * KiB), 64);
  for (const Entry& entry : commit.entries) rows += 4 * entry.ids.size();
  return rows;
}

}  // namespace

Contents SqliteStore::load() {
  Contents contents{static_cast<std::uint64_t>(database_.number("SELECT id FROM identity"))};
  Statement logs(database_, "SELECT * FROM logs");
  for (Statement::Rows rows = logs.rows(); rows.next();)
    contents.logs[static_cast<LogId>(rows.number(0))] = extent_in(rows);
  Statement keys(database_, "SELECT key FROM state");
  for (Statement::Rows rows = keys.rows(); rows.next();) {
    std::string key(rows.bytes(0));
    Bytes value = key.starts_with(spill_prefix) ? Bytes() : find(key).value();
    contents.values.emplace_hint(contents.values.end(), std::move(key), std::move(value));
  }
  for (const auto& [log, extent] : contents.logs) {
    if (extent.end > 0)
      scan(log, extent.end - 1, [](std::uint64_t, WallTime, ByteView) { return false; });
  }
  return contents;
}

std::optional<Bytes> SqliteStore::find(const std::string& key) {
  Statement::Rows rows = get_.rows(key);
  if (!rows.next()) return std::nullopt;
  return Bytes(verified(rows.bytes(0), rows.number(1)));
}

void SqliteStore::commit(Commit& commit) {
  commit_if(commit, Trimming::largest_slice, [] {});
}

void SqliteStore::commit_if(Commit& commit, std::size_t allowance,
                            const std::function<void()>& approve) {
  Commit results;
  ids_.begin();
  database_.transact([&] {
    write(commit, allowance, results);
    approve();
  });
  ids_.handle_committed();
  commit.trims = std::move(results.trims);
  commit.additions = std::move(results.additions);
  commit.extents = std::move(results.extents);
}

void SqliteStore::write(const Commit& commit, std::size_t allowance, Commit& results) {
  const auto extent_of = [&](LogId log) -> LogExtent& {
    const auto [place, fresh] = results.extents.try_emplace(log);
    if (fresh) place->second = saved_extent(log);
    return place->second;
  };
  const std::size_t swept = ids_to_sweep(commit, allowance);
  for (const Trim& each : commit.trims) {
    LogExtent& extent = extent_of(each.log);
    const std::uint64_t before = extent.bytes;
    const bool trimmed = trim(each, extent, allowance);
    if (!ids_.sweep(each.log, before - extent.bytes, extent.bytes, swept) || !trimmed)
      results.trims.push_back(each);
  }
  for (const Entry& entry : commit.entries) {
    LogExtent& extent = extent_of(entry.log);
    results.additions.push_back(
        add_what_is_new(*this, entry, [&](const Entry& fresh) { return insert(fresh, extent); }));
  }
  for (const auto& [log, extent] : results.extents) {
    put_log_.run(log, extent.trimmed, extent.end, extent.bytes, nanos(extent.oldest),
                 nanos(extent.newest));
  }
  for (const Values* values : {&commit.deferred, &commit.values}) {
    for (const auto& [key, value] : *values)
      value ? put_.run(key, protocol::stable_hash(*value), *value) : erase_.run(key);
  }
}

bool SqliteStore::insert(const Entry& entry, LogExtent& extent) {
  if (append_.run(entry.log, entry.end, nanos(entry.time), entry.publisher, entry.sequence,
                  protocol::stable_hash(entry.frame), entry.frame) == 0)
    return false;
  ids_.add(entry);
  extent.add(entry.end, entry.time, entry.frame.size());
  return true;
}

LogExtent SqliteStore::saved_extent(LogId log) {
  Statement::Rows rows = get_log_.rows(log);
  return rows.next() ? extent_in(rows) : LogExtent();
}

bool SqliteStore::trim(const Trim& trim, LogExtent& extent, std::size_t& allowance) {
  Trimming trimming(trim, extent, allowance);
  std::int64_t last = 0;
  for (Statement::Rows rows = measure_.rows(trim.log); rows.next(); last = rows.number(0)) {
    if (!trimming.drops(rows.number(0), time_in(rows, 1), rows.number(2))) break;
  }
  cut_.run(trim.log, last);
  return trimming.finish();
}

std::uint64_t SqliteStore::offset_at(LogId log, WallTime time) {
  Statement::Rows rows = before_.rows(log, nanos(time));
  return rows.next() ? rows.number(0) : 0;
}

void SqliteStore::scan(LogId log, std::uint64_t offset, const Visit& visit) {
  offset = std::max(offset, saved_extent(log).trimmed);
  for (Statement::Rows rows = scan_.rows(log, std::min<std::uint64_t>(offset, INT64_MAX));
       rows.next();) {
    if (!visit_entry(rows, visit)) return;
  }
}

bool SqliteStore::scan_published(LogId log, PublisherId publisher, std::uint64_t first,
                                 std::uint64_t end, const Visit& visit) {
  for (Statement::Rows rows = from_sequence_.rows(log, publisher, first); rows.next();) {
    if (std::cmp_greater_equal(rows.number(5), end)) return true;
    if (!visit_entry(rows, visit)) break;
  }
  return false;
}

}  // namespace plait::broker::store

#include "broker/store/format.hpp"

#include <array>

#include <fmt/format.h>

#include "broker/store/format1.hpp"
#include "protocol/base/ids.hpp"

namespace plait::broker::store {
namespace {

/// "Plai"
constexpr std::int64_t application_id = 0x506C6169;

void create_tables(Database& database) {
  database.execute(
      R"(CREATE TABLE identity (id INTEGER NOT NULL);
       CREATE TABLE state (key BLOB PRIMARY KEY, checksum INTEGER NOT NULL, value BLOB NOT NULL);
       CREATE TABLE logs (log INTEGER PRIMARY KEY, trimmed INTEGER NOT NULL, next INTEGER NOT NULL,
                          bytes INTEGER NOT NULL, oldest INTEGER NOT NULL, newest INTEGER NOT NULL);
       CREATE TABLE entries (log INTEGER NOT NULL, next INTEGER NOT NULL, time INTEGER NOT NULL,
                             publisher INTEGER NOT NULL, sequence INTEGER NOT NULL,
                             checksum INTEGER NOT NULL, frame BLOB NOT NULL);
       CREATE UNIQUE INDEX by_offset ON entries (log, next);
       CREATE INDEX by_time ON entries (log, time, next);
       CREATE UNIQUE INDEX by_publisher ON entries (log, publisher, sequence);)");
}

void add_ids(Database& database) {
  database.execute(
      R"(CREATE TABLE ids (log INTEGER NOT NULL, key BLOB NOT NULL, next INTEGER NOT NULL,
                         sequence INTEGER NOT NULL, PRIMARY KEY (log, key)) WITHOUT ROWID)");
}

/// Formats 3 and 5 only add records, which earlier code would overlook: of backlogs in pages, and
/// of edges.
void add_records(Database& /*database*/) {}

constexpr auto all_migrations = std::to_array<Migration>(
    {create_tables, migrate_from_format_1, add_records, add_ids, add_records});

}  // namespace

std::span<const Migration> migrations() {
  return all_migrations;
}

std::size_t check_format(Database& database, std::size_t newest) {
  const auto format = static_cast<std::size_t>(database.number("PRAGMA user_version"));
  if (database.number("SELECT COUNT(*) FROM sqlite_master") == 0 && format == 0) return 0;
  if (format > newest) {
    throw std::runtime_error(fmt::format(
        "it has format {}, from a newer release; this one knows up to {}", format, newest));
  }
  if (database.number("PRAGMA application_id") != application_id || format == 0) {
    throw std::runtime_error("it is some other program's database");
  }
  return format;
}

void migrate(Database& database, std::span<const Migration> steps) {
  const std::size_t format = check_format(database, steps.size());
  if (format == steps.size()) return;
  database.transact([&] {
    for (const Migration step : steps.subspan(format)) step(database);
    database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 application_id, steps.size()));
  });
}

void check_whole(Database& database) {
  if (database.number("SELECT quick_check = 'ok' FROM pragma_quick_check") == 0) {
    throw SqliteError(SQLITE_CORRUPT, "its pages do not fit together");
  }
  Statement all(database,
                "SELECT frame, checksum FROM entries UNION ALL SELECT value, checksum FROM state");
  for (Statement::Rows rows = all.rows(); rows.next();) verified(rows.bytes(0), rows.number(1));
}

ByteView verified(ByteView bytes, std::int64_t checksum) {
  if (protocol::stable_hash(bytes) != static_cast<std::uint64_t>(checksum)) {
    throw SqliteError(SQLITE_CORRUPT, "a record does not match its checksum");
  }
  return bytes;
}

}  // namespace plait::broker::store

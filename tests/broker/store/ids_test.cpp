// The ids that SQLite keeps with a log's messages.
#include <doctest/doctest.h>

#include "broker/store/data_dir.hpp"
#include "broker/store/message_ids.hpp"
#include "broker/store/retries.hpp"
#include "broker/store/sqlite.hpp"
#include "lab/temp_dir.hpp"
#include "protocol/properties.hpp"

namespace plait::broker::store {
namespace {

struct IdStore : lab::TempDir {
  static constexpr LogId log{1};

  void open() {
    store.reset();
    store = open_store(path(), 1);
  }

  /// One batch of a new publisher. Returns a letter for each message: published or duplicate.
  std::string add(const std::vector<std::string>& ids, std::string_view user = "anonymous") {
    Bytes records;
    for (const std::string& id : ids) {
      const Bytes properties = protocol::encode_properties({.id = id});
      protocol::append_record(records, {.topic = "t", .properties = properties});
    }
    const protocol::Selection all(protocol::run_between(0, ids.size()));
    const wire::Provenance provenance(PublisherId{end + 1}, 1, BrokerId{1}, Incarnation{1}, 0, 0);
    records = with_id_owner({provenance, all, records}, id_owner(user)).value_or(records);
    const auto batch =
        std::make_shared<const protocol::Batch>(provenance, all, records, wire::Place(log, end));
    end += ids.size();
    Commit commit{{entry_for({batch, 0}, WallTime())}};
    commit.entries.front().id_logs = {log};
    store->commit(commit);
    std::string results(ids.size(), 'p');
    commit.additions.at(0).duplicates.for_each([&](std::size_t index) { results[index] = 'd'; });
    return results;
  }

  /// Returns whether it has finished.
  bool trim_a_slice(std::uint64_t floor) {
    Commit commit{.trims = {{.log = log, .floor = floor}}};
    store->commit(commit);
    return commit.trims.empty();
  }
  [[nodiscard]] std::int64_t rows() const {
    return Database(path() / "plait.db", SQLITE_OPEN_READONLY).number("SELECT COUNT(*) FROM ids");
  }

  std::unique_ptr<Store> store;
  std::uint64_t end = 0;
};

}  // namespace

TEST_CASE_FIXTURE(IdStore, "a new store keeps ids for each user, and so does a migrated one") {
  SUBCASE("new") {}
  for (const char* name : {"format-1.db", "format-2-busy.db", "format-3-paged.db"}) {
    SUBCASE(name) {
      std::filesystem::copy(std::filesystem::path(PLAIT_OLD_STORE).replace_filename(name),
                            path() / "plait.db");
    }
  }
  open();
  CHECK(add({"a", "b", "a"}) == "ppd");
  CHECK(add({"a"}, "alice") == "p");
  open();
  CHECK(add({"b", "c"}) == "dp");
  CHECK(add({"a", "b"}, "alice") == "dp");
  CHECK(add({"a"}, "bob") == "p");
}

TEST_CASE_FIXTURE(IdStore, "long ids differ by any one byte") {
  open();
  for (const std::size_t size : {47, 48, 49, 200}) {
    std::vector<std::string> ids(size + 1, std::string(size, 'x'));
    for (std::size_t at = 0; at < size; ++at) ids[at][at] = 'y';
    CHECK(add(ids) == std::string(ids.size(), 'p'));
    CHECK(add(ids) == std::string(ids.size(), 'd'));
  }
}

TEST_CASE_FIXTURE(IdStore, "ids end with their messages, and their rows are swept in slices") {
  open();
  for (int batch = 0; batch < 30; ++batch) {
    std::vector<std::string> ids(1000);
    for (std::size_t at = 0; at < ids.size(); ++at) ids[at] = std::to_string(end + at);
    add(ids);
  }
  CHECK_FALSE(trim_a_slice(20'000));
  CHECK(add({"19999", "20000", "9999"}) == "pdp");
  SUBCASE("at once") {}
  SUBCASE("after a restart") {
    open();
  }
  while (!trim_a_slice(20'000)) {
  }
  CHECK(rows() == 10'002);
  CHECK(add({"19999", "20000", "0"}) == "ddp");
  while (!trim_a_slice(end)) {
  }
  CHECK(rows() == 0);
}

}  // namespace plait::broker::store

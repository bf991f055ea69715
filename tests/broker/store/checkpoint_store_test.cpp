// Checkpoints that are stored in pieces.
#include "query_layer/cluster/checkpoint_store.hpp"

#include "broker/store/data_dir.hpp"
#include "broker/store/sqlite.hpp"
#include "lab/sim/disk.hpp"
#include "lab/temp_dir.hpp"
#include "protocol/wire/log_entry.hpp"
#include "rig.hpp"

namespace plait::broker {
namespace {

using query_layer::CheckpointStore;
using query_layer::SavedCheckpoint;

const query_layer::Key some_unit{1, 1, 0};

/// Its state is `mebibytes` times the same block, and `written` tells it from others.
SavedCheckpoint checkpoint_of(std::uint64_t written, std::size_t mebibytes) {
  query_layer::Checkpoint checkpoint{.head = {.written = written}};
  checkpoint.state.assign(mebibytes, std::make_shared<const query_layer::Block>(
                                         Bytes(1 * MiB, static_cast<char>(written))));
  Bytes record;
  protocol::append_record(record, {.topic = "out", .payload = "result"});
  const auto batch = std::make_shared<const protocol::Batch>(
      wire::Provenance(), protocol::Selection(protocol::run_of(0)), record);
  Bytes frame;
  protocol::LogEntry{batch, 0}.append_to(frame, batch->present());
  query_layer::append_blocks(checkpoint.results, frame);
  return {std::make_shared<const query_layer::Checkpoint>(std::move(checkpoint))};
}

struct Keeping : store::Rig {
  using Rig::Rig;

  CheckpointStore checkpoints{storage};
  std::map<std::string, SavedCheckpoint> loaded = checkpoints.load();
};

std::size_t count_pieces(store::Store& store) {
  return std::ranges::count_if(store.load().values,
                               [](const auto& each) { return each.first.starts_with("piece/"); });
}

}  // namespace

TEST_CASE("a crash after any commit leaves one whole checkpoint, and no pieces of another") {
  std::set<std::uint64_t> seen;
  for (int commits = 0; commits < 7; ++commits) {
    lab::sim::Disk disk(1);
    Keeping crashed(disk);
    crashed.checkpoints.save(some_unit, checkpoint_of(1, 2));
    crashed.run_for(1s);
    crashed.checkpoints.save(some_unit, checkpoint_of(2, 2));
    for (int n = 0; n < commits; ++n) crashed.step();

    Keeping restarted(disk);
    restarted.run_for(1s);
    REQUIRE(restarted.loaded.size() == 1);
    const query_layer::Checkpoint& found = *restarted.loaded.begin()->second.checkpoint;
    const SavedCheckpoint expected = checkpoint_of(found.head.written, 2);
    CHECK((joined(found.state) == joined(expected.checkpoint->state)));
    CHECK((joined(found.results) == joined(expected.checkpoint->results)));
    CHECK(count_pieces(disk) == 2);
    seen.insert(found.head.written);

    restarted.checkpoints.save(some_unit, checkpoint_of(3, 2));
    restarted.step();
    restarted.checkpoints.erase(some_unit);
    restarted.run_for(1s);
    CHECK(count_pieces(disk) == 0);
    CHECK(Keeping(disk).loaded.empty());
  }
  CHECK(seen == std::set<std::uint64_t>{1, 2});
}

TEST_CASE("a checkpoint that does not fit is given up, and leaves the one before and the room") {
  lab::sim::Disk disk(1);
  disk.capacity = 16 * MiB;
  Keeping rig(disk);
  rig.checkpoints.save(some_unit, checkpoint_of(1, 1));
  rig.checkpoints.save(some_unit, checkpoint_of(2, 20));
  rig.run_for(2s);
  CHECK(rig.append(10 * MiB));
  CHECK(Keeping(disk).loaded.begin()->second.checkpoint->head.written == 1);
}

TEST_CASE("a checkpoint over 2 GiB is stored, and each commit meanwhile is short") {
  const lab::TempDir folder;
  const auto store = store::open_store(folder.path(), 1);
  Keeping rig(*store);
  constexpr std::size_t mebibytes = 2100;
  rig.checkpoints.save(some_unit, checkpoint_of(1, mebibytes));
  std::size_t others_saved = 0;
  while (!rig.storage.settled()) {
    rig.storage.put("other", "value");
    rig.storage.when_saved([&](const std::string& failure) { others_saved += failure.empty(); });
    rig.step();
  }
  CHECK(others_saved > mebibytes / 5);
  store::Database database(folder.path() / "plait.db", SQLITE_OPEN_READONLY);
  CHECK(std::cmp_greater(database.number("SELECT SUM(length(value)) FROM state"), mebibytes * MiB));
  CHECK(database.number("SELECT COUNT(*) FROM state WHERE CAST(key AS TEXT) LIKE 'checkpoint/%'") ==
        1);
}

}  // namespace plait::broker

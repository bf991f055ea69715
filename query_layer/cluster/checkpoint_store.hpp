// The newest checkpoint of each unit in this broker's store. A large one is written by shadow
// paging: its pieces are written under a new generation, one in a commit, then its head switches to
// them, and only then do the old pieces go. So a crash leaves one whole checkpoint, and no commit
// is long.
#pragma once

#include "qos/control/stable_storage.hpp"
#include "query_layer/recovery/lineage.hpp"

namespace plait::query_layer {

struct SavedCheckpoint {
  CheckpointPtr checkpoint;
  /// Its broker was alone and shutting down, so no message can have come after it.
  bool last = false;
};

class CheckpointStore {
 public:
  static constexpr std::size_t piece_size = 1 * MiB;

  /// The store has to outlive the callbacks that it leaves with `storage`.
  explicit CheckpointStore(qos::StableStorage& storage) : storage_(storage) {}

  [[nodiscard]] bool present() const { return storage_.present(); }
  /// Call once, first. Returns the checkpoints that the store had at the start, by the texts of
  /// their keys, and erases the pieces that none of them needs. Throws WireError.
  std::map<std::string, SavedCheckpoint> load();
  /// A checkpoint that is being written finishes first, and only the newest waits behind it. If the
  /// disk is full, a large one is given up and the one before it stays.
  void save(const Key& key, SavedCheckpoint saved);
  void erase(const Key& key);

 private:
  struct Writing {
    control::CheckpointT head;
    bool last;
    std::uint64_t generation;
    /// The results as the store holds them, and the state. Each block is let go once it is written,
    /// since freeing all at once would take long.
    Blocks content{};
    std::size_t results_size = 0;
    std::size_t next_block = 0;
    std::vector<std::string> pieces{};
  };
  struct Unit {
    std::optional<Writing> writing;
    std::optional<SavedCheckpoint> waiting;
    /// The keys of the pieces that a head on disk may name.
    std::vector<std::string> pieces;
  };

  void begin_next(const std::string& name);
  void write_more(const std::string& name);
  void write_head(const std::string& name, Bytes content);
  /// Calls back unless the unit has been erased meanwhile.
  void when_written(const std::string& name, std::function<void(Unit&, bool failed)> done);
  void discard(std::vector<std::string> pieces);
  void erase_garbage();

  qos::StableStorage& storage_;
  std::map<std::string, Unit> units_;
  std::uint64_t generation_ = 0;
  /// Keys of pieces, which are erased one in a commit.
  std::vector<std::string> garbage_;
  bool erasing_ = false;
};

}  // namespace plait::query_layer

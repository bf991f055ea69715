// An external merge sort (Knuth, 5.4) of records with event times. Records that outgrow a buffer go
// to a spill file as sorted runs, and all runs are merged in one pass.
#pragma once

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

class Sorter {
 public:
  /// Records go by the first number, then by the second, and then as they were added.
  using Key = std::pair<std::int64_t, std::int64_t>;

  Sorter(std::size_t memory_limit, OpenSpill open_spill);

  /// These and `pop` throw OutOfMemory and SpillError.
  void add(Key key, EventTime time, ByteView record);
  /// Call once, after the last `add` and before the rest.
  void finish();

  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] Key key() const { return heap_.front().first; }
  /// Valid until `pop`.
  [[nodiscard]] ByteView record() const;
  void pop();
  /// The least time of all records that are left. It looks at every run.
  [[nodiscard]] EventTime least_time() const;

  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Head {
    std::int64_t major;
    std::int64_t minor;
    /// Its own time in the buffer. In a run, the least of its own and of all after it.
    std::int64_t time;
    std::uint64_t size;

    [[nodiscard]] Key key() const { return {major, minor}; }
  };
  struct Item {
    Head head;
    std::size_t offset;
  };
  struct Run {
    /// What is left of it in the file.
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
    /// What has been read of it, and where the record of `head` begins in that.
    Bytes window{};
    std::size_t at = 0;
    Head head{};
  };

  /// Empties the buffer.
  Bytes make_run();
  void spill();
  /// Returns false at the run's end.
  bool read_next(Run& run);
  /// Makes sure that the window has that many bytes from `at` on.
  void fill(Run& run, std::size_t size);

  std::size_t memory_limit_;
  std::size_t buffer_limit_;
  OpenSpill open_spill_;
  Bytes buffer_;
  std::vector<Item> items_;
  std::unique_ptr<SpillFile> file_;
  std::vector<Run> runs_;
  /// The runs that have records left, each with its next key, the least first.
  std::vector<std::pair<Key, std::size_t>> heap_;
};

}  // namespace plait::query_layer

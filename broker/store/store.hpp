// A broker's disk: logs of durable messages, and a map of keys for everything else. The node never
// touches it. It hands out jobs, which the shell runs in order against SQLite, or against memory in
// the simulator.
#pragma once

#include <set>
#include <stdexcept>
#include <variant>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/batch.hpp"
#include "qos/control/stable_storage.hpp"

namespace plait::broker::store {

struct LogExtent {
  /// Retention has taken all below `trimmed`, and nothing lies at `end` or beyond.
  std::uint64_t trimmed = 0;
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
  /// Of the entries that it holds.
  WallTime oldest = WallTime::max();
  WallTime newest{};

  void add(std::uint64_t entry_end, WallTime time, std::size_t size) {
    end = entry_end;
    bytes += size;
    oldest = std::min(oldest, time);
    newest = time;
  }
};

/// Values under it are read one at a time, when they are needed.
inline constexpr std::string_view spill_prefix = "spill/";

/// What a broker starts with. Its size does not depend on the length of the logs.
struct Contents {
  /// Random, and new for a store that was restored, because its logs have gone back.
  std::uint64_t id = 0;
  std::map<LogId, LogExtent> logs{};
  /// Those under `spill_prefix` are left empty.
  std::map<std::string, Bytes, std::less<>> values{};
  /// Names the present boot of the machine, within which the steady clock never starts again.
  std::uint64_t boot = 0;
  /// Messages get their times by the wall clock, even if earlier ones have later times.
  bool reset_time = false;
};

/// A log that may already have some messages of a retried batch.
struct Suspect {
  LogId log;
  /// A message is not added either if this log has a later one of its publisher.
  bool ordered = false;
};

/// A message of an entry that has an id.
struct MessageId {
  std::size_t index;
  /// From id_key().
  Bytes key;
};

/// The message that has an id in a log.
struct FirstWithId {
  /// Of its entry.
  std::uint64_t end;
  PublisherId publisher;
  std::uint64_t sequence;
};

struct Entry {
  LogId log;
  /// One past its last offset.
  std::uint64_t end;
  /// Times never decrease within a log.
  WallTime time;
  /// The publisher and sequence of its first message, which are unique within a log.
  PublisherId publisher;
  std::uint64_t sequence;
  /// From entry_for().
  Bytes frame;
  /// The sequence at which its batch began, and which of that batch's messages it has.
  std::uint64_t batch_first = 0;
  protocol::Selection messages{};
  bool retains = false;
  /// For a retry, the logs that may have some of it already, with its own.
  std::vector<Suspect> suspects{};
  /// In the order of their messages.
  std::vector<MessageId> ids{};
  /// A message is not added if one of these logs has another with its id. A copy names none.
  std::vector<LogId> id_logs{};
};

struct Addition {
  /// The entry was added, except for the messages in `overtaken`, `known` and `duplicates`.
  bool added = false;
  /// An ordered suspect lacks these, and has later ones.
  protocol::Selection overtaken{};
  /// The messages that suspects already have, those suspects, and the time of the oldest copy.
  protocol::Selection known{};
  std::set<LogId> logs{};
  WallTime time = WallTime::max();
  /// The messages whose ids others have. The logs of those are in `logs` too.
  protocol::Selection duplicates{};
  /// Of those others, the ones that were to be retained as their duplicates are.
  std::vector<protocol::BatchPtr> retained_firsts{};
};

/// Drops a log's first entries while it is larger than `size`.
struct Trim {
  LogId log;
  std::uint64_t size = UINT64_MAX;
  /// The log starts here at once, even if that is past its end. The entries below go in slices.
  std::uint64_t floor = 0;
  /// Once it is empty, it is as if the store had never had it.
  bool forget = false;
};

/// Carries one slice of a Trim out on an extent. Show it the log's entries in order, until it keeps
/// one.
class Trimming {
 public:
  /// The most that one commit drops, so that publishes are not held up for long.
  static constexpr std::size_t largest_slice = 16 * MiB;

  /// Entries are dropped while `allowance` lasts, which the trims of one commit share.
  Trimming(const Trim& trim, LogExtent& extent, std::size_t& allowance)
      : trim_(trim), extent_(extent), allowance_(allowance) {
    extent.oldest = WallTime::max();
    extent.trimmed = std::max(extent.trimmed, trim.floor);
    extent.end = std::max(extent.end, trim.floor);
  }

  bool drops(std::uint64_t end, WallTime time, std::size_t size) {
    const bool due = end <= extent_.trimmed || extent_.bytes > trim_.size;
    if (!due || allowance_ == 0) {
      extent_.oldest = time;
      unfinished_ = due;
      return false;
    }
    allowance_ -= std::min(allowance_, size + index_cost);
    extent_.bytes -= size;
    extent_.trimmed = std::max(extent_.trimmed, end);
    return true;
  }

  /// Call after the dropped entries have been removed. Returns whether nothing is left to drop.
  bool finish() {
    if (trim_.forget && extent_.bytes == 0) extent_ = {};
    return !unfinished_;
  }

 private:
  static constexpr std::size_t index_cost = 512;

  const Trim& trim_;
  LogExtent& extent_;
  std::size_t& allowance_;
  bool unfinished_ = false;
};

/// A key with nullopt is erased.
using Values = std::map<std::string, std::optional<Bytes>>;

using qos::max_small_value;

struct Room {
  /// Outside the reserve.
  bool for_entries = true;
  /// Enough has been freed for Store::give_back() to be worth its time.
  bool to_give_back = false;
  /// Bytes outside the reserve.
  std::size_t free = SIZE_MAX;
};

struct Commit {
  std::vector<Entry> entries{};
  Values values{};
  /// Afterwards, those that need another slice or have failed.
  std::vector<Trim> trims{};
  /// Large values for which there was no room. No key is in `values` too.
  Values deferred{};
  bool give_back = false;

  /// One for each entry.
  std::vector<Addition> additions{};
  /// Of the logs that it touched.
  std::map<LogId, LogExtent> extents{};
  /// Why only a part of it was written, or nothing. No entry is in that part.
  std::string refusal{};
  /// Some of `values` have gone to `deferred`.
  bool has_deferred = false;
  bool trims_failed = false;
  Room room{};

  /// The bytes that it adds, with an allowance for each row.
  [[nodiscard]] std::size_t size() const;
  /// It has nothing but small values, erasures and trims.
  [[nodiscard]] bool may_use_reserve() const;
};

class NoRoom : public std::runtime_error {
 public:
  static constexpr const char* full_disk = "database or disk is full";

  explicit NoRoom(const std::string& cause = full_disk) : runtime_error(cause) {}
};

struct Read {
  /// With its start as a time by this broker's clock, or else as an offset.
  wire::FetchT fetch;

  /// Its `state` is `more`, `end` or `complete`, and it has `first` and `next`.
  wire::PageT page{};
  Bytes frames{};
};

struct Lookup {
  std::string key;
  std::optional<Bytes> value{};
};

/// Each function throws std::runtime_error with the cause.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual Contents load() = 0;
  /// Syncs all of it to disk, sets `additions` and `extents`, and takes out the finished trims.
  /// If it throws, which is NoRoom on a full disk, it has changed neither the disk nor the commit.
  virtual void commit(Commit& commit) = 0;
  virtual std::optional<Bytes> find(const std::string& key) = 0;
  virtual Room room() { return {}; }
  /// Returns freed space to the file system, or a slice of it.
  virtual void give_back() {}
  /// The end of the last entry before that time, or 0.
  virtual std::uint64_t offset_at(LogId log, WallTime time) = 0;
  /// Visits the entries that end after `offset` and have not been trimmed, in order, until it is
  /// told false.
  using Visit = std::function<bool(std::uint64_t end, WallTime time, ByteView frame)>;
  virtual void scan(LogId log, std::uint64_t offset, const Visit& visit) = 0;
  /// The same for a publisher's entries whose sequence is in [first, end). Returns whether it has a
  /// later one.
  virtual bool scan_published(LogId log, PublisherId publisher, std::uint64_t first,
                              std::uint64_t end, const Visit& visit) = 0;
  /// Within a commit, it also finds the entries that this has added so far.
  virtual std::optional<FirstWithId> find_id(LogId log, ByteView key) = 0;
};

struct Job {
  std::variant<Commit, Read, Lookup> work;
  /// Empty unless it failed. A commit has failed if any of its `values` are left.
  std::string failure{};

  void run(Store& store);
};

/// Commits as much as a full disk takes (salvage.cpp), and leaves in the commit its results and the
/// values and trims still to be done. Returns the cause if even small values failed.
std::string commit_what_fits(Store& store, Commit& commit);

}  // namespace plait::broker::store

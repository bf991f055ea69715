// A small map that every broker holds and any broker may write. The last writer wins, by hybrid
// logical clocks: wall time, bumped past every stamp seen, so that a write always beats what its
// broker knew even if the clock is behind. There is no master, and each side of a partition keeps
// writing. An erased key stays as a tombstone, so that a broker that was away cannot bring it back.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <wire_generated.h>

#include "protocol/limits.hpp"

namespace plait::overlay {

class Registry {
 public:
  /// Keys and values, tombstones included. At the limit the oldest tombstones go.
  static constexpr std::size_t max_size = 16 * MiB;

  explicit Registry(BrokerId self) : self_(self) {}

  /// Sets a key, or with no value erases it. Returns what to flood. Throws InputError when full.
  wire::RegistryUpdateT write(std::string key, std::optional<std::string> value, WallTime now);
  /// Returns the part that was news, to flood on.
  wire::RegistryUpdateT merge(const wire::RegistryUpdateT& update);
  /// Everything, for a new link, in pieces that fit a frame.
  [[nodiscard]] std::vector<wire::RegistryUpdateT> contents() const;

  /// The live entries whose keys start with `prefix`, keyed by the rest.
  [[nodiscard]] std::map<std::string, std::string> under(std::string_view prefix) const;
  /// Tombstones too. Null if there is none.
  [[nodiscard]] const wire::RegistryEntryT* find(std::string_view key) const;

  // These take a prefix that ends at its first '/'.

  /// Grows with every change.
  [[nodiscard]] std::uint64_t version(std::string_view prefix) const;
  /// Of the live entries.
  struct Extent {
    std::size_t count = 0;
    std::size_t bytes = 0;
  };
  [[nodiscard]] Extent extent(std::string_view prefix) const;
  /// For the one follower of a prefix: as under(), but after the first call only what has changed,
  /// with nothing for an entry that has gone.
  std::map<std::string, std::optional<std::string>> take_changes(std::string_view prefix);

  /// The keys whose entries have changed or gone since the last call.
  std::set<std::string> take_touched() { return std::exchange(touched_, {}); }

 private:
  struct Folder {
    std::uint64_t version = 0;
    Extent extent;
    /// Once it has a follower.
    std::optional<std::map<std::string, std::optional<std::string>>> changes;
  };

  bool apply(const wire::RegistryEntryT& entry);
  void drop_tombstones();

  BrokerId self_;
  std::map<std::string, wire::RegistryEntryT, std::less<>> entries_;
  std::size_t size_ = 0;
  std::uint64_t clock_ = 0;
  std::map<std::string, Folder, std::less<>> folders_;
  std::set<std::string> touched_;
};

}  // namespace plait::overlay

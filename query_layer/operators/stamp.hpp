// What travels with a row besides its columns: its times, its identity, and whether it adds a row
// or takes one back.
#pragma once

#include "query_layer/operators/cells.hpp"

namespace plait::query_layer {

/// Beyond every event's time, and far enough from overflow for any interval to be added.
inline constexpr EventTime dawn_of_time{Micros(-(std::int64_t{1} << 61))};
inline constexpr EventTime end_of_time{Micros(std::int64_t{1} << 61)};
/// Longer than any two events lie apart.
inline constexpr Micros eternity{std::int64_t{1} << 60};

/// A message's place in a stream that is the same at every broker.
struct Spot {
  std::uint64_t stream = 0;
  std::uint64_t position = 0;
  auto operator<=>(const Spot&) const = default;
};

/// The same for every revision of one row.
enum class RowId : std::uint64_t {};

/// The id of a row that is made of two things.
inline RowId combine(RowId first, std::uint64_t second) {
  // The finalizer of SplitMix64 (Steele, Lea and Flood, 2014).
  std::uint64_t mixed = (static_cast<std::uint64_t>(first) * 0x9e37'79b9'7f4a'7c15) + second;
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58'476d'1ce4'e5b9;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d0'49bb'1331'11eb;
  return RowId{mixed ^ (mixed >> 31U)};
}

/// A row is revised by a retraction that repeats its columns, and then an insertion with the same
/// id. Both lie in one chunk.
enum class Change : std::uint8_t {
  insertion,
  retraction,
  /// A retained message was deleted. The row has no values, and goes to every partition.
  deletion,
};

inline constexpr std::uint8_t every_partition = UINT8_MAX;

/// What only some rows need.
struct Details {
  /// For a row behind the watermark: its message, and how far behind it may be.
  ByteView topic{};
  ByteView payload{};
  Micros reach = eternity;

  /// For a reference row: the hash of its topic if it was retained there, and the input's count of
  /// losses.
  std::uint64_t retained_on = 0;
  std::uint64_t losses = 0;
  /// How long it stays retained, if it expires.
  Duration lifetime{};
  /// It is from the store of retained messages, and nobody knows what came before it there.
  bool stored = false;
  bool past_unknown = false;

  /// For a result, or a row that was read from one: its revision, and the text that it replaces.
  std::uint64_t revision = 0;
  ByteView replaces{};
  /// For a retraction that was read from a result: the revision that takes it back.
  std::uint64_t next_revision = 0;
};

struct Stamp {
  EventTime time{};
  /// The watermark as the row was read. Lateness goes by this and not by the batch's watermark, so
  /// it does not matter where batches are cut.
  EventTime floor = dawn_of_time;
  /// When its message was published, on the clock of the query's broker. Zero for a row that a
  /// step with state has made.
  WallTime moment{};
  RowId id{};
  ByteView key{};
  /// The spot of its message, unless a step with state has come between.
  Spot spot{};
  const Details* details = nullptr;
  Change change = Change::insertion;
  std::uint8_t partition = 0;
  /// Its join key has a NULL, and so equals none.
  bool keyless = false;
  /// Messages that it depends on were lost.
  bool incomplete = false;
  /// A later row may take it back.
  bool revisable = false;

  [[nodiscard]] bool retracts() const { return change == Change::retraction; }
};

}  // namespace plait::query_layer

// The retained message of each topic, as every broker holds it. The last writer wins: an origin
// stamps a message later than the one it knows to be replacing, so a slow clock cannot undo a
// write. A broker's clock follows another's only a little way. Beyond that the entry alone is
// stamped anew, alike at its origin and where its lane leads. If an origin meets a write of its own
// earlier incarnation that a faster clock has stamped later still, it also stamps its message anew,
// as an OSPF router does (RFC 2328, 13.4). Any broker does the same between two writes of one
// publisher at an edge. A deletion stays as a tombstone, so that a broker that was away cannot
// bring the message back.
//
// A message gets here in up to two ways, in either order. It is flooded to all brokers. If a
// subscriber here wants it, it also comes in its lane, and is stored from there too, so that a new
// subscription is never given an older message than the live ones that follow.
#pragma once

#include <array>
#include <functional>
#include <set>

#include "qos/arrival.hpp"
#include "qos/memory.hpp"

namespace plait::broker::retained {

/// The checksums of the topics' versions, by bucket.
using Digest = std::array<std::uint64_t, 256>;
std::size_t bucket_of(std::string_view topic);

struct Entry {
  /// Holds the one message, at index 0.
  protocol::BatchPtr batch;
  Instant born;
  /// Only the origin's name.
  qos::Trail trail;
  /// The brokers that get it in a lane.
  std::vector<Incarnation> audience{};
  /// The neighbour that need not be told of it.
  BrokerId source{};
  /// The store's count of changes when it was stored, and when it became ready for flooding.
  std::uint64_t stored = 0;
  std::uint64_t logged = 0;

  /// Message `index` of an arrival.
  static Entry of(const qos::Arrival& arrival, std::size_t index);

  /// Takes its record off the front of `records`. Throws WireError.
  static Entry from_wire(const wire::RetainedEntryT& head, ByteView& records, Instant now);
  /// Appends its record. The result has no audience.
  wire::RetainedEntryT to_wire(Bytes& records, Instant now) const;

  [[nodiscard]] protocol::MessageView message() const { return batch->message(0); }
  [[nodiscard]] bool live(Instant now) const;
};

class Store {
 public:
  enum class Outcome : std::uint8_t { stale, added, replaced, no_room };

  /// `own_incarnations` are those of this broker that it knows of, from the oldest to the present
  /// one.
  explicit Store(std::size_t limit, std::vector<Incarnation> own_incarnations = {},
                 const qos::Memory* memory = nullptr)
      : limit_(memory != nullptr ? std::min(limit, memory->limit() / 2) : limit),
        memory_(memory),
        own_incarnations_(std::move(own_incarnations)) {}

  /// While the broker's memory is full, nothing is taken that would need more.
  [[nodiscard]] bool frozen() const { return memory_ != nullptr && memory_->full(); }

  /// The least time, from `clock` on, that is past the entries which the batch replaces. Entries
  /// that are far ahead of `clock` do not count.
  [[nodiscard]] WallTime time_to_replace(const protocol::Batch& batch, WallTime clock) const;
  /// Whether there is room for the message beside `reserved` bytes. If so, adds its growth to
  /// those.
  bool reserve(const protocol::MessageView& message, std::size_t& reserved, Instant now);

  /// An entry with its audience, which a client has published here.
  Outcome write(Entry entry, Instant now);
  /// An entry with its audience, from the store or from the flood.
  Outcome merge(Entry entry, Instant now);
  /// Merges an entry from a lane, which names no audience. Flooding is left to its origin at first.
  void merge_from_lane(Entry entry, Instant now);
  /// Floods the entries from lanes that the flood has not caught up with: their origin may be dead.
  void flood_overdue(const std::vector<Incarnation>& everybody);
  [[nodiscard]] Instant next_overdue() const;

  /// At an edge: an entry that its hub holds. It replaces the edge's own unless that is younger.
  Outcome adopt(Entry entry, BrokerId self, Instant now);
  /// At an edge: drops an entry, and leaves no tombstone.
  void forget(std::string_view topic);

  [[nodiscard]] const std::map<std::string, Entry, std::less<>>& all() const { return entries_; }
  /// Finds tombstones too.
  [[nodiscard]] const Entry* find(std::string_view topic) const;
  /// Visits the live entries, in the order of their topics.
  void for_each(std::string_view pattern, Instant now,
                const std::function<void(const Entry&)>& visit) const;
  /// The same for all entries whose topics come after `after`, until `visit` returns false.
  void scan(std::string_view pattern, std::string_view after,
            const std::function<bool(const Entry&)>& visit) const;

  /// The topics that have changed or gone since the last call, from note_changes() on.
  std::set<std::string> take_touched() { return std::exchange(touched_, {}); }
  void note_changes() { noting_ = true; }

  /// What is to be flooded, by Entry::logged. A topic is in it once.
  [[nodiscard]] const std::map<std::uint64_t, const Entry*>& log() const { return log_; }
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] const Digest& digest() const { return digest_; }
  /// Both count tombstones too.
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }

 private:
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// Stores the entry unless it is stale, perhaps with a new stamp.
  Outcome put(Entry& entry, Instant now);
  /// Stamps the entry anew if the one that is held was written earlier, yet is `lead` or more
  /// ahead.
  void overtake(Entry& entry, Duration lead) const;
  /// Both are this broker's, or one publisher's at an edge, and `entry` was written later.
  [[nodiscard]] bool is_successor(const Entry& entry, const Entry& other) const;
  void account(const Entry& entry, bool present);
  void announce(Entry& entry);
  void make_room(Instant now);

  std::size_t limit_;
  const qos::Memory* memory_;
  std::vector<Incarnation> own_incarnations_;
  Entries entries_;
  std::size_t bytes_ = 0;
  Digest digest_{};
  std::map<std::uint64_t, const Entry*> log_;
  std::uint64_t changes_ = 0;
  /// The topics that have had news from lanes since `unflooded_since_`.
  std::set<std::string, std::less<>> unflooded_;
  Instant unflooded_since_ = never;
  Instant next_cleaning_;
  bool noting_ = false;
  std::set<std::string> touched_;
};

}  // namespace plait::broker::retained

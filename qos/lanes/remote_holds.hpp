// What other brokers' backed-up clients ask of this origin: credit-based flow control (Kung and
// Morris, 1995) that is on only for the messages which such a client is owed. Each note sets the
// credit afresh, so a lost one needs no repair, and a broker that falls silent holds nobody for
// long.
#pragma once

#include <map>

#include "routing/interest/summary_entries.hpp"
#include "routing/match/batch_matcher.hpp"

namespace plait::qos {

class RemoteHolds {
 public:
  /// Of one note.
  static constexpr std::size_t max_holds = 4096;
  static constexpr Duration lease = 3s;
  /// Members of a group that are only behind grant this much, less their backlog.
  static constexpr std::uint64_t ample = std::uint64_t{1} << 48U;

  /// A broker, and a share or the hash of a pattern.
  using Key = std::pair<BrokerId, std::uint64_t>;
  struct Held {
    Key key;
    protocol::Selection messages;
  };

  /// Throws WireError.
  void handle_note(BrokerId from, wire::HoldsT& note, Instant now);

  [[nodiscard]] bool empty() const { return holds_.empty(); }
  /// The messages that each hold on a pattern covers.
  std::vector<Held> match(const protocol::Batch& batch, const protocol::Selection& messages);
  /// Nothing if there is no such hold.
  [[nodiscard]] std::optional<std::uint64_t> credit(const Key& key) const;
  [[nodiscard]] bool exhausted(const Key& key) const { return credit(key) == 0U; }
  void spend(const Key& key, std::size_t bytes);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Hold {
    /// In ascending order. Empty for all.
    std::vector<PublisherId> publishers;
    std::uint64_t credit = 0;
    std::optional<routing::MatchIndex::Id> indexed;
    std::uint64_t note = 0;
  };
  struct Lease {
    std::uint64_t note;
    Instant ends;
  };

  /// Drops that broker's holds, except those of the note with that number.
  void drop(BrokerId broker, std::optional<std::uint64_t> spared);

  std::map<Key, Hold> holds_;
  std::map<BrokerId, Lease> leases_;
  routing::MatchIndex index_;
  /// By their ids in the index.
  std::vector<Key> keys_;
  routing::Matches matches_{index_};
  routing::BatchMatcher matcher_;
};

}  // namespace plait::qos

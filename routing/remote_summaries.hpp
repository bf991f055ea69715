// What the other brokers' subscribers want, as their summaries say, indexed for matching.
#pragma once

#include <map>
#include <set>

#include <wire_generated.h>

#include "routing/match_index.hpp"
#include "routing/summary.hpp"

namespace plait::routing {

/// A subscriber's request for a budget on a pattern. Unlike an interest, it is never widened.
struct Wish {
  std::string pattern;
  Duration budget;

  auto operator<=>(const Wish&) const = default;
};

/// Different wishes that one broker may have.
inline constexpr std::size_t max_wishes = 256;

/// A query's request to hear how far event time has come on a pattern, whatever its filter lets by.
struct Watch {
  std::string pattern;
  /// The expression that gives a message's time.
  std::string clock;

  auto operator<=>(const Watch&) const = default;
};

/// Different watches that one broker may have, and the length of a clock.
inline constexpr std::size_t max_watches = 128;
inline constexpr std::size_t max_clock_size = 1 * KiB;

/// What members of a shared group want. It is never widened either, because an origin gives a
/// message to one broker of the group, which therefore has to want it.
struct Share {
  GroupId group;
  Interest interest;

  auto operator<=>(const Share&) const = default;
};

/// Different shares that one broker may have, and the size of their patterns and filters together.
inline constexpr std::size_t max_shares = 10'000;
inline constexpr std::size_t max_share_bytes = 1 * MiB;

wire::InterestT to_wire(const Share& share, bool standby);
wire::InterestT to_wire(const Interest& interest);
wire::InterestT to_wire(const Wish& wish);
wire::InterestT to_wire(const Watch& watch);

class RemoteSummaries {
 public:
  struct Held {
    Incarnation incarnation{};
    std::uint64_t version = 0;
    std::map<Interest, MatchIndex::Id> interests;
    std::set<Wish> wishes;
    std::set<Watch> watches;
    std::map<Share, MatchIndex::Id> shares;
  };

  struct Owner {
    BrokerId broker;
    GroupId group{};
    /// The group's members there are all away.
    bool standby = false;
  };

  /// The caller has checked that the update follows the version held, or replaces it. Throws
  /// WireError, and changes nothing, if it is malformed or too large.
  void apply(const wire::SummaryT& update);
  void erase(BrokerId broker);

  [[nodiscard]] std::uint64_t version_of(BrokerId broker) const;
  /// As an update that replaces whatever the receiver has; of version 0 if none is held.
  [[nodiscard]] wire::SummaryT snapshot(BrokerId broker) const;
  [[nodiscard]] const std::map<BrokerId, Held>& all() const { return held_; }
  /// Grows whenever a wish comes or goes.
  [[nodiscard]] std::uint64_t wishes_version() const { return wishes_version_; }
  [[nodiscard]] std::uint64_t watches_version() const { return watches_version_; }

  MatchIndex& index() { return index_; }
  [[nodiscard]] std::size_t shares() const { return shares_; }
  [[nodiscard]] const Owner& owner(MatchIndex::Id id) const { return owners_[id]; }

 private:
  void add(BrokerId broker, Held& held, const wire::InterestT& entry);
  MatchIndex::Id index(const wire::InterestT& entry, Owner owner);
  void remove(Held& held, const wire::InterestT& entry);

  std::map<BrokerId, Held> held_;
  MatchIndex index_;
  std::vector<Owner> owners_;
  std::size_t shares_ = 0;
  std::uint64_t wishes_version_ = 0;
  std::uint64_t watches_version_ = 0;
};

}  // namespace plait::routing

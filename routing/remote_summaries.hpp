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

wire::InterestT to_wire(const Interest& interest);
wire::InterestT to_wire(const Wish& wish);

class RemoteSummaries {
 public:
  struct Held {
    Incarnation incarnation{};
    std::uint64_t version = 0;
    std::map<Interest, MatchIndex::Id> interests;
    std::set<Wish> wishes;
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

  MatchIndex& index() { return index_; }
  [[nodiscard]] BrokerId owner(MatchIndex::Id id) const { return owners_[id]; }

 private:
  void add(BrokerId broker, Held& held, const wire::InterestT& entry);
  void remove(Held& held, const wire::InterestT& entry);

  std::map<BrokerId, Held> held_;
  MatchIndex index_;
  std::vector<BrokerId> owners_;
  std::uint64_t wishes_version_ = 0;
};

}  // namespace plait::routing

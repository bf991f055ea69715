// What the other brokers' subscribers want, as their summaries say, indexed for matching.
#pragma once

#include <map>
#include <set>

#include <wire_generated.h>

#include "routing/interest/summary_entries.hpp"
#include "routing/match/match_index.hpp"

namespace plait::routing {

class RemoteSummaries {
 public:
  struct Held {
    Incarnation incarnation{};
    std::uint64_t version = 0;
    std::map<Interest, MatchIndex::Id> interests;
    std::set<RequestedBudget> budgets;
    std::set<Watch> watches;
    std::set<FieldCheck> field_checks;
    std::map<Share, MatchIndex::Id> shares;
    /// Of its plain interests. If they are costly it gets the message, and runs them itself.
    MatchIndex::Party party;
  };

  struct Owner {
    BrokerId broker;
    GroupId group{};
    /// The group's members there are all away.
    bool away = false;
    /// See latest_mark.
    bool latest = false;
    ShareId share{};
  };

  /// The caller has checked that the update follows the version held, or replaces it. Throws
  /// WireError, and changes nothing, if it is malformed or too large.
  void apply(const wire::SummaryT& update);
  void erase(BrokerId broker);
  /// What is held stands in for the summary of a new incarnation, as its version 0.
  void pass_on(BrokerId broker, Incarnation incarnation);

  [[nodiscard]] std::uint64_t version_of(BrokerId broker) const;
  /// As an update that replaces whatever the receiver has; of version 0 if none is held.
  [[nodiscard]] wire::SummaryT snapshot(BrokerId broker) const;
  [[nodiscard]] const std::map<BrokerId, Held>& all() const { return held_; }
  /// Grows whenever a requested budget comes or goes.
  [[nodiscard]] std::uint64_t budgets_version() const { return budgets_version_; }
  [[nodiscard]] std::uint64_t watches_version() const { return watches_version_; }
  /// A broker whose field checks have changed since it was last returned.
  std::optional<BrokerId> pop_changed_checks() {
    if (changed_checks_.empty()) return std::nullopt;
    return changed_checks_.extract(changed_checks_.begin()).value();
  }

  MatchIndex& index() { return index_; }
  [[nodiscard]] std::size_t shares() const { return shares_; }
  [[nodiscard]] const Owner& owner(MatchIndex::Id id) const { return owners_[id]; }

 private:
  void add(BrokerId broker, Held& held, const wire::InterestT& entry);
  MatchIndex::Id index(const wire::InterestT& entry, Owner owner);
  void remove(BrokerId broker, Held& held, const wire::InterestT& entry);

  std::map<BrokerId, Held> held_;
  MatchIndex index_;
  std::vector<Owner> owners_;
  std::size_t shares_ = 0;
  std::uint64_t budgets_version_ = 0;
  std::uint64_t watches_version_ = 0;
  std::set<BrokerId> changed_checks_;
};

}  // namespace plait::routing

// This broker's summary as the overlay sees it: what its subscribers want, in numbered versions.
#pragma once

#include <optional>

#include "routing/interest/counted_entries.hpp"
#include "routing/interest/own_shares.hpp"

namespace plait::routing {

class OwnSummary {
 public:
  OwnSummary(BrokerId broker, Incarnation incarnation, bool edge = false)
      : broker_(broker),
        incarnation_(incarnation),
        summary_(edge ? edge_summary_limits : SummaryLimits()),
        shares_(edge ? edge_summary_limits : SummaryLimits{max_shares, max_share_bytes}) {}

  Summary& interests() { return summary_; }
  OwnShares& shares() { return shares_; }
  /// Throws Refusal, and changes nothing, beyond max_budgets different ones.
  void add(const RequestedBudget& requested);
  [[nodiscard]] bool try_add(const RequestedBudget& requested) { return budgets_.add(requested); }
  void remove(const RequestedBudget& requested) { budgets_.remove(requested); }
  CountedEntries<Watch>& watches() { return watches_; }
  CountedEntries<FieldCheck>& field_checks() { return field_checks_; }

  /// Makes a version of the changes since the last one, if there are any. One that widens or
  /// narrows much takes several.
  std::optional<wire::SummaryT> take_update();

  [[nodiscard]] bool changing() const {
    return summary_.changed() || version_ > announced_version_;
  }

  /// The first version that covers all that was there at the last update. It may be yet to come.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] std::uint64_t announced_version() const { return announced_version_; }
  [[nodiscard]] std::size_t size() const { return summary_.announced().size(); }
  [[nodiscard]] const std::set<RequestedBudget>& budgets() const { return budgets_.announced(); }
  /// Grows whenever a requested budget comes or goes.
  [[nodiscard]] std::uint64_t budgets_version() const { return budgets_.version(); }
  [[nodiscard]] wire::SummaryT snapshot() const;

 private:
  BrokerId broker_;
  Incarnation incarnation_;
  Summary summary_;
  OwnShares shares_;
  CountedEntries<RequestedBudget> budgets_{max_budgets};
  CountedEntries<Watch> watches_{max_watches};
  CountedEntries<FieldCheck> field_checks_{max_field_checks};

  std::uint64_t version_ = 0;
  std::uint64_t announced_version_ = 0;
};

}  // namespace plait::routing

// This broker's summary as the overlay sees it: what its subscribers want, in numbered versions.
#pragma once

#include <optional>

#include "routing/own_shares.hpp"

namespace plait::routing {

class OwnSummary {
 public:
  OwnSummary(BrokerId broker, Incarnation incarnation)
      : broker_(broker), incarnation_(incarnation) {}

  Summary& interests() { return summary_; }
  OwnShares& shares() { return shares_; }
  /// Throws Refusal, and changes nothing, if it would be one wish too many.
  void add(const Wish& wish);
  void remove(const Wish& wish);

  /// Makes a version of the changes since the last one, if there are any.
  std::optional<wire::SummaryT> take_update();

  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] std::size_t size() const { return announced_.size(); }
  [[nodiscard]] const std::set<Wish>& wishes() const { return announced_wishes_; }
  /// Grows whenever a wish comes or goes.
  [[nodiscard]] std::uint64_t wishes_version() const { return wishes_version_; }
  [[nodiscard]] wire::SummaryT snapshot() const;

 private:
  BrokerId broker_;
  Incarnation incarnation_;
  Summary summary_;
  OwnShares shares_;
  std::map<Wish, std::size_t> wishes_;
  bool wishes_touched_ = false;

  std::uint64_t version_ = 0;
  std::set<Interest> announced_;
  std::set<Wish> announced_wishes_;
  std::uint64_t wishes_version_ = 0;
};

}  // namespace plait::routing

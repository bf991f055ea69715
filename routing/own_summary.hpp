// This broker's summary as the overlay sees it: what its subscribers want, in numbered versions.
#pragma once

#include <optional>

#include "routing/remote_summaries.hpp"

namespace plait::routing {

class OwnSummary {
 public:
  OwnSummary(BrokerId broker, Incarnation incarnation)
      : broker_(broker), incarnation_(incarnation) {}

  /// Throws InputError, and changes nothing, if the budget would be one wish too many.
  void add(const Interest& interest, std::optional<Duration> budget);
  void remove(const Interest& interest, std::optional<Duration> budget);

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
  std::map<Wish, std::size_t> wishes_;
  bool wishes_touched_ = false;

  std::uint64_t version_ = 0;
  std::set<Interest> announced_;
  std::set<Wish> announced_wishes_;
  std::uint64_t wishes_version_ = 0;
};

}  // namespace plait::routing

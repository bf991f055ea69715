// What a subscriber holds of a query's results once it has taken the last revision of each.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "query_layer/operators/marks.hpp"

namespace plait::testing {

class FinalRows {
 public:
  /// `replaces` is the result's attribute of that name.
  void add(std::string_view result, std::optional<std::string_view> replaces) {
    const query_layer::Marks marks = query_layer::read_marks(result, replaces.has_value()).marks;
    if (replaces.has_value() != (marks.revision > 0)) faults.emplace_back(result);
    if (replaces) take_back(*replaces, marks);
    if (!marks.deleted) held_.emplace(result);
  }

  /// Without their revisions.
  [[nodiscard]] std::vector<std::string> rows() const {
    std::vector<std::string> rows;
    for (const std::string& each : held_) {
      const auto [marks, members] = query_layer::read_marks(each, true);
      rows.push_back(
          query_layer::with_marks(std::string(members) + '}', {.incomplete = marks.incomplete}));
    }
    std::ranges::sort(rows);
    return rows;
  }

  std::size_t revisions = 0;
  /// Revisions that do not follow from the results before them.
  std::vector<std::string> faults;

 private:
  void take_back(std::string_view old, const query_layer::Marks& marks) {
    ++revisions;
    if (old.empty() && !marks.deleted) return;
    const auto found = held_.find(old);
    if (found == held_.end() ||
        query_layer::read_marks(old, true).marks.revision >= marks.revision) {
      faults.emplace_back(old);
    } else {
      held_.erase(found);
    }
  }

  std::multiset<std::string, std::less<>> held_;
};

}  // namespace plait::testing

// The list of an IN when all of it is constant. It answers in logarithmic time just what comparing
// with each member would, conversions and NULLs included.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "protocol/expression/time_text.hpp"

namespace plait::protocol {

class ConstantSet {
 public:
  explicit ConstantSet(std::vector<Constant> members);
  ConstantSet(const ConstantSet&) = delete;
  ConstantSet& operator=(const ConstantSet&) = delete;

  /// Unknown if no member is equal and some member cannot be compared.
  [[nodiscard]] std::optional<bool> contains(const Datum& value) const;
  [[nodiscard]] std::span<const Constant> members() const { return members_; }

 private:
  /// Sorted lists of members of one type. A value is comparable with all of a list or with none.
  using Lists = std::vector<std::vector<Datum>>;

  static Lists sort_by_type(const std::vector<Datum>& values);

  std::vector<Constant> members_;
  Lists against_text_;
  /// Here text is replaced by the number or boolean that it spells.
  Lists against_others_;
  /// What the members that are dates spell, sorted.
  std::vector<SpelledTime> times_;
};

}  // namespace plait::protocol

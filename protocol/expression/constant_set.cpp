#include "protocol/expression/constant_set.hpp"

#include <algorithm>

namespace plait::protocol {
namespace {

bool sorts_before(const Datum& a, const Datum& b) {
  return std::is_lt(compare(a, b));
}

Datum what_it_spells(const Datum& member) {
  if (const Datum number = as_number(member); !is_null(number)) return number;
  return make_truth(as_truth(member));
}

}  // namespace

ConstantSet::ConstantSet(std::vector<Constant> members) : members_(std::move(members)) {
  std::vector<Datum> values(members_.size());
  std::ranges::transform(members_, values.begin(), borrow);
  against_text_ = sort_into_runs(values);
  std::ranges::transform(values, values.begin(), what_it_spells);
  against_others_ = sort_into_runs(values);
}

ConstantSet::Runs ConstantSet::sort_into_runs(const std::vector<Datum>& values) {
  Runs runs;
  for (const Datum& value : values) {
    const auto run = std::ranges::find_if(
        runs, [&](const std::vector<Datum>& other) { return other[0].index() == value.index(); });
    if (run == runs.end()) {
      runs.push_back({value});
    } else if (!is_null(value)) {
      run->push_back(value);
    }
  }
  for (auto& run : runs) std::ranges::sort(run, sorts_before);
  return runs;
}

std::optional<bool> ConstantSet::contains(const Datum& value) const {
  std::optional<bool> found = false;
  for (const auto& run : is_text(value) ? against_text_ : against_others_) {
    if (compare(value, run[0]) == std::partial_ordering::unordered) {
      found = std::nullopt;
    } else if (std::ranges::binary_search(run, value, sorts_before)) {
      return true;
    }
  }
  return found;
}

}  // namespace plait::protocol

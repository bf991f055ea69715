#include "protocol/expression/constant_set.hpp"

#include <algorithm>

namespace plait::protocol {
namespace {

bool sorts_before(const Datum& a, const Datum& b) {
  // Dates among other text would have no consistent order.
  if (is_text(a) && is_text(b))
    return std::get<std::string_view>(a) < std::get<std::string_view>(b);
  return std::is_lt(compare(a, b));
}

std::optional<SpelledTime> date_in(const Datum& value) {
  return is_text(value) ? spelled_time(std::get<std::string_view>(value)) : std::nullopt;
}

Datum what_it_spells(const Datum& member) {
  if (const Datum number = as_number(member); !is_null(number)) return number;
  return make_truth(as_truth(member));
}

}  // namespace

ConstantSet::ConstantSet(std::vector<Constant> members) : members_(std::move(members)) {
  std::vector<Datum> values(members_.size());
  std::ranges::transform(members_, values.begin(), borrow);
  against_text_ = sort_by_type(values);
  for (const Datum& value : values) {
    if (const std::optional<SpelledTime> time = date_in(value)) times_.push_back(*time);
  }
  std::ranges::sort(times_);
  std::ranges::transform(values, values.begin(), what_it_spells);
  against_others_ = sort_by_type(values);
}

ConstantSet::Lists ConstantSet::sort_by_type(const std::vector<Datum>& values) {
  Lists lists;
  for (const Datum& value : values) {
    const auto list = std::ranges::find_if(
        lists, [&](const std::vector<Datum>& other) { return other[0].index() == value.index(); });
    if (list == lists.end()) {
      lists.push_back({value});
    } else if (!is_null(value)) {
      list->push_back(value);
    }
  }
  for (auto& list : lists) std::ranges::sort(list, sorts_before);
  return lists;
}

std::optional<bool> ConstantSet::contains(const Datum& value) const {
  if (!times_.empty()) {
    const std::optional<SpelledTime> time = date_in(value);
    if (time && std::ranges::binary_search(times_, *time)) return true;
  }
  std::optional<bool> found = false;
  for (const auto& list : is_text(value) ? against_text_ : against_others_) {
    if (compare(value, list[0]) == std::partial_ordering::unordered) {
      found = std::nullopt;
    } else if (std::ranges::binary_search(list, value, sorts_before)) {
      return true;
    }
  }
  return found;
}

}  // namespace plait::protocol

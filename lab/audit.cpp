#include "lab/audit.hpp"

#include <algorithm>
#include <set>

namespace plait::lab {

Audit& Audit::operator+=(const Audit& other) {
  lost += other.lost;
  doubled += other.doubled;
  out_of_order += other.out_of_order;
  unwanted += other.unwanted;
  return *this;
}

Audit audit(std::span<const std::int64_t> wanted, std::span<const std::int64_t> arrived) {
  Audit result;
  std::set<std::int64_t> seen;
  for (const std::int64_t number : arrived) {
    if (!std::ranges::binary_search(wanted, number)) {
      ++result.unwanted;
    } else if (!seen.insert(number).second) {
      ++result.doubled;
    } else if (number < *seen.rbegin()) {
      ++result.out_of_order;
    }
  }
  result.lost = wanted.size() - seen.size();
  return result;
}

}  // namespace plait::lab

#include "query_layer/sql/plan.hpp"

#include <set>

namespace plait::query_layer {
namespace {

/// From left to right.
std::vector<const Step*> leaves_of(const Step& plan) {
  if (plan.inputs.empty()) return {&plan};
  std::vector<const Step*> leaves;
  for (const StepPtr& input : plan.inputs)
    std::ranges::copy(leaves_of(*input), std::back_inserter(leaves));
  return leaves;
}

}  // namespace

std::vector<std::string> describe_plan(const Step& plan) {
  std::vector<std::string> lines{plan.description};
  for (const StepPtr& input : plan.inputs) {
    for (const std::string& line : describe_plan(*input)) lines.push_back("  " + line);
  }
  return lines;
}

std::size_t count_keepers(const Step& plan) {
  const auto* select = std::get_if<Select>(&plan.work);
  std::size_t count = plan.inputs.empty() || (select != nullptr && !select->limit) ? 0 : 1;
  for (const StepPtr& input : plan.inputs) count += count_keepers(*input);
  return count;
}

std::vector<const Scan*> scans_of(const Step& plan) {
  const std::vector<const Step*> leaves = leaves_of(plan);
  std::vector<const Scan*> scans;
  scans.reserve(leaves.size());
  for (const Step* leaf : leaves) scans.push_back(&std::get<Scan>(leaf->work));
  return scans;
}

std::vector<const Scan*> distinct_scans_of(const Step& plan) {
  std::set<std::string_view> seen;
  std::vector<const Scan*> scans;
  for (const Step* leaf : leaves_of(plan)) {
    if (seen.insert(leaf->signature).second) scans.push_back(&std::get<Scan>(leaf->work));
  }
  return scans;
}

}  // namespace plait::query_layer

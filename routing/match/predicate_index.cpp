#include "routing/match/predicate_index.hpp"

#include <map>
#include <set>

#include "protocol/expression/functions.hpp"
#include "routing/match/interval_tree.hpp"
#include "routing/match/range_sieve.hpp"

namespace plait::routing {
namespace {

/// A filter's id and the number of one of its routes.
using RouteLabel = std::uint64_t;
constexpr RouteLabel no_label = ~RouteLabel{0};
/// A search reads every axis of a node and cannot yield, so routes with further ones end there.
constexpr std::size_t max_axes = 256;

RouteLabel label_of(PredicateIndex::Id id, std::size_t route) {
  return RouteLabel{id} << 32 | route;
}

PredicateIndex::Id id_of(RouteLabel label) {
  return static_cast<PredicateIndex::Id>(label >> 32);
}

}  // namespace

class PredicateIndex::Node {
 public:
  [[nodiscard]] bool empty() const {
    return !fork_ && std::ranges::count(few_, no_label) == std::ssize(few_);
  }
  void add(RouteLabel label, const IndexRoute& route, std::size_t depth);
  void remove(RouteLabel label, const IndexRoute& route, std::size_t depth);
  void find(protocol::FieldReader& fields, std::vector<Id>& out) const;

 private:
  struct Branch {
    GradualTable<Node> children;
    IntervalTree<double> numbers;
    IntervalTree<std::string> texts;
    IntervalTree<double> times;

    [[nodiscard]] bool empty() const {
      return children.empty() && numbers.empty() && texts.empty() && times.empty();
    }
  };

  /// Allocated only for a node that more than four routes reach, which few do.
  struct Fork {
    std::map<Axis, Branch> branches;
    std::unique_ptr<RangeSieve> sieve;
    /// Routes that lead no further.
    std::set<RouteLabel> ended;
  };

  std::array<RouteLabel, 4> few_{no_label, no_label, no_label, no_label};
  std::unique_ptr<Fork> fork_;
};

void PredicateIndex::Node::add(RouteLabel label, const IndexRoute& route, std::size_t depth) {
  if (auto* const place = std::ranges::find(few_, no_label); place != few_.end()) {
    *place = label;
    return;
  }
  if (!fork_) fork_ = std::make_unique<Fork>();
  const Axis* axis = route.range ? &route.range->axis : nullptr;
  if (depth < route.steps.size()) axis = &route.steps[depth].axis;
  if (axis != nullptr && fork_->branches.size() >= max_axes && !fork_->branches.contains(*axis)) {
    fork_->ended.insert(label);
    return;
  }
  if (depth < route.steps.size()) {
    GradualTable<Node>& children = fork_->branches[*axis].children;
    for (const IndexKey key : route.steps[depth].keys) {
      Node* const known = children.find(key);
      (known != nullptr ? *known : children.insert(key)).add(label, route, depth + 1);
    }
  } else if (route.range) {
    const auto& [same_axis, numbers, texts, times] = *route.range;
    Branch& branch = fork_->branches[*axis];
    if (numbers) branch.numbers.insert(numbers->first, numbers->second, label);
    if (texts) branch.texts.insert(texts->first, texts->second, label);
    if (times) branch.times.insert(times->first, times->second, label);
  } else if (!route.box.empty()) {
    if (!fork_->sieve) fork_->sieve = std::make_unique<RangeSieve>();
    fork_->sieve->insert(label, route.box);
  } else {
    fork_->ended.insert(label);
  }
}

void PredicateIndex::Node::remove(RouteLabel label, const IndexRoute& route, std::size_t depth) {
  if (auto* const place = std::ranges::find(few_, label); place != few_.end()) {
    *place = no_label;
    return;
  }
  auto& [branches, sieve, ended] = *fork_;
  if (const auto end = ended.find(label); end != ended.end()) {
    ended.erase(end);
  } else if (depth < route.steps.size()) {
    const auto branch = branches.find(route.steps[depth].axis);
    GradualTable<Node>& children = branch->second.children;
    for (const IndexKey key : route.steps[depth].keys) {
      Node& child = *children.find(key);
      child.remove(label, route, depth + 1);
      if (child.empty()) children.erase(key, child);
    }
    if (branch->second.empty()) branches.erase(branch);
  } else if (route.range) {
    const auto& [axis, numbers, texts, times] = *route.range;
    const auto branch = branches.find(axis);
    if (numbers) branch->second.numbers.erase(numbers->first, label);
    if (texts) branch->second.texts.erase(texts->first, label);
    if (times) branch->second.times.erase(times->first, label);
    if (branch->second.empty()) branches.erase(branch);
  } else {
    sieve->erase(label);
    if (sieve->empty()) sieve.reset();
  }
  if (branches.empty() && !sieve && ended.empty()) fork_.reset();
}

void PredicateIndex::Node::find(protocol::FieldReader& fields, std::vector<Id>& out) const {
  const auto found = [&](RouteLabel label) {
    if (label != no_label) out.push_back(id_of(label));
  };
  std::ranges::for_each(few_, found);
  if (!fork_) return;
  std::ranges::for_each(fork_->ended, found);
  if (fork_->sieve) std::ranges::for_each(fork_->sieve->find(fields), found);
  for (const auto& [axis, branch] : fork_->branches) {
    protocol::Scratch scratch;
    const protocol::Datum value =
        axis.formula ? axis.formula->read(fields, scratch) : fields.read(axis.field);
    if (!branch.children.empty()) {
      for (const IndexKey key : keys_for(axis, value)) {
        if (const Node* child = branch.children.find(key)) child->find(fields, out);
      }
    }
    if (!branch.numbers.empty()) {
      if (const auto number = rounded_number(value)) branch.numbers.find(*number, found);
    }
    if (const auto* text = std::get_if<std::string_view>(&value)) branch.texts.find(*text, found);
    if (!branch.times.empty()) {
      if (const auto time = rounded_time(value)) branch.times.find(*time, found);
    }
  }
}

PredicateIndex::PredicateIndex() : root_(std::make_unique<Node>()) {}
PredicateIndex::~PredicateIndex() = default;

void PredicateIndex::add(Id id, const protocol::Filter& filter) {
  const std::vector<IndexRoute> routes = routes_of(filter);
  for (std::size_t i = 0; i < routes.size(); ++i) root_->add(label_of(id, i), routes[i], 0);
}

void PredicateIndex::remove(Id id, const protocol::Filter& filter) {
  const std::vector<IndexRoute> routes = routes_of(filter);
  for (std::size_t i = 0; i < routes.size(); ++i) root_->remove(label_of(id, i), routes[i], 0);
}

bool PredicateIndex::empty() const {
  return root_->empty();
}

void PredicateIndex::find_candidates(protocol::FieldReader& fields, std::vector<Id>& out) const {
  root_->find(fields, out);
}

}  // namespace plait::routing

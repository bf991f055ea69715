#include "routing/predicate_index.hpp"

#include <map>
#include <set>

#include <boost/unordered/unordered_flat_map.hpp>

#include "routing/interval_tree.hpp"
#include "routing/predicate_keys.hpp"
#include "routing/shrink.hpp"

namespace plait::routing {
namespace {

constexpr std::size_t unindexed_per_node = 4;

/// A filter's id and the number of one of its routes.
using RouteLabel = std::uint64_t;

RouteLabel label_of(PredicateIndex::Id id, std::size_t route) {
  return RouteLabel{id} << 32 | route;
}

PredicateIndex::Id id_of(RouteLabel label) {
  return static_cast<PredicateIndex::Id>(label >> 32);
}

}  // namespace

class PredicateIndex::Node {
 public:
  [[nodiscard]] bool empty() const { return stopped_.empty() && branches_.empty(); }

  void add(RouteLabel label, const IndexRoute& route, std::size_t depth) {
    const bool has_step = depth < route.steps.size();
    if (stopped_.size() < unindexed_per_node || (!has_step && !route.range)) {
      stopped_.insert(label);
    } else if (has_step) {
      Branch& branch = branches_[route.steps[depth].axis];
      for (const IndexKey key : route.steps[depth].keys) {
        auto& child = branch.children[key];
        if (!child) child = std::make_unique<Node>();
        child->add(label, route, depth + 1);
      }
    } else if (route.range) {
      const auto& [axis, numbers, texts] = *route.range;
      Branch& branch = branches_[axis];
      if (numbers) branch.numbers.insert(numbers->first, numbers->second, label);
      if (texts) branch.texts.insert(texts->first, texts->second, label);
    }
  }

  void remove(RouteLabel label, const IndexRoute& route, std::size_t depth) {
    if (stopped_.erase(label) != 0) return;
    if (depth < route.steps.size()) {
      const auto branch = branches_.find(route.steps[depth].axis);
      auto& children = branch->second.children;
      for (const IndexKey key : route.steps[depth].keys) {
        const auto child = children.find(key);
        child->second->remove(label, route, depth + 1);
        if (child->second->empty()) children.erase(child);
      }
      shrink_if_sparse(children);
      if (branch->second.empty()) branches_.erase(branch);
    } else if (route.range) {
      const auto& [axis, numbers, texts] = *route.range;
      const auto branch = branches_.find(axis);
      if (numbers) branch->second.numbers.erase(numbers->first, label);
      if (texts) branch->second.texts.erase(texts->first, label);
      if (branch->second.empty()) branches_.erase(branch);
    }
  }

  void find(protocol::FieldReader& fields, std::vector<Id>& out) const {
    const auto found = [&](RouteLabel label) { out.push_back(id_of(label)); };
    for (const RouteLabel label : stopped_) found(label);
    for (const auto& [axis, branch] : branches_) {
      const protocol::Datum value = fields.read(axis.field);
      if (!branch.children.empty()) {
        for (const IndexKey key : keys_for(axis, value)) {
          const auto child = branch.children.find(key);
          if (child != branch.children.end()) child->second->find(fields, out);
        }
      }
      if (!branch.numbers.empty()) {
        if (const auto number = rounded_number(value)) branch.numbers.find(*number, found);
      }
      if (const auto* text = std::get_if<std::string_view>(&value)) branch.texts.find(*text, found);
    }
  }

 private:
  struct Branch {
    boost::unordered_flat_map<IndexKey, std::unique_ptr<Node>> children;
    IntervalTree<double> numbers;
    IntervalTree<std::string> texts;

    [[nodiscard]] bool empty() const {
      return children.empty() && numbers.empty() && texts.empty();
    }
  };

  std::set<RouteLabel> stopped_;
  std::map<Axis, Branch> branches_;
};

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

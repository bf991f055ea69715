#include "routing/interest/summary_tree.hpp"

#include <cassert>

#include "protocol/base/ids.hpp"
#include "protocol/topic.hpp"
#include "routing/match/match_index.hpp"

namespace plait::routing {
namespace {

std::string pattern_at(const SummaryNode& node) {
  if (node.parent->parent == nullptr) return node.level;
  return pattern_at(*node.parent) + '/' + node.level;
}

std::string covering_pattern(const SummaryNode& node) {
  return node.parent == nullptr ? node.level : pattern_at(node) + "/#";
}

bool shows_own(const SummaryNode& node) {
  return node.visible && !node.collapsed;
}

bool shows_bare(const SummaryNode& node) {
  return shows_own(node) && node.bare();
}

bool shows_filters(const SummaryNode& node) {
  return shows_own(node) && !node.bare();
}

bool shows_cover(const SummaryNode& node) {
  return node.visible && node.collapsed;
}

}  // namespace

SummaryTree::SummaryTree(Observer observer) : observer_(std::move(observer)) {
  roots_[0].level = "#";
  roots_[1].level = every_dollar_topic;
  roots_[1].serial = 1;
}

void SummaryTree::add(const Interest& interest) {
  count(reach(interest.pattern), interest.filter, 1);
}

void SummaryTree::remove(const Interest& interest) {
  SummaryNode& node = reach(interest.pattern);
  assert(!interest.filter.empty() || node.unfiltered > 0);
  count(node, interest.filter, -1);
  prune(&node);
}

template <class Alter>
void SummaryTree::alter(SummaryNode& node, Alter how) {
  const SummaryCost before = node.cost();
  const bool showed_filters = shows_filters(node);
  how();
  review(node);
  if (node.filters && shows_filters(node) != showed_filters)
    node.filters->all.for_each([&](SummaryFilters::Counted& filter) { review(filter); });
  propagate(node, before);
}

void SummaryTree::set_stripped(SummaryNode& node, bool stripped) {
  alter(node, [&] { node.stripped = stripped; });
}

void SummaryTree::set_collapsed(SummaryNode& node, bool collapsed) {
  alter(node, [&] {
    node.collapsed = collapsed;
    if (!node.visible) return;
    for (SummaryNode& child : node.children) set_visible(child, !collapsed);
  });
}

void SummaryTree::set_visible(SummaryNode& node, bool visible) {
  node.visible = visible;
  review(node);
  observer_(node);
  if (node.collapsed) return;
  if (node.filters && !node.bare())
    node.filters->all.for_each([&](SummaryFilters::Counted& filter) { review(filter); });
  for (SummaryNode& child : node.children) set_visible(child, visible);
}

void SummaryTree::review(SummaryNode& node) {
  node.unlink();
  if (node.announced_bare != shows_bare(node) || node.announced_cover != shows_cover(node))
    changed_nodes_.push_back(node);
}

void SummaryTree::review(SummaryFilters::Counted& filter) {
  filter.unlink();
  if (filter.announced != shows_filters(*filter.node)) changed_filters_.push_back(filter);
}

std::optional<SummaryTree::Change> SummaryTree::take_change() {
  std::optional<Change> change;
  if (!changed_nodes_.empty()) {
    SummaryNode& node = changed_nodes_.front();
    if (node.announced_cover != shows_cover(node)) {
      node.announced_cover = !node.announced_cover;
      change = {{covering_pattern(node), ""}, node.announced_cover};
    } else {
      node.announced_bare = !node.announced_bare;
      change = {{pattern_at(node), ""}, node.announced_bare};
    }
    review(node);
  } else if (!changed_filters_.empty()) {
    SummaryFilters::Counted& filter = changed_filters_.front();
    filter.announced = !filter.announced;
    change = {{pattern_at(*filter.node), filter.text}, filter.announced};
    filter.unlink();
  } else if (!gone_.empty()) {
    change = {std::move(gone_.front()), false};
    gone_.pop_front();
  }
  return change;
}

SummaryNode& SummaryTree::reach(std::string_view pattern) {
  SummaryNode* node = &roots_[pattern.starts_with('$') ? 1 : 0];
  protocol::Levels levels(pattern);
  while (const auto level = levels.next()) {
    auto found = node->children.find(*level);
    if (found == node->children.end()) {
      auto child = std::make_unique<SummaryNode>();
      child->parent = node;
      child->level = *level;
      child->serial = ++serials_;
      child->pattern_size = static_cast<std::uint16_t>(level->end() - pattern.begin());
      child->visible = shows_own(*node);
      found = node->children.insert(*child.release()).first;
    }
    node = &*found;
  }
  return *node;
}

void SummaryTree::count(SummaryNode& node, const std::string& filter, int change) {
  alter(node, [&] {
    if (!filter.empty()) return count_filter(node, filter, change);
    node.unfiltered += change;
    if (node.unfiltered == 0 && node.filters) node.stripped = true;
  });
}

void SummaryTree::count_filter(SummaryNode& node, const std::string& filter, int change) {
  if (!node.filters) node.filters = std::make_unique<SummaryFilters>();
  auto& [all, bytes] = *node.filters;
  const std::uint64_t hash = protocol::stable_hash(filter);
  auto* counted = all.find(hash, [&](const auto& each) { return each.text == filter; });
  assert(counted != nullptr || change > 0);
  if (counted == nullptr) counted = &all.insert(hash, {{}, &node, filter});
  counted->uses += change;
  if (counted->uses != (change > 0 ? 1 : 0)) return;
  bytes += change * std::ssize(filter);
  if (change > 0) return review(*counted);
  if (counted->announced) gone_.push_back({pattern_at(node), filter});
  all.erase(hash, *counted);
  if (!all.empty()) return;
  node.filters.reset();
  node.stripped = false;
}

void SummaryTree::prune(SummaryNode* node) {
  while (node->children.empty() && !node->subscribed()) {
    if (node->collapsed) set_collapsed(*node, false);
    SummaryNode* parent = node->parent;
    if (parent == nullptr) return;
    if (node->announced_bare) gone_.push_back({pattern_at(*node), ""});
    if (node->announced_cover) gone_.push_back({covering_pattern(*node), ""});
    node->visible = false;
    observer_(*node);
    parent->children.erase_and_dispose(parent->children.iterator_to(*node),
                                       std::default_delete<SummaryNode>());
    observer_(*parent);
    node = parent;
  }
}

void SummaryTree::propagate(SummaryNode& node, SummaryCost before) {
  observer_(node);
  SummaryNode* parent = node.parent;
  if (parent == nullptr) return;
  const SummaryCost parent_before = parent->cost();
  parent->below = parent->below + (node.cost() - before);
  propagate(*parent, parent_before);
}

}  // namespace plait::routing

#include "routing/match_index.hpp"

#include <string>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/topic.hpp"
#include "routing/predicate_index.hpp"
#include "routing/shrink.hpp"
#include "routing/summary.hpp"

namespace plait::routing {

class MatchIndex::Trie {
 public:
  Id add(std::string_view pattern, std::shared_ptr<const protocol::Filter> filter) {
    Node* node = &root_;
    protocol::Levels levels(pattern);
    while (const auto level = levels.next()) node = &make_child(*node, *level);

    const Id id = take_id();
    Subscription& subscription = subscriptions_[id] = {node, std::move(filter)};
    if (subscription.filter) {
      if (!node->filtered) node->filtered = std::make_unique<PredicateIndex>();
      node->filtered->add(id, *subscription.filter);
    } else {
      subscription.place = node->unfiltered.size();
      node->unfiltered.push_back(id);
    }
    return id;
  }

  void remove(Id id) {
    const Subscription gone = std::exchange(subscriptions_[id], {});
    Node& node = *gone.node;
    if (gone.filter) {
      node.filtered->remove(id, *gone.filter);
      if (node.filtered->empty()) node.filtered.reset();
    } else {
      const Id moved = node.unfiltered[gone.place] = node.unfiltered.back();
      subscriptions_[moved].place = gone.place;
      node.unfiltered.pop_back();
    }
    free_ids_.push_back(id);
    prune(&node);
  }

  bool match(std::string_view topic, protocol::FieldReader& fields, std::vector<Id>& out) {
    Search search{fields, out};
    protocol::Levels levels(topic);
    if (topic.starts_with('$')) {
      collect(child(root_, every_dollar_topic), search);
      const Node* first = child(root_, levels.next().value_or(""));
      descend(first, levels, search);
    } else {
      descend(&root_, levels, search);
    }
    return !search.met_filters;
  }

  [[nodiscard]] std::size_t size() const { return subscriptions_.size() - free_ids_.size(); }
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }

 private:
  struct Node {
    Node* parent = nullptr;
    std::string level;
    /// The children "+" and "#", which every topic would otherwise have to look up.
    const Node* one = nullptr;
    const Node* rest = nullptr;
    std::size_t children = 0;
    boost::container::small_vector<Id, 2> unfiltered;
    std::unique_ptr<PredicateIndex> filtered;
  };

  struct Subscription {
    Node* node = nullptr;
    std::shared_ptr<const protocol::Filter> filter;
    /// In the node's `unfiltered`.
    std::size_t place = 0;
    /// The last round in which the filter was run.
    std::uint64_t round = 0;
  };

  struct Search {
    protocol::FieldReader& fields;
    std::vector<Id>& out;
    bool met_filters = false;
  };

  /// A parent and a view of its child's `level`.
  using Edge = std::pair<const Node*, std::string_view>;

  [[nodiscard]] Node* child(const Node& parent, std::string_view level) const {
    const auto found = edges_.find(Edge(&parent, level));
    return found == edges_.end() ? nullptr : found->second.get();
  }

  Node& make_child(Node& parent, std::string_view level) {
    if (Node* known = child(parent, level)) return *known;
    auto owned = std::make_unique<Node>(Node{&parent, std::string(level)});
    Node& node = *owned;
    edges_.emplace(Edge(&parent, node.level), std::move(owned));
    ++parent.children;
    if (level == "+") parent.one = &node;
    if (level == "#") parent.rest = &node;
    return node;
  }

  void prune(Node* node) {
    while (node != &root_ && node->children == 0 && node->unfiltered.empty() && !node->filtered) {
      Node* parent = node->parent;
      --parent->children;
      if (parent->one == node) parent->one = nullptr;
      if (parent->rest == node) parent->rest = nullptr;
      edges_.erase(edges_.find(Edge(parent, node->level)));
      node = parent;
    }
    shrink_if_sparse(edges_);
  }

  Id take_id() {
    if (free_ids_.empty()) {
      subscriptions_.emplace_back();
      return static_cast<Id>(subscriptions_.size() - 1);
    }
    const Id id = free_ids_.back();
    free_ids_.pop_back();
    return id;
  }

  void descend(const Node* node, protocol::Levels levels, Search& search) {
    while (node != nullptr) {
      collect(node->rest, search);
      const auto level = levels.next();
      if (!level) return collect(node, search);
      if (node->one != nullptr) descend(node->one, levels, search);
      node = child(*node, *level);
    }
  }

  void collect(const Node* node, Search& search) {
    if (node == nullptr) return;
    search.out.insert(search.out.end(), node->unfiltered.begin(), node->unfiltered.end());
    if (!node->filtered) return;
    search.met_filters = true;
    candidates_.clear();
    node->filtered->find_candidates(search.fields, candidates_);
    ++round_;
    for (const Id id : candidates_) {
      Subscription& subscription = subscriptions_[id];
      if (std::exchange(subscription.round, round_) == round_) continue;
      ++evaluations_;
      if (subscription.filter->accepts(search.fields)) search.out.push_back(id);
    }
  }

  Node root_;
  /// One table for the whole trie keeps nodes small. It is never iterated.
  boost::unordered_flat_map<Edge, std::unique_ptr<Node>> edges_;
  std::vector<Subscription> subscriptions_;
  std::vector<Id> free_ids_;
  std::vector<Id> candidates_;
  std::uint64_t round_ = 0;
  std::uint64_t evaluations_ = 0;
};

MatchIndex::MatchIndex() : trie_(std::make_unique<Trie>()) {}
MatchIndex::MatchIndex(MatchIndex&&) noexcept = default;
MatchIndex& MatchIndex::operator=(MatchIndex&&) noexcept = default;
MatchIndex::~MatchIndex() = default;

MatchIndex::Id MatchIndex::add(std::string_view pattern,
                               std::shared_ptr<const protocol::Filter> filter) {
  return trie_->add(pattern, std::move(filter));
}

void MatchIndex::remove(Id id) {
  trie_->remove(id);
}

std::size_t MatchIndex::size() const {
  return trie_->size();
}

bool MatchIndex::match(std::string_view topic, protocol::FieldReader& fields,
                       std::vector<Id>& out) {
  return trie_->match(topic, fields, out);
}

std::uint64_t MatchIndex::evaluations() const {
  return trie_->evaluations();
}

}  // namespace plait::routing

#include "routing/match/match_index.hpp"

#include <deque>

#include "protocol/base/ids.hpp"
#include "protocol/topic.hpp"
#include "routing/match/gradual_table.hpp"
#include "routing/match/predicate_index.hpp"

namespace plait::routing {

class MatchIndex::Trie {
 public:
  Id add(std::string_view pattern, std::shared_ptr<const protocol::Filter> filter, Party* party) {
    Node* node = &make_node(pattern);

    const Id id = take_id();
    Subscription& subscription = subscriptions_[id] = {node, std::move(filter), party};
    if (subscription.filter) {
      if (!node->filtered) node->filtered = std::make_unique<PredicateIndex>();
      node->filtered->add(id, *subscription.filter);
    } else {
      subscription.mark = node->unfiltered.size();
      node->unfiltered.push_back(id);
    }
    return id;
  }

  void remove(Id id) {
    const Subscription gone = std::exchange(subscriptions_[id], {});
    free_ids_.push_back(id);
    if (gone.node == nullptr) return;
    Node& node = *gone.node;
    if (gone.filter) {
      node.filtered->remove(id, *gone.filter);
      if (node.filtered->empty()) node.filtered.reset();
    } else {
      const Id moved = node.unfiltered[gone.mark] = node.unfiltered.back();
      subscriptions_[moved].mark = gone.mark;
      node.unfiltered.pop_back();
    }
    prune(&node);
  }

  Id reserve() { return take_id(); }

  bool match(std::string_view topic, protocol::FieldReader& fields, std::vector<Id>& out,
             bool runs_filters) {
    Search search{fields, out, runs_filters};
    ++searches_;
    collect(child(exact_, topic), search);
    if (root_.children == 0) return !search.met_filters;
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

  void warm(std::span<const std::string_view> topics) {
    if (exact_.children < many_topics) return;
    hashes_.clear();
    for (const std::string_view topic : topics) hashes_.push_back(hash_of(exact_, topic));
    nodes_.warm(hashes_);
  }

  [[nodiscard]] std::size_t size() const { return subscriptions_.size() - free_ids_.size(); }
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }
  [[nodiscard]] std::uint64_t work() const { return work_; }

 private:
  /// Fewer stay in the cache by themselves.
  static constexpr std::size_t many_topics = 1000;
  static constexpr std::size_t candidates_per_run = 8;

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
    Party* party = nullptr;
    /// The last round in which its filter was run or, with none, its place in `unfiltered`.
    std::uint64_t mark = 0;
  };

  struct Search {
    protocol::FieldReader& fields;
    std::vector<Id>& out;
    bool runs_filters;
    bool met_filters = false;
  };

  static std::uint64_t hash_of(const Node& parent, std::string_view level) {
    return protocol::stable_hash(level) + std::bit_cast<std::uintptr_t>(&parent);
  }

  [[nodiscard]] Node* child(const Node& parent, std::string_view level) const {
    if (parent.children == 0) return nullptr;
    return nodes_.find(hash_of(parent, level), [&](const Node& node) {
      return node.parent == &parent && node.level == level;
    });
  }

  Node& make_node(std::string_view pattern) {
    if (pattern.find_first_of("+#") == std::string_view::npos) return make_child(exact_, pattern);
    Node* node = &root_;
    protocol::Levels levels(pattern);
    while (const auto level = levels.next()) node = &make_child(*node, *level);
    return *node;
  }

  Node& make_child(Node& parent, std::string_view level) {
    if (Node* known = child(parent, level)) return *known;
    Node& node = nodes_.insert(hash_of(parent, level), {&parent, std::string(level)});
    ++parent.children;
    if (level == "+") parent.one = &node;
    if (level == "#") parent.rest = &node;
    return node;
  }

  void prune(Node* node) {
    while (node->parent != nullptr && node->children == 0 && node->unfiltered.empty() &&
           !node->filtered) {
      Node* parent = node->parent;
      --parent->children;
      if (parent->one == node) parent->one = nullptr;
      if (parent->rest == node) parent->rest = nullptr;
      nodes_.erase(hash_of(*parent, node->level), *node);
      node = parent;
    }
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
    for (const Id id : node->unfiltered) search.out.push_back(id);
    if (!node->filtered) return;
    search.met_filters = true;
    if (!search.runs_filters) return node->filtered->find_candidates(search.fields, search.out);
    candidates_.clear();
    node->filtered->find_candidates(search.fields, candidates_);
    ++round_;
    work_ += 1 + candidates_.size() / candidates_per_run;
    for (const Id id : candidates_) {
      Subscription& subscription = subscriptions_[id];
      if (std::exchange(subscription.mark, round_) != round_ && wants(subscription, search))
        search.out.push_back(id);
    }
  }

  bool wants(const Subscription& subscription, Search& search) {
    Party* const party = subscription.party;
    if (party != nullptr) {
      if (party->search != searches_) *party = {searches_};
      if (party->wants) return false;
      if (party->weight >= Party::max_weight) return party->wants = true;
      party->weight += subscription.filter->weight();
    }
    ++evaluations_;
    work_ += subscription.filter->weight();
    const bool accepts = subscription.filter->accepts(search.fields);
    if (party != nullptr) party->wants = accepts;
    return accepts;
  }

  Node root_;
  /// A pattern without wildcards is one level below this, so that it takes one look-up.
  Node exact_;
  /// One table for the whole trie keeps nodes small. It is never iterated.
  GradualTable<Node> nodes_;
  std::deque<Subscription> subscriptions_;
  std::deque<Id> free_ids_;
  std::vector<Id> candidates_;
  std::vector<std::uint64_t> hashes_;
  std::uint64_t round_ = 0;
  std::uint64_t searches_ = 0;
  std::uint64_t evaluations_ = 0;
  std::uint64_t work_ = 0;
};

MatchIndex::MatchIndex() : trie_(std::make_unique<Trie>()) {}
MatchIndex::MatchIndex(MatchIndex&&) noexcept = default;
MatchIndex& MatchIndex::operator=(MatchIndex&&) noexcept = default;
MatchIndex::~MatchIndex() = default;

MatchIndex::Id MatchIndex::add(std::string_view pattern,
                               std::shared_ptr<const protocol::Filter> filter, Party* party) {
  return trie_->add(pattern, std::move(filter), party);
}

MatchIndex::Id MatchIndex::reserve() {
  return trie_->reserve();
}

void MatchIndex::remove(Id id) {
  trie_->remove(id);
}

std::size_t MatchIndex::size() const {
  return trie_->size();
}

bool MatchIndex::match(std::string_view topic, protocol::FieldReader& fields,
                       std::vector<Id>& out) {
  return trie_->match(topic, fields, out, true);
}

void MatchIndex::find_candidates(std::string_view topic, protocol::FieldReader& fields,
                                 std::vector<Id>& out) {
  trie_->match(topic, fields, out, false);
}

void MatchIndex::warm(std::span<const std::string_view> topics) {
  trie_->warm(topics);
}

std::uint64_t MatchIndex::evaluations() const {
  return trie_->evaluations();
}

std::uint64_t MatchIndex::work() const {
  return trie_->work();
}

}  // namespace plait::routing

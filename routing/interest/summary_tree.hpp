// A broker's interests as a trie of patterns, which knows what announcing each part costs and notes
// which entries have to change. Any node can be widened in two ways; Summary decides which.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include "routing/interest/summary.hpp"
#include "routing/match/gradual_table.hpp"

namespace plait::routing {

struct SummaryCost {
  std::int64_t entries = 0;
  std::int64_t bytes = 0;

  SummaryCost operator+(SummaryCost other) const {
    return {entries + other.entries, bytes + other.bytes};
  }
  SummaryCost operator-(SummaryCost other) const {
    return {entries - other.entries, bytes - other.bytes};
  }
};

struct SummaryNode;

/// Links a node or a filter while it is not announced as it should be.
using SummaryChange =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// The different filters on one pattern.
struct SummaryFilters {
  struct Counted : SummaryChange {
    SummaryNode* node = nullptr;
    std::string text;
    std::uint32_t uses = 0;
    bool announced = false;
  };

  GradualTable<Counted> all;
  std::int64_t bytes = 0;
};

/// There is one for every pattern, so it is kept small.
struct SummaryNode : SummaryChange {
  using Hook = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;
  struct LevelOf {
    using type = std::string_view;  // NOLINT(readability-identifier-naming): Boost looks for it
    std::string_view operator()(const SummaryNode& node) const { return node.level; }
  };

  SummaryNode() = default;
  ~SummaryNode() { children.clear_and_dispose(std::default_delete<SummaryNode>()); }

  SummaryNode* parent = nullptr;
  /// A root holds the pattern that covers all below it instead.
  std::string level;
  /// Breaks ties deterministically.
  std::uint64_t serial = 0;
  Hook among_siblings;
  /// The node owns its children.
  boost::intrusive::set<
      SummaryNode, boost::intrusive::member_hook<SummaryNode, Hook, &SummaryNode::among_siblings>,
      boost::intrusive::key_of_value<LevelOf>>
      children;

  /// Null if there are none.
  std::unique_ptr<SummaryFilters> filters;
  std::uint32_t unfiltered = 0;
  std::uint16_t pattern_size = 0;

  /// The pattern is announced without its filters.
  bool stripped : 1 = false;
  /// The whole subtree is announced as `pattern/#`.
  bool collapsed : 1 = false;
  /// No ancestor is collapsed.
  bool visible : 1 = true;
  /// The pattern has been announced without a filter, and as `pattern/#`.
  bool announced_bare : 1 = false;
  bool announced_cover : 1 = false;
  /// The sum of the children's cost().
  SummaryCost below;
  /// Summary's own: the node's score in each of its rankings.
  static constexpr float unranked = std::numeric_limits<float>::infinity();
  std::array<float, 4> scores{unranked, unranked, unranked, unranked};

  [[nodiscard]] bool subscribed() const { return unfiltered > 0 || filters; }
  [[nodiscard]] bool bare() const { return unfiltered > 0 || stripped; }

  [[nodiscard]] SummaryCost bare_cost() const { return {1, pattern_size}; }
  [[nodiscard]] SummaryCost filtered_cost() const {
    if (!filters) return {};
    return {std::ssize(filters->all), std::ssize(filters->all) * pattern_size + filters->bytes};
  }
  [[nodiscard]] SummaryCost own_cost() const { return bare() ? bare_cost() : filtered_cost(); }
  [[nodiscard]] SummaryCost open_cost() const { return own_cost() + below; }
  [[nodiscard]] SummaryCost collapsed_cost() const {
    return {1, parent == nullptr ? std::ssize(level) : pattern_size + 2};
  }
  [[nodiscard]] SummaryCost cost() const { return collapsed ? collapsed_cost() : open_cost(); }
};

class SummaryTree {
 public:
  /// Hears of every node whose cost, shape or visibility has changed. A node is made invisible
  /// before it is destroyed.
  using Observer = std::function<void(SummaryNode&)>;

  /// Several entries may come to the same interest.
  struct Change {
    Interest interest;
    bool comes;
  };

  explicit SummaryTree(Observer observer);
  SummaryTree(const SummaryTree&) = delete;
  SummaryTree& operator=(const SummaryTree&) = delete;

  void add(const Interest& interest);
  /// The filters that an unfiltered interest stood for are left stripped.
  void remove(const Interest& interest);

  void set_stripped(SummaryNode& node, bool stripped);
  void set_collapsed(SummaryNode& node, bool collapsed);

  [[nodiscard]] SummaryCost cost() const { return roots_[0].cost() + roots_[1].cost(); }
  /// Of ordinary patterns, and of those that start with '$'.
  std::array<SummaryNode, 2>& roots() { return roots_; }

  [[nodiscard]] bool changed() const {
    return !gone_.empty() || !changed_nodes_.empty() || !changed_filters_.empty();
  }
  /// The entry counts as changed from then on. Widening only lists its entries, which is far
  /// quicker than writing them out.
  std::optional<Change> take_change();

 private:
  SummaryNode& reach(std::string_view pattern);
  void count(SummaryNode& node, const std::string& filter, int change);
  void count_filter(SummaryNode& node, const std::string& filter, int change);
  /// Applies a change of the node, and has its entries and the costs follow.
  template <class Alter>
  void alter(SummaryNode& node, Alter how);
  void prune(SummaryNode* node);
  void propagate(SummaryNode& node, SummaryCost before);

  void set_visible(SummaryNode& node, bool visible);
  /// Lists whichever of the node's own entries have to change.
  void review(SummaryNode& node);
  void review(SummaryFilters::Counted& filter);

  template <class Entry>
  using List = boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>>;

  Observer observer_;
  std::array<SummaryNode, 2> roots_;
  std::uint64_t serials_ = 1;
  List<SummaryNode> changed_nodes_;
  List<SummaryFilters::Counted> changed_filters_;
  /// The announced entries of nodes and filters that no longer exist.
  std::deque<Interest> gone_;
};

}  // namespace plait::routing

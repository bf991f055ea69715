#include "routing/interest/summary.hpp"

#include <cassert>
#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "protocol/topic.hpp"
#include "routing/interest/summary_tree.hpp"
#include "routing/match/match_index.hpp"

namespace plait::routing {

/// Widens while over a limit, and undoes a widening only if the result stays a quarter below it.
/// A step costs as much as the entries that it moves, and that margin has to fill before the same
/// step is taken again, which is what keeps the cost of a change low on average.
class Summary::State {
 public:
  explicit State(SummaryLimits limits)
      : limit_{static_cast<std::int64_t>(limits.entries), static_cast<std::int64_t>(limits.bytes)},
        tree_([this](SummaryNode& node) { rank(node); }) {
    assert(limits.entries >= 2 && limits.bytes >= 3);
  }

  void change(const Interest& interest, bool comes) {
    comes ? tree_.add(interest) : tree_.remove(interest);
    while (tree_.cost().entries > limit_.entries) widen(strip_for_entries);
    while (tree_.cost().bytes > limit_.bytes) widen(strip_for_bytes);
    // Once to take a change from the tree, and once to withdraw it.
    if (tree_.changed()) earned_ += 2 * weight_of(interest);
  }

  [[nodiscard]] bool changed() const {
    return tree_.changed() || !leaving_.empty() || undoable() != nullptr;
  }

  SummaryDelta take_delta(std::size_t slice) {
    SummaryDelta delta;
    std::map<Interest, int> net;
    const std::size_t most = slice + std::exchange(earned_, 0);
    for (std::size_t work = 0;;) {
      delta.complete = delta.complete || !tree_.changed();
      if (work >= most && announced_cost_.entries <= 2 * limit_.entries &&
          announced_cost_.bytes <= 2 * limit_.bytes)
        break;
      if (std::optional<SummaryTree::Change> change = tree_.take_change()) {
        work += weight_of(change->interest);
        change->comes ? count(change->interest, 1, net)
                      : leaving_.push_back(std::move(change->interest));
      } else if (!leaving_.empty()) {
        work += weight_of(leaving_.front());
        count(leaving_.front(), -1, net);
        leaving_.pop_front();
      } else if (SummaryNode* node = undoable()) {
        ++work;
        node->collapsed ? tree_.set_collapsed(*node, false) : tree_.set_stripped(*node, false);
      } else {
        break;
      }
    }
    for (const auto& [interest, sign] : net) {
      if (sign != 0) (sign > 0 ? delta.added : delta.removed).push_back(interest);
    }
    return delta;
  }

  [[nodiscard]] const std::map<Interest, int>& announced() const { return announced_; }

 private:
  static std::size_t weight_of(const Interest& interest) {
    return 1 + (interest.pattern.size() + interest.filter.size()) / 128;
  }

  void count(const Interest& interest, int sign, std::map<Interest, int>& net) {
    const auto entry = announced_.try_emplace(interest).first;
    entry->second += sign;
    if (entry->second != (sign > 0 ? 1 : 0)) return;
    if (sign < 0) announced_.erase(entry);
    net[interest] += sign;
    const auto bytes = std::ssize(interest.pattern) + std::ssize(interest.filter);
    announced_cost_ = announced_cost_ + SummaryCost{sign, sign * bytes};
  }
  /// The moves that the visible nodes offer, each ranked with the best last.
  enum Move : std::uint8_t { strip_for_entries, strip_for_bytes, collapse, undo };
  using Ranking = std::map<std::pair<float, std::uint64_t>, SummaryNode*>;

  [[nodiscard]] SummaryNode* best(Move move) const {
    return rankings_[move].empty() ? nullptr : rankings_[move].rbegin()->second;
  }

  void widen(Move strip) {
    if (SummaryNode* heaviest = best(strip)) return tree_.set_stripped(*heaviest, true);
    if (SummaryNode* widest = best(collapse)) return tree_.set_collapsed(*widest, true);
    auto& [ordinary, dollar] = tree_.roots();
    const bool ordinary_helps = !ordinary.collapsed && !ordinary.children.empty();
    tree_.set_collapsed(ordinary_helps ? ordinary : dollar, true);
  }

  /// The widening that is cheapest to undo, if there is room for that.
  [[nodiscard]] SummaryNode* undoable() const {
    SummaryNode* node = best(undo);
    if (node == nullptr) return nullptr;
    const SummaryCost extra = cost_of_undoing(*node);
    const SummaryCost total = tree_.cost() + extra;
    if (extra.entries > 0 && 4 * total.entries > 3 * limit_.entries) return nullptr;
    return extra.bytes > 0 && 4 * total.bytes > 3 * limit_.bytes ? nullptr : node;
  }

  static SummaryCost cost_of_undoing(const SummaryNode& node) {
    if (node.collapsed) return node.open_cost() - node.collapsed_cost();
    return node.unfiltered > 0 ? SummaryCost{} : node.filtered_cost() - node.bare_cost();
  }

  /// Prefixes shorten from the leaves up: a node collapses only once each child is one entry.
  static std::int64_t gain_of_collapsing(const SummaryNode& node) {
    if (node.below.entries != std::ssize(node.children) || node.children.empty() ||
        std::cmp_greater(node.collapsed_cost().bytes, protocol::max_topic_size)) {
      return 0;
    }
    return node.open_cost().entries - 1;
  }

  [[nodiscard]] float share_of_limit(SummaryCost cost) const {
    return std::max(static_cast<float>(cost.entries) / static_cast<float>(limit_.entries),
                    static_cast<float>(cost.bytes) / static_cast<float>(limit_.bytes));
  }

  void rank(SummaryNode& node) {
    const bool open = node.visible && !node.collapsed;
    const auto if_gain = [&](std::int64_t gain) {
      return open && gain > 0 ? static_cast<float>(gain) : SummaryNode::unranked;
    };
    const SummaryCost stripping = node.own_cost() - node.bare_cost();
    set_score(strip_for_entries, node, if_gain(stripping.entries));
    set_score(strip_for_bytes, node, if_gain(node.filters ? stripping.bytes : 0));
    set_score(collapse, node, if_gain(gain_of_collapsing(node)));
    const bool widened = node.visible && (node.collapsed || node.stripped);
    set_score(undo, node, widened ? -share_of_limit(cost_of_undoing(node)) : SummaryNode::unranked);
  }

  void set_score(Move move, SummaryNode& node, float score) {
    const float old = std::exchange(node.scores[move], score);
    if (old == score) return;
    if (old != SummaryNode::unranked) rankings_[move].erase({old, node.serial});
    if (score != SummaryNode::unranked)
      rankings_[move].emplace(std::pair(score, node.serial), &node);
  }

  SummaryCost limit_;
  std::array<Ranking, 4> rankings_;
  SummaryTree tree_;

  std::map<Interest, int> announced_;
  SummaryCost announced_cost_;
  /// These wait for all that has to enter.
  std::deque<Interest> leaving_;
  std::size_t earned_ = 0;
};

void check_interest_pattern(std::string_view pattern) {
  if (pattern != every_dollar_topic) protocol::check_pattern(pattern);
}

MarkedFilter MarkedFilter::parse(std::string_view announced) {
  MarkedFilter filter{announced, announced.starts_with(latest_mark)};
  if (filter.latest) filter.text.remove_prefix(1);
  const std::size_t space = filter.text.find(' ');
  if (!filter.text.starts_with(edge_mark) || space == std::string_view::npos) return filter;
  std::uint64_t edge = 0;
  std::from_chars(filter.text.begin() + 1, filter.text.begin() + space, edge, 16);
  filter.edge = BrokerId{edge};
  filter.text.remove_prefix(space + 1);
  return filter;
}

std::string MarkedFilter::announced() const {
  std::string marks = latest ? std::string(1, latest_mark) : "";
  if (edge != BrokerId::none) marks += fmt::format("{}{:x} ", edge_mark, fmt::underlying(edge));
  return marks.append(text);
}

Summary::Summary(SummaryLimits limits) : state_(std::make_unique<State>(limits)) {}
Summary::Summary(Summary&&) noexcept = default;
Summary& Summary::operator=(Summary&&) noexcept = default;
Summary::~Summary() = default;

void Summary::add(const Interest& interest) {
  state_->change(interest, true);
}

void Summary::remove(const Interest& interest) {
  state_->change(interest, false);
}

bool Summary::changed() const {
  return state_->changed();
}

SummaryDelta Summary::take_delta(std::size_t slice) {
  return state_->take_delta(slice);
}

const std::map<Interest, int>& Summary::announced() const {
  return state_->announced();
}

}  // namespace plait::routing

// The paths from this broker, kept current with the link state. There are four trees, each quicker
// to move than the one before:
//
//   fewest_hops  ignores latency;
//   best         has the lowest settled latency and loss, is searched once a second, and is slow
//                to change;
//   steered      is `best`, bent round links that are suspect, held down or newly slow. It has no
//                memory of its own, so a false alarm leaves no lasting change;
//   fastest      is `steered`, but believes good news at once and ignores loss. It is for when
//                nothing else fits.
//
// A tree is computed when it is first asked for after a change, so an idle broker computes none.
#pragma once

#include <map>
#include <span>

#include "overlay/link_state_database.hpp"
#include "protocol/base/damper.hpp"
#include "routing/paths/path_tree.hpp"

namespace plait::routing {

struct PathMeasure {
  std::vector<Duration> hops;
  Duration latency{};
  /// Every link of it is still there, and every relay still relays.
  bool connected = true;
  bool suspect = false;
  bool held_down = false;

  [[nodiscard]] bool fits(Duration budget) const { return !suspect && latency <= budget; }
};

class Router {
 public:
  explicit Router(overlay::LinkStateDatabase& link_state) : link_state_(link_state) {}

  /// A hop has reported that it is slower than link state says. That is believed for a short while.
  void handle_alert(BrokerId from, BrokerId to, Duration latency, Instant now);

  /// Follows link state, and expires alerts.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// Grows whenever an answer below may have changed.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] bool is_overloaded(BrokerId broker) const {
    const wire::LinkStateT* record = link_state_.find(broker);
    return record != nullptr && record->load.overloaded();
  }

  Path fewest_hops(BrokerId destination);
  Path best(BrokerId destination);
  Path steered(BrokerId destination);
  /// The steered path with this broker in front, as a note carries it.
  Path note_path(BrokerId destination);
  Path fastest(BrokerId destination);
  /// Another path, as disjoint from `taken` as fits the budget; if none fits, the most disjoint.
  /// Empty if there is no other.
  Path alternative(std::span<const Path> taken, Duration budget);
  /// The best path that has no hop for which `barred` holds. Empty if there is none.
  Path avoiding(BrokerId destination,
                const std::function<bool(BrokerId from, BrokerId to)>& barred);

  PathMeasure measure(const Path& path);
  /// The latency of the steered path.
  Duration latency_to(BrokerId destination);
  /// The greatest latency_to() of some brokers.
  template <class Brokers>
  Duration farthest(Brokers&& destinations) {
    Duration longest{};
    for (const BrokerId broker : destinations) longest = std::max(longest, latency_to(broker));
    return longest;
  }

 private:
  struct Cached {
    PathTree tree;
    std::uint64_t version = 0;
  };
  struct Alert {
    Duration latency;
    Instant until;
  };

  const PathTree& best_tree();
  const PathTree& steered_tree();
  Duration latency_of(BrokerId from, BrokerId to, const overlay::Edge& edge) const;
  PathTree::Cost cost_now(bool cautious);

  overlay::LinkStateDatabase& link_state_;
  std::map<std::pair<BrokerId, BrokerId>, Alert> alerts_;
  /// The last alert of each link that has ended, for as long as a new one would be a relapse.
  std::map<std::pair<BrokerId, BrokerId>, protocol::Damper> dampers_;
  std::uint64_t version_ = 1;
  std::uint64_t link_state_version_ = 0;
  std::size_t links_searched_ = 0;
  Instant search_at_ = never;
  bool search_due_ = true;
  Cached fewest_hops_;
  Cached best_;
  Cached steered_;
  Cached fastest_;
};

}  // namespace plait::routing

#include "routing/paths/router.hpp"

namespace plait::routing {
namespace {

constexpr Duration search_interval = 1s;
/// How long an alert is believed. A queue that builds up only under our own traffic would otherwise
/// move that traffic once a second.
constexpr protocol::Damper::Policy alert_damping{.hold_down = {1s, 30s}, .memory = 1s};

/// Charged for each hop. It is more than the fixed margin, so that where latencies are too small to
/// measure, as on one network, a detour taken by mistake is left again.
constexpr Duration relay_cost = 700us;
constexpr PathTree::Margin switch_margin{.fixed = 500us, .percent = 4};
constexpr PathTree::Margin no_margin{.fixed = 0us, .percent = 0};

// Each outweighs any real latency and the one before it.
constexpr Duration held_down_cost = 10s;
constexpr Duration overlap_cost = 100s;
constexpr Duration suspect_cost = 1000s;

/// What loss adds to a link's cost: a whole resending, once every eighth packet needs one.
Duration loss_cost(const overlay::Edge& edge) {
  return std::chrono::round<Duration>(std::min(8.0 * edge.loss, 4.0) * (2 * edge.latency + 10ms));
}

std::size_t count_links(const overlay::Graph& graph) {
  std::size_t count = 0;
  for (const auto& edges : graph.edges) count += edges.size();
  return count;
}

}  // namespace

void Router::handle_alert(BrokerId from, BrokerId to, Duration latency, Instant now) {
  if (link_state_.graph().edge(from, to) == nullptr) return;
  protocol::Damper& damper = dampers_.try_emplace({from, to}, alert_damping).first->second;
  alerts_.contains({from, to}) ? damper.extend(now) : damper.trip(now);
  alerts_[{from, to}] = {latency, damper.until()};
  ++version_;
}

void Router::advance(Instant now) {
  if (std::exchange(link_state_version_, link_state_.version()) != link_state_.version()) {
    search_at_ = std::min(search_at_, now + search_interval);
    ++version_;
  }
  if (now >= search_at_) {
    search_at_ = never;
    search_due_ = true;
    ++version_;
  }
  version_ += std::erase_if(alerts_, [&](const auto& entry) { return now >= entry.second.until; });
  std::erase_if(dampers_, [&](const auto& entry) { return entry.second.forgotten(now); });
}

Instant Router::next_deadline() const {
  Instant deadline = search_at_;
  for (const auto& [link, alert] : alerts_) deadline = std::min(deadline, alert.until);
  return deadline;
}

Path Router::fewest_hops(BrokerId destination) {
  if (std::exchange(fewest_hops_.version, version_) != version_) {
    // Latency only breaks ties, and only when a path is first chosen.
    const auto cost = [](overlay::Vertex, const overlay::Edge& edge) {
      return 1h + std::min<Duration>(edge.latency, 5s);
    };
    fewest_hops_.tree = PathTree(link_state_.graph(), cost, fewest_hops_.tree, {30min, 0});
  }
  return fewest_hops_.tree.path_to(destination);
}

const PathTree& Router::best_tree() {
  if (std::exchange(best_.version, version_) == version_) return best_.tree;
  const overlay::Graph& graph = link_state_.graph();
  const std::size_t links = count_links(graph);
  if (search_due_ || links > links_searched_ || !best_.tree.spans(graph)) {
    const auto cost = [](overlay::Vertex, const overlay::Edge& edge) {
      return edge.settled + loss_cost(edge) + relay_cost;
    };
    best_.tree = PathTree(graph, cost, best_.tree, switch_margin);
    search_due_ = false;
  }
  links_searched_ = links;
  return best_.tree;
}

Path Router::best(BrokerId destination) {
  return best_tree().path_to(destination);
}

const PathTree& Router::steered_tree() {
  if (std::exchange(steered_.version, version_) != version_) {
    steered_.tree = PathTree(link_state_.graph(), cost_now(true), best_tree(), switch_margin);
  }
  return steered_.tree;
}

Path Router::steered(BrokerId destination) {
  return steered_tree().path_to(destination);
}

Path Router::note_path(BrokerId destination) {
  Path path = steered(link_state_.stand_in(destination));
  path.insert(path.begin(), link_state_.graph().brokers.front());
  return path;
}

Duration Router::latency_to(BrokerId destination) {
  return measure(steered(link_state_.stand_in(destination))).latency;
}

Path Router::fastest(BrokerId destination) {
  if (std::exchange(fastest_.version, version_) != version_) {
    fastest_.tree = PathTree(link_state_.graph(), cost_now(false), steered_tree(), no_margin);
  }
  return fastest_.tree.path_to(destination);
}

Path Router::alternative(std::span<const Path> taken, Duration budget) {
  const overlay::Graph& graph = link_state_.graph();
  const BrokerId destination = taken.front().back();
  // A shared relay counts as much as a shared link.
  const auto overlaps = [&](BrokerId from, BrokerId to) {
    int count = 0;
    for (const Path& path : taken) {
      const auto at = std::ranges::find(path, to);
      if (at == path.end()) continue;
      count += to != destination ? 1 : 0;
      count += from == (at == path.begin() ? graph.brokers[0] : *std::prev(at)) ? 1 : 0;
    }
    return count;
  };
  const auto search = [&](bool cautious, Duration penalty) {
    const PathTree::Cost base = cost_now(cautious);
    const auto cost = [&](overlay::Vertex from, const overlay::Edge& edge) {
      return base(from, edge) + penalty * overlaps(graph.brokers[from], graph.brokers[edge.to]);
    };
    // Leaning to the steered tree lets a copy ride along with other destinations' first paths.
    Path path =
        PathTree(graph, cost, steered_tree(), {switch_margin.fixed, 0}).path_to(destination);
    return std::ranges::find(taken, path) == taken.end() ? path : Path{};
  };

  Path most_disjoint = search(true, overlap_cost);
  if (most_disjoint.empty() || measure(most_disjoint).fits(budget)) return most_disjoint;
  const Duration scale = std::min(budget, overlap_cost);
  for (const Duration penalty : {overlap_cost, scale / 2, scale / 4, scale / 8}) {
    Path path = search(false, penalty);
    if (!path.empty() && measure(path).fits(budget)) return path;
  }
  return most_disjoint;
}

Path Router::avoiding(BrokerId destination,
                      const std::function<bool(BrokerId from, BrokerId to)>& barred) {
  overlay::Graph open = link_state_.graph();
  for (overlay::Vertex from = 0; from < open.edges.size(); ++from) {
    std::erase_if(open.edges[from], [&](const overlay::Edge& edge) {
      return barred(open.brokers[from], open.brokers[edge.to]);
    });
  }
  return PathTree(open, cost_now(true), steered_tree(), no_margin).path_to(destination);
}

Duration Router::latency_of(BrokerId from, BrokerId to, const overlay::Edge& edge) const {
  const auto alert = alerts_.find({from, to});
  return alert == alerts_.end() ? edge.latency : std::max(edge.latency, alert->second.latency);
}

PathTree::Cost Router::cost_now(bool cautious) {
  return [this, cautious, &graph = link_state_.graph()](overlay::Vertex from,
                                                        const overlay::Edge& edge) {
    Duration cost = latency_of(graph.brokers[from], graph.brokers[edge.to], edge);
    if (cautious)
      cost =
          std::max(cost, edge.settled) + loss_cost(edge) + (edge.held_down ? held_down_cost : 0s);
    return cost + relay_cost + (edge.suspect ? suspect_cost : 0s);
  };
}

PathMeasure Router::measure(const Path& path) {
  const overlay::Graph& graph = link_state_.graph();
  PathMeasure measure;
  BrokerId from = graph.brokers[0];
  for (const BrokerId to : path) {
    const overlay::Edge* edge = graph.hop(from, to);
    measure.hops.push_back(edge != nullptr ? latency_of(from, to, *edge) : 0s);
    measure.latency += measure.hops.back();
    measure.connected = measure.connected && edge != nullptr;
    measure.suspect = measure.suspect || edge == nullptr || edge->suspect;
    measure.held_down = measure.held_down || (edge != nullptr && edge->held_down);
    from = to;
  }
  return measure;
}

}  // namespace plait::routing

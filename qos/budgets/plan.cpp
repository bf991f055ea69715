#include "qos/budgets/plan.hpp"

#include "protocol/base/limits.hpp"

namespace plait::qos {
namespace {

using routing::Path;
using routing::PathMeasure;

/// What a hedged copy leaves of the budget for brokers and timers.
constexpr Duration hedge_slack = 2ms;
constexpr Duration longest_ack_wait = 25ms;
/// The most routes that `adaptive` stripes over.
constexpr std::size_t most_adaptive_routes = 4;

/// What frames of that size cost on all hops of the routes, with their packets' headers.
std::size_t bytes_on(std::span<const Route> routes, std::size_t size) {
  constexpr std::size_t headers = 90;
  std::size_t hops = 0;
  for (const Route& route : routes) hops += route.path.size();
  return hops * (size + (headers * (1 + (size / protocol::max_packet_size))));
}

/// Shares the budget among hops in proportion to latency. Each weighs a millisecond more, or a very
/// short one would get a share that mere scheduling exceeds.
std::vector<Duration> split_budget(const PathMeasure& measure, Duration budget) {
  const auto weight = [](Duration latency, std::size_t hops) {
    return static_cast<double>((latency + static_cast<int>(hops) * 1ms).count());
  };
  std::vector<Duration> shares;
  for (const Duration hop : measure.hops) {
    const double part = weight(hop, 1) / weight(measure.latency, measure.hops.size());
    shares.push_back(hop + std::chrono::floor<Duration>((budget - measure.latency) * part));
  }
  return shares;
}

bool share_nothing(const Path& a, const Path& b) {
  const auto relays = std::span(a).first(a.size() - 1);
  return a != b && std::ranges::find_first_of(relays, b) == relays.end();
}

class Planner {
 public:
  Planner(routing::Router& router, Terms terms, BrokerId destination, const Plan& current)
      : router_(router),
        destination_(destination),
        current_(current),
        limit_(terms.budgeted() ? terms.aim() : Duration::max()),
        plan_{.terms = terms} {}

  Plan run(const Policy& policy, const Path& detour, std::size_t usual_size) {
    if (plan_.terms.budgeted())
      plan_.ack_wait = std::clamp<Duration>(limit_ / 4, 1us, longest_ack_wait);
    plan_.awaited = policy.copies > 1;
    const Path best = router_.best(destination_);
    if (best.empty()) {
      plan_.reason = "No path leads there now; its messages are kept for it.";
    } else if (policy.routing == RoutingMode::direct) {
      use_unwatched(router_.fewest_hops(destination_),
                    "It has the fewest hops; direct routing ignores latency.");
    } else if (usable(detour, false)) {
      // Its hops are not watched, or the backlog that the lane brings along would drive it back.
      // A hedge would mostly go the way that is to be spared.
      use_unwatched(detour, "It goes round an overloaded broker or a hot link.");
      add_further_routes(policy);
    } else if (policy.routing == RoutingMode::best) {
      use_unwatched(best, "No other path is faster by enough to be worth a switch.");
    } else {
      react(best);
      add_further_routes(policy);
      if (policy.routing == RoutingMode::reactive) expose();
      if (policy.routing == RoutingMode::adaptive && plan_.terms.budgeted()) add_hedge(usual_size);
    }
    return std::move(plan_);
  }

 private:
  void use_unwatched(const Path& path, std::string_view reason) {
    if (path.empty()) return;
    plan_.routes.push_back({path, router_.measure(path).latency, {}});
    plan_.reason = reason;
    if (plan_.routes.front().latency > limit_) note_if_hopeless();
  }

  void note_if_hopeless() {
    const PathMeasure fastest = router_.measure(router_.fastest(destination_));
    if (!fastest.suspect && fastest.latency > limit_) plan_.terms.fastest = fastest.latency;
  }

  void react(const Path& best) {
    constexpr std::string_view detour =
        "The usual path is suspect, was lately, or is over the budget; this one is not.";
    constexpr std::string_view last_resort = "It was lately in trouble, but no other path will do.";
    const Path& in_use = current_.path(0);
    if (try_path(best, true, "It is the fastest path that has proved itself.") ||
        try_path(in_use, true, detour) || try_path(router_.steered(destination_), true, detour) ||
        try_path(in_use, false, last_resort)) {
      return;
    }
    const Path fastest = router_.fastest(destination_);
    if (try_path(fastest, false, last_resort) || fastest.empty()) return;

    note_if_hopeless();
    const PathMeasure kept = router_.measure(in_use);
    const PathMeasure other = router_.measure(fastest);
    const Duration margin = 500us + other.latency / 25;
    const bool keep = !in_use.empty() && kept.connected &&
                      (other.suspect || (!kept.suspect && kept.latency <= other.latency + margin));
    add_route(keep ? in_use : fastest);
    plan_.reason = other.suspect ? "Every path has a suspect link."
                                 : "No path meets the budget; this is the fastest.";
  }

  [[nodiscard]] bool usable(const Path& path, bool proved) const {
    const PathMeasure measure = router_.measure(path);
    return !path.empty() && measure.fits(limit_) && !(proved && measure.held_down);
  }

  bool try_path(const Path& path, bool proved, std::string_view reason) {
    if (!usable(path, proved)) return false;
    add_route(path);
    plan_.reason = reason;
    return true;
  }

  void add_route(const Path& path) {
    const PathMeasure measure = router_.measure(path);
    plan_.routes.push_back({path, measure.latency, {}});
    if (plan_.terms.budgeted() && measure.fits(limit_)) {
      plan_.routes.back().shares = split_budget(measure, limit_);
    }
  }

  void expose() {
    for (Route& route : plan_.routes) route.duty = wire::Duty::exposed;
  }

  void add_further_routes(const Policy& policy) {
    if (policy.has_paths()) add_copies(policy.path_count());
    if (policy.routing != RoutingMode::coded) return;
    std::vector<Route> apart = routes_apart();
    if (apart.size() > 1 && apart.size() == current_.stripes &&
        apart.size() < policy.path_count()) {
      stripe(std::move(apart), current_.stripes);
      expose();
      plan_.copies_reason = "A path has failed, and the others carry the stripes without parity.";
    } else if (const std::size_t stripes = apart.size() - 1; apart.size() > 2) {
      stripe(std::move(apart), stripes);
    } else if (plan_.routes.size() > 1) {
      plan_.routes.resize(2);
      plan_.copies_reason =
          "Stripes need three paths within the budget that share nothing, so a second path carries "
          "a copy.";
    }
  }

  /// Those routes that fit the budget and share nothing. None unless the first is among them.
  [[nodiscard]] std::vector<Route> routes_apart() const {
    std::vector<Route> apart;
    for (const Route& route : plan_.routes) {
      const auto shares_nothing = [&](const Route& other) {
        return share_nothing(other.path, route.path);
      };
      if (usable(route.path, false) && std::ranges::all_of(apart, shares_nothing))
        apart.push_back(route);
      if (apart.empty()) break;
    }
    return apart;
  }

  void stripe(std::vector<Route> routes, std::size_t stripes) {
    for (Route& route : routes) route.duty = wire::Duty::shared;
    plan_.routes = std::move(routes);
    plan_.stripes = stripes;
    plan_.copies_reason = "Each path carries a stripe, and any one of them may be lost.";
  }

  /// Replaces the copy by stripes, if they cost clearly less.
  void stripe_if_cheaper(std::size_t size) {
    if (size < protocol::max_packet_size) return;
    const Plan copied = plan_;
    plan_.routes.resize(1);
    add_copies(most_adaptive_routes);
    std::vector<Route> apart = routes_apart();
    plan_ = copied;
    if (const std::size_t stripes = apart.size() - 1;
        apart.size() > 2 &&
        10 * bytes_on(apart, size / stripes) < 9 * bytes_on(copied.routes, size))
      stripe(std::move(apart), stripes);
  }

  void add_copies(std::size_t paths) {
    std::vector<Path> taken = {plan_.path(0)};
    if (taken.front().empty()) return;
    const auto keep_or_search = [&] {
      for (const Route& route : current_.routes) {
        const auto apart = [&](const Path& path) { return share_nothing(path, route.path); };
        if (std::ranges::all_of(taken, apart) && usable(route.path, true)) return route.path;
      }
      return router_.alternative(taken, limit_);
    };
    while (taken.size() < paths) {
      Path path = keep_or_search();
      if (path.empty()) break;
      add_route(taken.emplace_back(std::move(path)));
      plan_.routes.back().duty = wire::Duty::copy;
    }
    plan_.copies_reason = taken.size() == 1      ? "There is no other path for a copy."
                          : taken.size() < paths ? "Every path that there is carries a copy."
                                                 : "Each further path carries a copy.";
  }

  void add_hedge(std::size_t usual_size) {
    if (router_.is_overloaded(destination_)) {
      plan_.copies_reason = "The destination is overloaded, and copies would add to its work.";
      return expose();
    }
    add_copies(2);
    if (plan_.routes.size() < 2) return;
    const Route& first = plan_.routes[0];
    const Route& second = plan_.routes[1];
    const Duration timeout = 2 * first.latency + std::max<Duration>(5ms, first.latency / 4);
    const auto hops = std::ssize(first.path);
    if (!usable(second.path, false)) {
      plan_.hedge_after = timeout + hops * plan_.ack_wait;
      plan_.copies_reason = "The second path cannot meet the budget, so it only stands by.";
    } else if (!usable(first.path, true)) {
      plan_.copies_reason = "Both paths carry a copy until the first has proved itself.";
    } else if (timeout + second.latency + hedge_slack > limit_) {
      plan_.copies_reason = "The budget leaves no time to wait, so both paths carry a copy.";
      stripe_if_cheaper(usual_size);
    } else {
      const Duration spare = limit_ - timeout - second.latency - hedge_slack;
      plan_.ack_wait = std::clamp<Duration>(spare / 2 / hops, 1us, plan_.ack_wait);
      plan_.hedge_after = timeout + hops * plan_.ack_wait;
      plan_.copies_reason = "The second path gets a copy when an acknowledgement is overdue.";
    }
  }

  routing::Router& router_;
  BrokerId destination_;
  const Plan& current_;
  Duration limit_;
  Plan plan_;
};

}  // namespace

const routing::Path& Plan::path(std::size_t route) const {
  static const routing::Path none;
  return route < routes.size() ? routes[route].path : none;
}

Plan make_plan(routing::Router& router, const Policy& policy, Terms terms, BrokerId destination,
               const Plan& current, const Path& detour, std::size_t usual_size) {
  return Planner(router, terms, destination, current).run(policy, detour, usual_size);
}

}  // namespace plait::qos

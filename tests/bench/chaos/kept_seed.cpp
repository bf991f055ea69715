// The story of one seed of `chaos --kept`: a calm start, a storm, healing, and the judgement.
#include <fmt/format.h>

#include "kept_faults.hpp"
#include "lab/sim/kept/judge.hpp"
#include "play.hpp"

namespace plait::chaos {
namespace {

class KeptStory {
 public:
  KeptStory(KeptWorld& world, Outcome& outcome)
      : world_(world),
        sim_(world.sim),
        outcome_(outcome),
        clients_(world, outcome),
        faults_(world, clients_, outcome) {}

  void run() {
    if (!await("no start", [&] { return discord(); })) return;
    clients_.populate();
    if (!await("no start", [&] { return clients_.pending(); })) return;
    storm();
    if (!heal()) return;
    clients_.hand_in();
    const kept::Verdict verdict = kept::judge(world_.records);
    // What the judge finds says more than a fresh message that was waited for in vain.
    outcome_.violations.insert(outcome_.violations.begin(), verdict.violations.begin(),
                               verdict.violations.end());
    for (const auto& [name, count] : verdict.totals) outcome_.totals[name] += count;
    outcome_.totals["messages published"] += world_.records.messages.size();
    outcome_.totals["virtual seconds"] += static_cast<std::uint64_t>(sim_.elapsed() / 1s);
  }

 private:
  void storm() {
    protocol::Random& random = world_.random;
    const Instant end = sim_.now() + random.between(3s, 10s);
    const Duration fault_interval = random.between(400ms, 2s);
    for (Instant next_fault = sim_.now(); sim_.now() < end;) {
      clients_.act();
      if (sim_.now() >= next_fault) {
        faults_.strike();
        next_fault += random.between(0s, fault_interval);
      }
      sim_.run_for(random.between(0ms, 120ms));
    }
    // Outages outlast the storm, and what is published late in one is what a broker may forget.
    for (const Instant limit = end + 15s; !faults_.over() && sim_.now() < limit;) {
      clients_.act();
      sim_.run_for(random.between(0ms, 800ms));
    }
  }

  bool heal() {
    const auto stopping = [&] { return faults_.over() ? "" : "a broker does not shut down"; };
    if (!await("pending", stopping) || !await("no convergence", [&] { return discord(); }) ||
        !await("pending", [&] { return clients_.pending(); }))
      return false;
    // Subscriptions follow the links that carry them, and status does not show them arrive.
    sim_.run_for(1s);
    if (!await("pending", [&] { return clients_.pending(); }) || !await_silence()) return false;
    sim_.log("run", "healed");
    const std::size_t first = world_.records.messages.size();
    clients_.publish_everywhere();
    await("fresh message", [&] { return clients_.lacking(first); });
    clients_.add_auditors();
    return await("pending", [&] { return clients_.pending(); }) && await_silence();
  }

  /// Until no client has been given a message for longer than a reader of history rests.
  bool await_silence() {
    return await("pending", [&] {
      const std::size_t before = clients_.arrivals();
      sim_.run_for(1500ms);
      return clients_.arrivals() == before ? "" : "messages never stop arriving";
    });
  }

  std::string discord() {
    const bool all_run = std::ranges::all_of(sim_.brokers(), &Broker::running);
    return all_run ? sim_.discord() : "a broker is not running";
  }

  /// Runs until nothing is `amiss`, and has the seed fail if that takes too long.
  bool await(std::string_view kind, const std::function<std::string()>& amiss) {
    constexpr Duration timeout = 60s;
    const Instant end = sim_.now() + timeout;
    for (std::string what = amiss(); !what.empty(); what = amiss()) {
      if (sim_.now() >= end) {
        outcome_.violations.push_back(fmt::format("{}: {}", kind, what));
        return false;
      }
      sim_.run_for(500ms);
    }
    return true;
  }

  KeptWorld& world_;
  Simulation& sim_;
  Outcome& outcome_;
  KeptClients clients_;
  KeptFaults faults_;
};

}  // namespace

Outcome run_kept_seed(const Seed& seed) {
  Outcome outcome = play<KeptWorld, KeptStory>(seed);
  // One fault often loses many messages, which must not hide a fault of another kind.
  std::map<std::string, std::size_t> seen;
  std::vector<std::string> further;
  for (std::string& violation : std::exchange(outcome.violations, {})) {
    const std::string kind = violation.substr(0, violation.find(':'));
    (seen[kind]++ == 0 ? outcome.violations : further).push_back(std::move(violation));
  }
  outcome.violations.insert(outcome.violations.end(), further.begin(), further.end());
  outcome.kinds = seen.size();
  for (const auto& [kind, count] : seen) outcome.totals["seeds that failed: " + kind] = 1;
  return outcome;
}

}  // namespace plait::chaos

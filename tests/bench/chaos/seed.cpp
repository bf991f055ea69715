// The story of one seed: a start, a storm, healing, and the judgement.
#include "faults.hpp"
#include "play.hpp"

namespace plait::chaos {
namespace {

class Story {
 public:
  Story(World& world, Outcome& outcome)
      : world_(world),
        sim_(world.sim),
        outcome_(outcome),
        ledger_(sim_, sim_.defaults.overlay.forget_after / 2),
        workload_(world, ledger_, outcome),
        faults_(world, workload_, outcome) {}

  void run() {
    // Most storms meet a settled overlay, where the most is promised. The rest meet it starting.
    if (world_.random.chance(0.8)) {
      sim_.run_for(2s);
      if (!settle()) return;
    }
    storm(world_.random.between(5s, 20s));
    sim_.run_for(Faults::longest);
    if (!settle() || !send_fresh_messages()) return;
    judge();
  }

 private:
  static constexpr Duration timeout = 60s;

  void storm(Duration length) {
    const Instant end = sim_.now() + length;
    const Duration fault_interval = world_.random.between(500ms, 3s);
    Instant next_fault = sim_.now();
    while (sim_.now() < end) {
      workload_.act();
      if (sim_.now() >= next_fault) {
        faults_.strike();
        next_fault += world_.random.between(0s, fault_interval);
      }
      sim_.run_for(world_.random.between(0ms, 60ms));
    }
  }

  bool wait_for(const std::function<bool()>& done) {
    for (const Instant end = sim_.now() + timeout; sim_.now() < end; sim_.run_for(250ms)) {
      if (done()) return true;
    }
    return false;
  }

  bool settle() {
    const auto calm = [&] {
      return std::ranges::all_of(sim_.brokers(), &Broker::running) && workload_.answered() &&
             sim_.discord().empty();
    };
    // Summaries follow the links that carry them, and status does not show them arrive.
    const auto lasting = [&] {
      if (!calm()) return false;
      sim_.run_for(2s);
      return calm();
    };
    if (!wait_for(lasting)) {
      return fail(workload_.answered() ? "no convergence: " + sim_.discord()
                                       : "a client still waits for an answer");
    }
    sim_.log("run", "settled");
    ledger_.settled();
    return true;
  }

  bool send_fresh_messages() {
    if (world_.traits.timely) workload_.make_all_reliable();
    // Behind a backlog that fills a tight buffer, even a fresh message may rightly be dropped.
    std::uint64_t before = 0;
    if (!wait_for([&] {
          before = sim_.traffic().data_bytes;
          sim_.run_for(3s);
          return sim_.traffic().data_bytes == before;
        })) {
      return fail("messages never stop crossing links");
    }
    const MessageId first = ledger_.next_message();
    workload_.publish_everywhere();
    if (!wait_for([&] { return workload_.answered() && ledger_.all_delivered_since(first); })) {
      fail("fresh messages did not reach everyone");
    }
    return true;
  }

  void judge() {
    sim_.run_for(1s);
    const Ledger::Verdict verdict = ledger_.audit();
    for (const std::string& violation : verdict.violations) fail(violation);
    for (Broker& broker : sim_.brokers()) faults_.collect_counters(broker);
    auto& totals = outcome_.totals;
    totals["messages published"] += std::size_t(ledger_.next_message());
    totals["messages delivered"] += verdict.delivered;
    totals["messages owed"] += verdict.owed;
    totals["messages owed, and lost with a gap"] += verdict.excused;
    totals["runs that had to lose nothing"] += world_.traits.lossless() ? 1 : 0;
    totals["virtual seconds"] += sim_.elapsed() / 1s;
  }

  bool fail(std::string violation) {
    outcome_.violations.push_back(std::move(violation));
    return false;
  }

  World& world_;
  Simulation& sim_;
  Outcome& outcome_;
  Ledger ledger_;
  Workload workload_;
  Faults faults_;
};

}  // namespace

Outcome run_seed(const Seed& seed) {
  return play<World, Story>(seed);
}

}  // namespace plait::chaos

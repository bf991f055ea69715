// Runs seeds of the simulator and reports those that break a promise. See docs/simulator.md.
#include <iostream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "outcome.hpp"

namespace plait::chaos {
namespace {

void print_violations(std::uint64_t seed, const Outcome& outcome, std::size_t most) {
  for (std::size_t index = 0; index < std::min(most, outcome.violations.size()); ++index) {
    fmt::print("seed {}: {}\n", seed, outcome.violations[index]);
  }
  if (outcome.violations.size() > most) {
    fmt::print("seed {}: and {} more\n", seed, outcome.violations.size() - most);
  }
  std::cout.flush();
}

void print_totals(const Outcome& outcome) {
  for (const auto& [name, count] : outcome.totals) fmt::print("{:>12}  {}\n", count, name);
}

int report_one(std::uint64_t seed, const Outcome& outcome) {
  print_totals(outcome);
  print_violations(seed, outcome, 50);
  fmt::print("digest {:016x}\n", outcome.digest);
  return outcome.violations.empty() ? 0 : 1;
}

int run_many(Outcome (*run_seed)(const Seed&), std::uint64_t first, std::uint64_t count,
             bool edges) {
  constexpr std::uint64_t replay_every = 20;
  Outcome all;
  std::uint64_t failed = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    Outcome outcome = run_seed({seed, edges});
    if ((seed - first) % replay_every == 0 && run_seed({seed, edges}).digest != outcome.digest) {
      outcome.violations.emplace_back("it does not replay exactly");
    }
    print_violations(seed, outcome, std::max<std::size_t>(outcome.kinds, 1));
    failed += outcome.violations.empty() ? 0 : 1;
    for (const auto& [name, total] : outcome.totals) all.totals[name] += total;
  }
  print_totals(all);
  fmt::print("{} of {} seeds failed\n", failed, count);
  return failed == 0 ? 0 : 1;
}

int run(int argc, char** argv) {
  namespace po = boost::program_options;
  po::options_description options("Usage: chaos [OPTION]...");
  auto add = options.add_options();
  add("seeds", po::value<std::uint32_t>()->default_value(1000), "how many seeds to run");
  add("first", po::value<std::uint64_t>()->default_value(1), "the first of them");
  add("seed", po::value<std::uint64_t>(), "run this seed alone");
  add("verbose", "with --seed: print every fault and log line");
  add("queries", "the seeds are of queries that move and recover");
  add("kept", "the seeds are of stores, MQTT sessions and what was acknowledged");
  add("flow", "the seeds are of slow, paused and dead consumers, and their bystanders");
  add("queues", "the seeds are of a work queue");
  add("edges", "the overlay has edges");
  add("scale", po::value<std::uint16_t>(), "run one overlay of this many brokers instead");
  add("help", "print this");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(options).positional({}).run(), given);

  if (given.contains("help")) {
    std::cout << options;
    return 0;
  }
  const auto seed = given[given.contains("seed") ? "seed" : "first"].as<std::uint64_t>();
  const bool edges = given.contains("edges");
  if (given.contains("scale")) {
    const std::size_t size = given["scale"].as<std::uint16_t>();
    if (edges && size >= 3) return report_one(seed, run_edge_scale(size, seed));
    if (size < 3 || size > 1024) throw po::error("--scale takes 3 to 1024 brokers");
    return report_one(seed, run_scale(size, seed));
  }
  const auto story = given.contains("queries")  ? run_query_seed
                     : given.contains("flow")   ? run_flow_seed
                     : given.contains("queues") ? run_queue_seed
                     : given.contains("kept")   ? run_kept_seed
                                                : run_seed;
  if (given.contains("seed"))
    return report_one(seed, story({seed, edges, given.contains("verbose")}));
  return run_many(story, seed, given["seeds"].as<std::uint32_t>(), edges);
}

}  // namespace
}  // namespace plait::chaos

int main(int argc, char** argv) {
  try {
    return plait::chaos::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "chaos: " << error.what() << '\n';
    return 2;
  }
}

// Five real brokers under mixed traffic and random faults. See docs/performance.md.
#include <iostream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "episode.hpp"
#include "levels.hpp"

namespace plait::soak {
namespace {

struct Options {
  Duration length{};
  std::uint64_t seed = 1;
  std::string broker = lab::own_executable().replace_filename("plait");
  std::string logs;
};

/// Nothing if help was asked for.
std::optional<Options> read_options(int argc, char** argv) {
  namespace po = boost::program_options;
  Options options;
  int minutes = 20;
  int seconds = 0;
  po::options_description known("Usage: soak [OPTION]...");
  auto add = known.add_options();
  add("minutes", po::value(&minutes), "how long faults go on; 20 by default");
  add("seconds", po::value(&seconds), "the same in seconds; every kind comes at least once");
  add("seed", po::value(&options.seed), "chooses the faults; 1 by default");
  add("broker", po::value(&options.broker), "the plait executable; by default the one beside this");
  add("logs", po::value(&options.logs), "a folder for the brokers' logs");
  add("help", "prints this");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(known).positional({}).run(), given);
  po::notify(given);
  if (given.contains("help")) {
    std::cout << known;
    return std::nullopt;
  }
  if (given.contains("minutes") && given.contains("seconds"))
    throw po::error("give --minutes or --seconds, not both");
  options.length = given.contains("seconds") ? seconds * 1s : minutes * 1min;
  if (options.length <= 0s) throw po::error("the length has to be positive");
  return options;
}

struct Count {
  int faults = 0;
  int handovers = 0;
};

bool holds(const Options& options) {
  Sites sites(options.broker, options.logs);
  Traffic traffic(sites);
  Retained retained(sites, options.seed);
  Schedule schedule(options.seed);
  Levels levels(sites);
  std::map<FaultKind, Count> counts;

  const Instant end = Clock::now() + options.length;
  while (Clock::now() < end || !schedule.has_dealt_every_kind()) {
    const Fault fault = schedule.next();
    Count& count = counts[fault.kind];
    ++count.faults;
    count.handovers += Episode(sites, traffic, retained, fault).run();
    sites.ledger.note("  recovered; " + levels.sample());
  }
  traffic.finish();

  fmt::print("\n{:10}{:>6}{:>22}\n", "FAULT", "TIMES", "VISITORS HANDED OVER");
  for (const auto& [kind, count] : counts)
    fmt::print("{:10}{:6}{:22}\n", name_of(kind), count.faults, count.handovers);
  sites.ledger.close();
  levels.judge(options.length >= Levels::shortest_for_memory);
  return sites.ledger.is_clean();
}

}  // namespace
}  // namespace plait::soak

int main(int argc, char** argv) {
  try {
    const auto options = plait::soak::read_options(argc, argv);
    if (!options) return 0;
    const bool held = plait::soak::holds(*options);
    fmt::print("\nSeed {}: {}\n", options->seed,
               held ? "every promise held." : "FAILED; see the lines that say BROKEN.");
    return held ? 0 : 1;
  } catch (const boost::program_options::error& error) {
    std::cerr << "soak: " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "soak: " << error.what() << '\n';
    return 1;
  }
}

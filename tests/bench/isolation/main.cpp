// Times bystanders beside clients and sites that are slow, costly or dead. `scripts/bench
// isolation` runs it. It fails if Plait loses what it must not, and only reports times.
#include <csignal>
#include <iostream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "bystander.hpp"
#include "flood.hpp"
#include "strangers.hpp"

namespace plait::isolation {
namespace {

constexpr Duration target = 25ms;

struct Entrant {
  System system;
  Dialect dialect;
  char site;

  [[nodiscard]] std::string name() const {
    std::string_view who = dialect == Dialect::sdk ? "SDK" : "MQTT";
    if (system != System::plait) who = system == System::nats ? "NATS" : "Mosquitto";
    return fmt::format("{} at {}", who, site);
  }
};

std::vector<Entrant> entrants_of(const Stranger& stranger, bool alone) {
  std::vector<Entrant> entrants;
  for (const char site : stranger.sites) {
    for (const Dialect dialect : stranger.dialects)
      entrants.push_back({System::plait, dialect, site});
    for (const System peer : stranger.peers) {
      if (alone || (peer == System::mosquitto && site != 'a')) continue;
      entrants.push_back({peer, peer == System::nats ? Dialect::nats : Dialect::mqtt, site});
    }
  }
  return entrants;
}

std::string longest_turn(const Sites& sites) {
  double longest = 0;
  for (const boost::json::value& status : sites.statuses())
    longest = std::max(longest, status.at("longest_turn_ms").to_number<double>());
  return longest > 0 ? fmt::format("{:.1f}", longest) : "";
}

/// Returns false if Plait has broken a promise.
bool measure(const Stranger& stranger, const Entrant& entrant, double scale) {
  const bool plait = entrant.system == System::plait;
  Sites sites(entrant.system, stranger.layout);
  // In the order of the columns.
  std::array<std::optional<Bystander>, 4> bystanders;
  for (std::size_t column = 0; column < bystanders.size(); ++column) {
    const bool far = column % 2 == 1;
    const Dialect dialect = plait ? (column < 2 ? Dialect::sdk : Dialect::mqtt) : entrant.dialect;
    if ((dialect == Dialect::mqtt) != (column >= 2) || (far && entrant.system == System::mosquitto))
      continue;
    const char near = entrant.site == stranger.far_site ? entrant.site : 'a';
    bystanders.at(column).emplace(sites.door(far ? 'a' : near, dialect),
                                  sites.door(far ? stranger.far_site : near, dialect),
                                  fmt::format("{}{}", bystander_topic, column));
  }
  const Fate fate = stranger.act({sites, entrant.dialect, entrant.site, scale});

  std::string times;
  Duration worst{};
  Duration slowest{};
  std::uint64_t lost = 0;
  for (std::optional<Bystander>& bystander : bystanders) {
    if (!bystander) {
      times += fmt::format("{:8}", "");
      continue;
    }
    const Bystander::Result result = bystander->finish();
    times += fmt::format("{:8.1f}", protocol::to_millis(result.latency.percentile(0.99)));
    worst = std::max(worst, result.latency.percentile(0.99));
    slowest = std::max(slowest, result.latency.percentile(1));
    lost += result.lost;
  }
  const bool right = fate.right && lost == 0;
  std::string_view verdict = right && worst < target ? "met" : "missed";
  if (!plait) verdict = "";
  fmt::print("{:<11}{:<15}{}{:8.0f}{:6}{:>6}{:6}  {:<7}{}\n", stranger.name, entrant.name(), times,
             protocol::to_millis(slowest), lost, longest_turn(sites), sites.peak_memory() / MiB,
             verdict, fate.text);
  std::cout.flush();
  return right || !plait;
}

bool run(int argc, char** argv) {
  namespace po = boost::program_options;
  std::vector<std::string> names;
  po::options_description options("Usage: scripts/bench isolation [OPTION]... [STRANGER]...");
  auto add = options.add_options();
  add("scale", po::value<double>()->default_value(1), "multiplies times and amounts");
  add("alone", "leave NATS and Mosquitto out");
  add("only", po::value<std::string>()->default_value(""), "only runs whose names have this");
  add("stranger", po::value(&names), "run this one, and not all");
  add("consume", po::value<std::vector<std::size_t>>()->multitoken(), "be a stranger's subscriber");
  add("help", "print this");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv)
                .options(options)
                .positional(po::positional_options_description().add("stranger", -1))
                .run(),
            given);
  po::notify(given);

  if (given.contains("consume")) {
    Consumer::serve(given["consume"].as<std::vector<std::size_t>>());
    return true;
  }
  const std::vector<Stranger> strangers = all_strangers();
  if (given.contains("help")) {
    std::cout << options << "Strangers:";
    for (const Stranger& stranger : strangers) std::cout << ' ' << stranger.name;
    std::cout << '\n';
    return true;
  }
  for (const std::string& name : names) {
    if (std::ranges::count(strangers, name, &Stranger::name) == 0)
      throw po::error(fmt::format("there is no stranger {:?}; --help lists them", name));
  }
  const double scale = given["scale"].as<double>();
  if (!(scale >= 0.001 && scale <= 1)) throw po::error("--scale takes 0.001 to 1");

  fmt::print("{:26}{:>32}{:>20}{:>6}\n", "", "bystanders' 99th percentile, ms", "longest", "peak");
  fmt::print("{:26}{:>16}{:>16}\n", "", "SDK or NATS", "MQTT");
  fmt::print("{:26}{:>8}{:>8}{:>8}{:>8}{:>8}{:>6}{:>6}{:>6}\n", "stranger", "local", "link",
             "local", "link", "slowest", "lost", "turn", "MiB");
  bool right = true;
  for (const Stranger& stranger : strangers) {
    if (!names.empty() && std::ranges::count(names, stranger.name) == 0) continue;
    for (const Entrant& entrant : entrants_of(stranger, given.contains("alone"))) {
      if (entrant.name().find(given["only"].as<std::string>()) == std::string::npos) continue;
      try {
        right = measure(stranger, entrant, scale) && right;
      } catch (const std::runtime_error& error) {
        fmt::print("{:<11}{:<15}failed: {}\n", stranger.name, entrant.name(), error.what());
        right = right && entrant.system != System::plait;
      }
    }
  }
  return right;
}

}  // namespace
}  // namespace plait::isolation

int main(int argc, char** argv) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  try {
    return plait::isolation::run(argc, argv) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}

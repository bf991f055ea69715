// Times a budgeted topic through faults, with real brokers. See docs/performance.md.
#include <iostream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "faults/cases.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::faults {
namespace {

namespace po = boost::program_options;

/// Returns whether all was well.
bool print_finding(std::string_view routing, const Finding& finding) {
  const lab::Punctuality& timing = finding.punctuality;
  const char* const verdict = !finding.intact       ? "LOST OR DISORDERED"
                              : !finding.target_met ? "-"
                              : *finding.target_met ? "met"
                                                    : "MISSED";
  fmt::print("  {:<9}  {:<6}  ", routing, verdict);
  if (timing.count > 0) {
    fmt::print("{:6.2f}% of {:>4} on time, longest late run {:>4} ms, slowest {:>4} ms; ",
               100 * timing.share(), timing.count, finding.longest_late_run / 1ms,
               timing.slowest / 1ms);
  }
  fmt::print("{}\n", finding.remark);
  std::cout.flush();
  return finding.intact && finding.target_met.value_or(true);
}

bool run_case(const Case& chosen, std::uint16_t rounds) {
  fmt::print("{}: {}\n", chosen.name, chosen.summary);
  if (chosen.setup.medium == Medium::packets && !PacketNetwork::permitted()) {
    fmt::print("  skipped: {}\n", PacketNetwork::needs);
    return true;
  }
  bool well = true;
  Setup setup = chosen.setup;
  for (const std::string& routing : chosen.routings) {
    setup.routing = routing;
    for (int round = 0; round < rounds; ++round) {
      Testbed testbed(setup);
      well = print_finding(routing, chosen.run(testbed, setup)) && well;
    }
  }
  return well;
}

std::vector<Case> cases_from(const po::variables_map& given) {
  std::vector<Case> cases = all_cases();
  if (given.contains("case")) {
    const std::vector<Case> known = std::exchange(cases, {});
    for (const std::string& name : given["case"].as<std::vector<std::string>>()) {
      const auto found = std::ranges::find(known, name, &Case::name);
      if (found == known.end()) throw po::error(fmt::format("no case {:?}; see --help", name));
      cases.push_back(*found);
    }
  }
  if (given.contains("routing")) {
    const qos::RoutingMode mode = qos::parse_routing(given["routing"].as<std::string>());
    for (Case& each : cases) each.routings = {std::string(to_string(mode))};
  }
  return cases;
}

int run(int argc, char** argv) {
  po::options_description options("Usage: faults [OPTION]... [CASE]...");
  auto add = options.add_options();
  add("case", po::value<std::vector<std::string>>(), "run this case; without one, all of them");
  add("routing", po::value<std::string>(), "run this mode alone");
  add("rounds", po::value<std::uint16_t>()->default_value(1), "how often to run each");
  add("help", "print this");
  po::positional_options_description names;
  names.add("case", -1);
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(options).positional(names).run(), given);

  if (given.contains("help")) {
    std::cout << options << "\nCases:\n";
    for (const Case& each : all_cases()) fmt::print("  {:<14}{}\n", each.name, each.summary);
    return 0;
  }
  const auto rounds = given["rounds"].as<std::uint16_t>();
  if (rounds < 1 || rounds > 100) throw po::error("--rounds takes 1 to 100");
  bool well = true;
  for (const Case& each : cases_from(given)) well = run_case(each, rounds) && well;
  return well ? 0 : 1;
}

}  // namespace
}  // namespace plait::faults

int main(int argc, char** argv) {
  try {
    return plait::faults::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "faults: " << error.what() << '\n';
    return 2;
  }
}

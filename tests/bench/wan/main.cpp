// Times budgeted messages on real IP packets, through Plait, NATS and SRT. See docs/performance.md.
#include <atomic>
#include <csignal>
#include <iostream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "faults/packet_network.hpp"
#include "wan/case.hpp"

namespace plait::wan_bench {
namespace {

namespace po = boost::program_options;
using Names = std::vector<std::string>;

struct Job {
  const Case* chosen;
  Run run;
};

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const auto group : {stream_cases, bulk_cases, quiet_cases, speed_cases})
    std::ranges::move(group(), std::back_inserter(cases));
  return cases;
}

/// A name also stands for its variants, unless it is a case itself: "download" for "download-bbr".
std::vector<Case> cases_named(const Names& names) {
  std::vector<Case> known = all_cases();
  if (names.empty()) return known;
  std::vector<Case> cases;
  for (const std::string& name : names) {
    const bool exact = std::ranges::count(known, name, &Case::name) > 0;
    const auto meant = [&](const Case& each) {
      return exact ? each.name == name : each.name.starts_with(name + '-');
    };
    if (std::ranges::none_of(known, meant))
      throw po::error(fmt::format("no case {:?}; see --help", name));
    std::ranges::copy_if(known, std::back_inserter(cases), meant);
  }
  return cases;
}

/// Returns whether it ran and, if it is Plait's, met its target.
bool run_job(const Job& job) {
  const auto print = [&](std::string_view verdict, std::string_view text) {
    fmt::print("{:<15}{:<6}{:<7}{}\n", job.chosen->name, job.run.system, verdict, text);
    std::cout.flush();
  };
  try {
    const Finding finding = job.chosen->run(job.run);
    print(finding.target_met ? "met" : "MISSED", finding.figures);
    return finding.target_met || job.run.system != "plait";
  } catch (const std::exception& error) {
    print("FAILED", error.what());
    return false;
  }
}

bool run_jobs(const std::vector<Job>& jobs, unsigned at_once) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> well = true;
  std::vector<std::jthread> workers(at_once);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t index = next++; index < jobs.size(); index = next++) {
        if (!run_job(jobs[index])) well = false;
      }
    });
  }
  workers.clear();
  return well;
}

int run(int argc, char** argv) {
  Names names;
  Names systems;
  double seconds = 0;
  int at_once = 0;
  std::string executable;
  Run common;
  po::options_description options("Usage: wan_bench [OPTION]... [CASE]...");
  auto add = options.add_options();
  add("case", po::value(&names), "run this case; without one, all of them");
  add("only", po::value(&systems), "run plait, nats or srt alone; can be repeated");
  add("seconds", po::value(&seconds)->default_value(20), "how long each case measures");
  add("seed", po::value(&common.seed)->default_value(1), "of the links' losses and jitter");
  add("jobs", po::value(&at_once)->default_value(1), "how many light cases run at once");
  add("plait", po::value(&executable), "measure this executable");
  add("verbose", po::bool_switch(&common.verbose), "print each broker's status and log");
  add("help", "print this");
  po::positional_options_description positional;
  positional.add("case", -1);
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(options).positional(positional).run(),
            given);
  po::notify(given);

  if (given.contains("help")) {
    std::cout << options << "\nCases, and their targets:\n";
    for (const Case& each : all_cases()) fmt::print("  {:<16}{}\n", each.name, each.summary);
    return 0;
  }
  if (!(seconds >= 1 && seconds <= 3600)) throw po::error("--seconds takes 1 to 3600");
  if (at_once < 1 || at_once > 16) throw po::error("--jobs takes 1 to 16");
  for (const std::string& system : systems) {
    if (system != "plait" && system != "nats" && system != "srt")
      throw po::error("--only takes plait, nats or srt");
  }
  const std::vector<Case> cases = cases_named(names);
  if (!faults::PacketNetwork::permitted())
    throw std::runtime_error(std::string(faults::PacketNetwork::needs));
  common.span = std::chrono::round<Duration>(seconds * 1s);
  common.executable = executable;

  std::vector<Job> light;
  std::vector<Job> heavy;
  for (const Case& each : cases) {
    for (const std::string& system : each.systems) {
      if (!systems.empty() && std::ranges::count(systems, system) == 0) continue;
      common.system = system;
      (each.light || at_once == 1 ? light : heavy).push_back({&each, common});
    }
  }
  if (light.empty() && heavy.empty()) throw po::error("none of those cases has that system");
  const bool well = run_jobs(light, at_once);
  return run_jobs(heavy, 1) && well ? 0 : 1;
}

}  // namespace
}  // namespace plait::wan_bench

int main(int argc, char** argv) {
  // OpenSSL writes to sockets without MSG_NOSIGNAL.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  try {
    return plait::wan_bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "wan_bench: " << error.what() << '\n';
    return 2;
  }
}

#include <numeric>

#include <fmt/format.h>

#include "wan/plait.hpp"
#include "wan/trial.hpp"

namespace plait::wan_bench {
namespace {

using faults::Layout;
using std::this_thread::sleep_for;

/// These cases measure a steady state, so they leave out the start.
constexpr Duration quiet_after = 5s;
constexpr Duration loose_budget = 500ms;
constexpr lab::Shape jittery{.delay = 15ms, .jitter = 2ms};

/// Both ways together.
double megabytes_a_day(faults::PacketNetwork& network, Duration span) {
  sleep_for(quiet_after);
  const std::uint64_t before = network.bytes();
  sleep_for(span);
  return 1e-6 * static_cast<double>(network.bytes() - before) * protocol::to_seconds(24h) /
         protocol::to_seconds(span);
}

Finding stand_idle(const Run& run) {
  Plait plait(run, Layout::chain(1, {40ms}), loose_budget);
  const double cost = megabytes_a_day(plait.network(), run.span);
  return {cost < 20, fmt::format("{:.1f} MB a day{}", cost, plait.remark())};
}

Finding trickle(const Run& run) {
  Plait plait(run, Layout::chain(1, {40ms}), loose_budget);
  // One more message, so that the stream outlasts the count.
  Trial trial(plait, {loose_budget, quiet_after + run.span + 1s, {100, 1s}});
  const double cost = megabytes_a_day(plait.network(), run.span);
  const Trial::Result result = trial.finish();
  return {cost < 60 && result.intact() && result.stream.on_time == result.stream.offered,
          fmt::format("{:.1f} MB a day, {:.0f}% on time; {}", cost,
                      100 * result.stream.share_on_time(), result.circumstances)};
}

Finding idle_mesh(const Run& run) {
  constexpr std::size_t sites = 30;
  Plait plait(run, Layout::mesh(sites, jittery), loose_budget);
  const auto cpu = [&] {
    const std::vector<Duration> times = plait.cpu_times();
    return protocol::to_seconds(std::reduce(times.begin(), times.end()));
  };
  const auto kilobytes = [&](std::size_t site) {
    return 1e-3 * static_cast<double>(plait.network().bytes_from(site));
  };
  sleep_for(quiet_after);
  const double cpu_before = cpu();
  std::array<double, sites> sent{};
  for (std::size_t site = 0; site < sites; ++site) sent[site] = kilobytes(site);
  sleep_for(run.span);
  const double seconds = protocol::to_seconds(run.span);
  for (std::size_t site = 0; site < sites; ++site)
    sent[site] = (kilobytes(site) - sent[site]) / seconds;
  const double load = (cpu() - cpu_before) / seconds;
  const double most = std::ranges::max(sent);
  return {most < 50, fmt::format("each sends {:.1f} kB/s, and at most {:.1f}; together they use "
                                 "{:.0f}% of a core{}",
                                 std::reduce(sent.begin(), sent.end()) / sites, most, 100 * load,
                                 plait.remark())};
}

/// The direct link is always the best path, so the budget needs no reroute.
auto without_fault(unsigned spinners_a_core) {
  return [=](const Run& run) {
    constexpr Duration budget = 50ms;
    Plait plait(run, Layout::mesh(5, jittery), budget);
    std::deque<lab::Process> spinners;
    while (spinners.size() < spinners_a_core * std::thread::hardware_concurrency())
      spinners.emplace_back(lab::Command{{"sh", "-c", "while :; do :; done"}});
    const Trial::Result result = Trial(plait, {budget, run.span}).finish();
    std::uint64_t switches = 0;
    for (char site = 'a'; site <= plait.testbed().last_site(); ++site) {
      const boost::json::value status = plait.testbed().status(site);
      switches += status.at_pointer("/counters/route_switches").to_number<std::uint64_t>();
    }
    return Finding{
        switches == 0 && result.intact(),
        fmt::format("{} route switches, {:.3f}% on time, bytes {:.2f}; {}", switches,
                    100 * result.stream.share_on_time(), result.bytes_ratio, result.circumstances)};
  };
}

}  // namespace

std::vector<Case> quiet_cases() {
  return {
      {"idle", "one link, and nothing is published; under 20 MB a day", stand_idle},
      {"trickle", "one 100-byte message a second within 500 ms; under 60 MB a day", trickle},
      {"mesh30", "30 idle brokers in a full mesh; each sends under 50 kB/s", idle_mesh, false},
      {"calm", "as mesh, with no fault; no route switch", without_fault(0), false},
      {"calm-busy", "the same beside two spinning processes for each core", without_fault(2),
       false},
  };
}

}  // namespace plait::wan_bench

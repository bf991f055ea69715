#include <fmt/format.h>

#include "wan/plait.hpp"
#include "wan/trial.hpp"

namespace plait::wan_bench {
namespace {

using faults::Layout;

/// How far above the path's delay the median may be.
constexpr Duration median_margin = 2ms;

struct StreamTarget {
  Duration budget{};
  double percent_on_time = 0;
  double bytes_ratio = 0;
};

/// Every link is alike, and the best path has that many `hops`.
Case stream_case(std::string name, std::string_view network, const Layout& layout, int hops,
                 StreamTarget target) {
  const auto measure = [=](const Run& run) {
    const auto system = start_system(run, layout, target.budget, Offer{}.size);
    const Trial::Result result = Trial(*system, {target.budget, run.span}).finish();
    const lab::Shape& shape = layout.links.front().shape;
    const Duration excess =
        result.stream.median_latency() - hops * (shape.delay + shape.jitter / 2);
    const double percent = 100 * result.stream.share_on_time();
    return Finding{
        result.intact() && percent >= target.percent_on_time - 1e-9 &&
            result.bytes_ratio <= target.bytes_ratio && excess <= median_margin,
        fmt::format("{:7.3f}% on time, median {:+5.1f} ms, bytes {:5.2f}; {}", percent,
                    protocol::to_millis(excess), result.bytes_ratio, result.circumstances)};
  };
  Case made{std::move(name),
            fmt::format("{}; {}% within {} ms, at {} bytes a byte", network, target.percent_on_time,
                        target.budget / 1ms, target.bytes_ratio),
            measure,
            true,
            {"plait", "nats"}};
  if (layout.sites == 2) made.systems.emplace_back("srt");
  return made;
}

/// The second hop of a path is cut, so that the origin does not see it at first hand.
Finding lose_coded_path(const Run& run) {
  constexpr Duration budget = 50ms;
  constexpr Offer offer{.size = 4 * KiB};
  constexpr double most_bytes = 1.5;
  faults::Setup setup = Plait::setup_for(run, Layout::fan(4, {15ms}), budget);
  setup.routing = "coded";
  setup.topic_keys = "paths = 4";
  Plait plait(run, setup);
  Trial trial(plait, {budget, run.span, offer});
  const auto ratio_until = [&](Duration time) {
    const std::uint64_t before = plait.network().bytes_from(0);
    trial.wait_until(time);
    return static_cast<double>(plait.network().bytes_from(0) - before) /
           static_cast<double>(run.span / 2 / offer.interval * offer.size);
  };
  const double whole = ratio_until(run.span / 2);
  plait.testbed().link('b', 'f').cut();
  const double broken = ratio_until(run.span);
  const Trial::Result result = trial.finish();
  const std::uint64_t late = result.stream.offered - result.stream.on_time;
  return {result.intact() && late == 0 && std::max(whole, broken) <= most_bytes,
          fmt::format("{} late; bytes from the origin {:.2f} before the cut, {:.2f} after; {}",
                      late, whole, broken, result.circumstances)};
}

}  // namespace

std::vector<Case> stream_cases() {
  const auto link = [](double loss, Duration burst = 0s) {
    return Layout::chain(1, {.delay = 40ms, .loss = loss, .burst = burst});
  };
  const auto mesh = [](double loss) {
    return Layout::mesh(5, {.delay = 15ms, .jitter = 2ms, .loss = loss});
  };
  return {
      stream_case("clean", "one link of 40 ms", link(0), 1, {100ms, 99.9, 2}),
      stream_case("loss1", "one link of 40 ms, 1% loss", link(0.01), 1, {100ms, 99.95, 2.4}),
      stream_case("loss5", "one link of 40 ms, 5% loss", link(0.05), 1, {100ms, 99.8, 3}),
      stream_case("bursts", "one link of 40 ms, dark for 2% of the time in spells of 10 ms",
                  link(0.02, 10ms), 1, {100ms, 99.5, 4}),
      stream_case("chain", "three hops of 15 ms, 2% loss each",
                  Layout::chain(3, {.delay = 15ms, .loss = 0.02}), 3, {100ms, 99.9, 7}),
      stream_case("mesh", "five sites, 15 ms, 2 ms of jitter", mesh(0), 1, {50ms, 99.9, 6}),
      stream_case("mesh-loss", "as mesh, 3% loss on every link", mesh(0.03), 1, {50ms, 99.9, 8}),
      {"coded",
       "4 KiB messages over four paths of 30 ms, one cut half-way; none over 50 ms, at 1.5 bytes",
       lose_coded_path, false},
  };
}

}  // namespace plait::wan_bench

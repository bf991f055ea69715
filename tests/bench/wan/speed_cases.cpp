#include <fmt/format.h>

#include "wan/flow.hpp"
#include "wan/plait.hpp"

namespace plait::wan_bench {
namespace {

constexpr double least_speed = 200'000;

/// Two brokers on plain loopback. `interval` is that of Offer.
auto at_speed(Duration interval) {
  return [=](const Run& run) {
    constexpr Duration budget = 100ms;
    faults::Setup setup = Plait::setup_for(run, faults::Layout::chain(1, {}), budget);
    setup.medium = faults::Medium::loopback;
    Plait plait(run, setup);
    std::unique_ptr<Pipe> pipe = plait.open(faults::budgeted_topic);
    const Instant start = std::chrono::steady_clock::now() + settling_time;
    const std::vector<Duration> before = plait.cpu_times();
    const Tally tally = Flow(std::move(pipe), {16, interval}, budget, start, run.span).finish();
    const std::vector<Duration> after = plait.cpu_times();

    const double seconds = protocol::to_seconds(run.span);
    const double speed = static_cast<double>(tally.delivered) / seconds;
    const double first = protocol::to_seconds(after[0] - before[0]) / seconds;
    const double last = protocol::to_seconds(after[1] - before[1]) / seconds;
    // Without a pace, messages queue up to the windows, whatever the budget.
    const bool punctual = interval == 0s || tally.share_on_time() >= 0.99;
    return Finding{
        tally.intact() && punctual && speed >= 0.999 * least_speed,
        fmt::format(
            "{:.0f} a second, {:.3f}% on time, median {:.1f} ms; the brokers use {:.0f}% and "
            "{:.0f}% of a core; {}; stalled {} ms{}",
            speed, 100 * tally.share_on_time(), protocol::to_millis(tally.median_latency()),
            100 * first, 100 * last, tally.integrity(), tally.stall / 1ms, plait.remark())};
  };
}

}  // namespace

std::vector<Case> speed_cases() {
  return {
      {"speed", "200,000 messages of 16 bytes a second, on loopback; 99% within 100 ms",
       at_speed(5us), false},
      {"speed-most", "the same, as fast as they go; at least 200,000 a second", at_speed(0s),
       false},
  };
}

}  // namespace plait::wan_bench

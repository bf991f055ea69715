#include <fmt/format.h>

#include "wan/download.hpp"
#include "wan/plait.hpp"
#include "wan/trial.hpp"

namespace plait::wan_bench {
namespace {

struct Bottleneck {
  lab::Shape shape;
  Duration budget{};
  protocol::Bandwidth offered;

  [[nodiscard]] faults::Layout layout() const { return faults::Layout::chain(1, shape); }
  [[nodiscard]] Trial::Plan plan(const Run& run) const { return {budget, run.span, {}, offered}; }
};

constexpr Bottleneck narrow{
    {.delay = 20ms, .rate = {10'000'000}, .queue = 300ms}, 60ms, {15'000'000}};
constexpr Bottleneck long_and_fat{
    {.delay = 100ms, .rate = {100'000'000}, .loss = 0.005}, 250ms, {100'000'000}};

auto filling(const Bottleneck& link, double least_megabits) {
  return [=](const Run& run) {
    const auto system = start_system(run, link.layout(), link.budget, Trial::bulk_size);
    const Trial::Result result = Trial(*system, link.plan(run)).finish();
    const double share = result.stream.share_on_time();
    return Finding{
        result.intact() && share >= 0.99 && result.bulk_megabits >= least_megabits,
        fmt::format("{:7.3f}% on time, median {:+5.1f} ms, bytes {:5.2f}, bulk {:.2f} Mbit/s; {}",
                    100 * share,
                    protocol::to_millis(result.stream.median_latency() - link.shape.delay),
                    result.bytes_ratio, result.bulk_megabits, result.circumstances)};
  };
}

/// When the first whole second without a late message begins, from `since` on.
std::optional<Duration> recovery_time(const Tally& tally, Duration budget, Duration since) {
  Duration punctual_from = since;
  for (const auto& [sent, latency] : tally.samples) {
    if (sent < since) continue;
    if (latency > budget) punctual_from = sent;
    if (sent - punctual_from >= 1s) return punctual_from;
  }
  return std::nullopt;
}

double percent_on_time(const Tally& tally, Duration budget, Duration from, Duration to) {
  double count = 0;
  double on_time = 0;
  for (const auto& [sent, latency] : tally.samples) {
    if (sent < from || sent >= to) continue;
    ++count;
    if (latency <= budget) ++on_time;
  }
  return count == 0 ? 0 : 100 * on_time / count;
}

Finding halve_rate(const Run& run) {
  Plait plait(run, narrow.layout(), narrow.budget);
  Trial trial(plait, narrow.plan(run));
  const Duration change = run.span / 2;
  trial.wait_until(change);
  lab::Shape halved = narrow.shape;
  halved.rate.bits_per_second /= 2;
  plait.network().link(0, 1).set_shape(halved);
  // The backlog of bulk is not timed, so it may drain at the full rate.
  trial.wait_until(run.span + narrow.budget);
  plait.network().link(0, 1).set_shape(narrow.shape);
  const Trial::Result result = trial.finish();

  const std::optional<Duration> holds = recovery_time(result.stream, narrow.budget, change);
  const double after =
      percent_on_time(result.stream, narrow.budget, holds.value_or(change), run.span);
  return {
      result.intact() && holds && *holds - change <= 2s && after >= 99,
      fmt::format(
          "holds again {}; {:.2f}% on time before, {:.2f}% since; bulk {:.2f} Mbit/s; {}",
          holds ? fmt::format("after {:.2f} s", protocol::to_seconds(*holds - change)) : "never",
          percent_on_time(result.stream, narrow.budget, 0s, change), after, result.bulk_megabits,
          result.circumstances)};
}

auto beside_download(std::string_view congestion_control) {
  return [=](const Run& run) {
    Plait plait(run, narrow.layout(), narrow.budget);
    Download download(plait.network(), congestion_control);
    Trial trial(plait, narrow.plan(run));
    const std::uint64_t downloaded = download.run(run.span);
    const Trial::Result result = trial.finish();
    const auto percent_of_link = [&](std::uint64_t bytes) {
      return 100 * protocol::to_seconds(narrow.shape.rate.time_for(bytes)) /
             protocol::to_seconds(run.span);
    };
    const double theirs = percent_of_link(downloaded);
    const double ours = percent_of_link(result.bulk.delivered_in_span * Trial::bulk_size +
                                        result.stream.delivered_in_span * Offer{}.size);
    return Finding{
        result.intact() && std::min(ours, theirs) >= 25,
        fmt::format("Plait has {:.0f}% of the link, the download {:.0f}%; {:.2f}% on "
                    "time, median {:.0f} ms; {}",
                    ours, theirs, 100 * result.stream.share_on_time(),
                    protocol::to_millis(result.stream.median_latency()), result.circumstances)};
  };
}

}  // namespace

std::vector<Case> bulk_cases() {
  return {
      {"bulk10",
       "20 ms, 10 Mbit/s, a 300 ms queue, 15 Mbit/s of bulk; 99% within 60 ms, bulk at 8 Mbit/s",
       filling(narrow, 8),
       true,
       {"plait", "nats"}},
      {"bulk100",
       "100 ms, 100 Mbit/s, 0.5% loss, as much bulk; 99% within 250 ms, bulk at 50 Mbit/s",
       filling(long_and_fat, 50),
       false,
       {"plait", "nats"}},
      {"halving", "as bulk10, and the rate halves half-way; the budget holds again within 2 s",
       halve_rate},
      {"download-cubic", "as bulk10, beside a TCP download with CUBIC; each has 25% of the link",
       beside_download("cubic")},
      {"download-bbr", "the same with BBR", beside_download("bbr")},
  };
}

}  // namespace plait::wan_bench

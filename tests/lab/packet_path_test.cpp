// The model of a link's packets, against the figures that its shape asks for.
#include "lab/packet_path.hpp"

#include <algorithm>
#include <vector>

#include <doctest/doctest.h>

using namespace plait;

namespace {

using Fates = std::vector<std::optional<Instant>>;

struct ModelledPath {
  /// Packets of 1,000 bytes.
  Fates send(const lab::Shape& shape, int count, Duration interval) {
    Fates fates;
    for (; count > 0; --count, now += interval)
      fates.push_back(path.carry(1000, shape, random, now));
    return fates;
  }

  lab::PacketPath path;
  protocol::Random random{7};
  Instant now{1h};
};

/// Within that share of the value, however small it is.
doctest::Approx roughly(double value, double tolerance = 0.1) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

double share_lost(const Fates& fates) {
  const auto lost = std::ranges::count_if(fates, [](const auto& fate) { return !fate; });
  return static_cast<double>(lost) / static_cast<double>(fates.size());
}

/// Of the runs of lost packets.
double mean_run(const Fates& fates) {
  double runs = 0;
  for (std::size_t i = 0; i < fates.size(); ++i) {
    if (!fates[i] && (i == 0 || fates[i - 1])) ++runs;
  }
  return share_lost(fates) * static_cast<double>(fates.size()) / runs;
}

}  // namespace

TEST_CASE_FIXTURE(ModelledPath, "plain loss takes its share of packets, one at a time") {
  const Fates fates = send({.loss = 0.05}, 100'000, 1ms);
  CHECK(share_lost(fates) == roughly(0.05));
  CHECK(mean_run(fates) == roughly(1 / 0.95, 0.02));
  CHECK(share_lost(send({}, 1000, 1ms)) == 0);
  CHECK(share_lost(send({.loss = 1, .burst = 10ms}, 1000, 1ms)) == 1);
}

TEST_CASE_FIXTURE(ModelledPath, "spells of loss have their share of the time, and their length") {
  const lab::Shape shape{.loss = 0.02, .burst = 10ms};
  const Fates dense = send(shape, 1'000'000, 1ms);
  CHECK(share_lost(dense) == roughly(0.02));
  CHECK(mean_run(dense) == roughly(10.5));
  for (const Duration interval : {Duration(1s), Duration(1min)}) {
    const Fates sparse = send(shape, 100'000, interval);
    CHECK(share_lost(sparse) == roughly(0.02));
    CHECK(mean_run(sparse) == roughly(1 / 0.98, 0.02));
  }
}

TEST_CASE_FIXTURE(ModelledPath, "a change of loss does not wait for the next spell") {
  send({.loss = 1e-6, .burst = 10ms}, 10, 1ms);
  CHECK(share_lost(send({.loss = 0.3, .burst = 10ms}, 100'000, 1ms)) == roughly(0.3));
}

TEST_CASE_FIXTURE(ModelledPath,
                  "a bottleneck passes its rate, and drops what its queue cannot hold") {
  const Instant start = now;
  const lab::Shape shape{.delay = 20ms, .rate = {8'000'000}, .queue = 300ms};
  const Fates burst = send(shape, 1000, 0s);
  CHECK(burst[0] == start + 21ms);
  CHECK(burst[300] == start + 321ms);
  CHECK(share_lost(burst) == doctest::Approx(0.699));
  CHECK(share_lost(send(shape, 10'000, 500us)) == roughly(0.5, 0.01));

  now += 1s;
  CHECK(share_lost(send({.rate = shape.rate}, 100, 0s)) == doctest::Approx(0.49));
}

TEST_CASE_FIXTURE(ModelledPath, "jitter keeps the order of packets, and reorder holds some back") {
  CHECK(std::ranges::is_sorted(send({.delay = 5ms, .jitter = 20ms}, 10'000, 1ms)));

  now += 1s;
  const Instant start = now;
  const Fates fates = send({.delay = 5ms, .reorder = 0.1}, 10'000, 1ms);
  std::vector<Duration> extra;
  for (const auto& fate : fates) extra.push_back(*fate - (start + 5ms + 1ms * std::ssize(extra)));
  CHECK_FALSE(std::ranges::is_sorted(fates));
  CHECK(static_cast<double>(std::ranges::count(extra, 0s)) == roughly(9000, 0.02));
  CHECK(std::ranges::max(extra) <= lab::PacketPath::reorder_delay);
}

TEST_CASE_FIXTURE(ModelledPath, "TCP repairs one loss in a round trip, and a second by a timeout") {
  std::vector<Duration> times(100'000);
  for (Duration& time : times) time = path.repair_time(1000, {.loss = 0.1}, 40ms, random, now);
  const auto count = [&](Duration time) {
    return static_cast<double>(std::ranges::count(times, time));
  };
  CHECK(count(0s) == roughly(90'000, 0.01));
  CHECK(count(60ms) == roughly(9000));
  CHECK(count(300ms) == roughly(900));
}

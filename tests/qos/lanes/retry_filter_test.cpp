#include "qos/lanes/retry_filter.hpp"

#include <doctest/doctest.h>

#include "batches.hpp"

namespace plait::qos {

TEST_CASE("a publish that was retried at another broker passes once, in whatever lane") {
  RetryFilter filter(1min);
  const LaneKey first{Incarnation{1}, LaneId{1}};
  const LaneKey second{Incarnation{100}, LaneId{200}};
  using Counts = std::pair<std::size_t, std::size_t>;
  const auto fresh_and_overtaken = [&](LaneKey lane, std::uint64_t sequence, std::size_t count) {
    const RetryFilter::Result result = filter.check(lane, arrival_of(sequence, count), Instant());
    return Counts{result.fresh.size(), result.overtaken.size()};
  };
  CHECK(fresh_and_overtaken(first, 1, 5) == Counts{5, 0});
  CHECK(fresh_and_overtaken(second, 1, 5) == Counts{0, 0});
  CHECK(fresh_and_overtaken(second, 11, 5) == Counts{5, 0});
  CHECK(fresh_and_overtaken(first, 6, 12) == Counts{2, 5});
}

TEST_CASE("repeats stay repeats behind an expired message that has overtaken them") {
  RetryFilter filter(1min);
  const Instant now{1h};
  const LaneKey second{Incarnation{100}, LaneId{1}};
  CHECK(filter.check({Incarnation{1}, LaneId{1}}, arrival_of(1, 5), now).fresh.size() == 5);
  Arrival expired = arrival_of(20, 1);
  expired.terms.timely = true;
  expired.born = now - 30min;
  CHECK(filter.check(second, expired, now).fresh.size() == 1);
  CHECK(filter.check(second, arrival_of(1, 8), now).fresh.size() == 3);
}

}  // namespace plait::qos

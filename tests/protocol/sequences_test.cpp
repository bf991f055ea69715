#include "protocol/sequences.hpp"

#include <doctest/doctest.h>

namespace plait::protocol {
namespace {

bool covers(const SequenceSet& sequences, std::uint64_t sequence) {
  return !sequences.among(Selection(run_of(0)), sequence).empty();
}

}  // namespace

TEST_CASE("an epoch covers what a filter has skipped, but no hole") {
  SequenceSet sequences;
  sequences.add(10, 12, 1);
  sequences.add(15, 16, 1);
  sequences.add(20, 21, 18);
  sequences.add(25, 26, 18);
  const Selection covered = sequences.among(Selection(run_between(0, 30)), 5);
  Selection expected(run_between(5, 11));
  expected.add(run_between(15, 21));
  CHECK(covered.contains(expected));
  CHECK(expected.contains(covered));
}

TEST_CASE("an epoch with too many holes forgets its oldest range, and covers no hole for that") {
  SequenceSet sequences;
  for (std::uint64_t first = 2; first <= 2 * (SequenceSet::max_ranges + 1); first += 2)
    sequences.add(first, first + 1, first);
  CHECK_FALSE(covers(sequences, 2));
  CHECK_FALSE(covers(sequences, 3));
  CHECK(covers(sequences, 4));
}

TEST_CASE("a set of sequences takes those that come late") {
  SequenceSet set;
  for (const std::uint64_t first : {10U, 2U, 6U, 4U}) set.add(first, first + 2, first);
  const Selection had = set.among(Selection(run_between(0, 14)), 0);
  CHECK(had.size() == 8);
  CHECK(had.contains(Selection(run_between(2, 8))));
  CHECK(had.contains(Selection(run_between(10, 12))));
}

}  // namespace plait::protocol

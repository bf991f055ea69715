// The publishers of a query's results, and the sources that they are to a query that reads them.
//
// A publisher's top 32 bits stand for the query. With state, the next 8 stand for the unit and the
// rest for one series of its results. Without, the rest stand for the stream of its input.
#pragma once

#include "qos/control/assignment.hpp"
#include "query_layer/operators/chunk.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

using qos::Assignment;
using qos::Instance;
using qos::Key;

inline Part part_of(const Key& key) {
  return {key.of(), key.index()};
}

inline constexpr std::uint64_t query_bits = 0xffff'ffff'0000'0000;
inline constexpr std::uint64_t stateless_bit = 0x8000'0000;
inline constexpr std::uint64_t series_bits = 0xff'ffff;

inline PublisherId publisher_of_series(const Key& key, std::uint64_t random) {
  return PublisherId{(key.resource() & query_bits) | (std::uint64_t{key.index()} << 24U) |
                     (random & series_bits) | 1U};
}

inline PublisherId publisher_of_stream(std::uint64_t query, std::uint64_t stream) {
  return PublisherId{(query & query_bits) | stateless_bit |
                     ((stream ^ (stream >> 32U)) & ~query_bits)};
}

/// The publisher of the rows that were left out beside that publisher's results.
inline PublisherId publisher_of_rejects(PublisherId results) {
  return PublisherId{static_cast<std::uint64_t>(results) ^ (stateless_bit >> 1U)};
}

/// This origin is no broker, so it stays the same wherever the query runs.
inline BrokerId origin_of_results(std::uint64_t query) {
  return BrokerId{query & query_bits};
}

inline Source source_of_results(PublisherId publisher) {
  const auto bits = static_cast<std::uint64_t>(publisher);
  return {origin_of_results(bits),
          LaneId{(bits & stateless_bit) != 0 ? bits : bits & ~series_bits}};
}

}  // namespace plait::query_layer

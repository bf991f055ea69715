// The parts of the query benchmark; docs/performance.md describes each. A part prints as it goes,
// and throws std::runtime_error if a result is wrong.
#pragma once

#include <filesystem>

#include "protocol/base/time.hpp"

namespace plait::query_bench {

struct Options {
  std::size_t events = 1'000'000;
  std::filesystem::path data;
};

void nexmark(const Options& options);
void against_sqlite(const Options& options);
void shuffled_file(const Options& options);

void added_latency(const Options& options);
void heavy_beside_light(const Options& options);
void flat_memory(const Options& options);
void thousand_queries(const Options& options);
void real_data(const Options& options);

void killed_host(const Options& options);
void placed_bytes(const Options& options);

}  // namespace plait::query_bench

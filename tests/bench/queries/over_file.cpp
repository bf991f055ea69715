// `plait query run --file` over rows in no order, and over ten times as many.
#include <fstream>
#include <numeric>

#include <fmt/format.h>
#include <sys/resource.h>

#include "lab/process.hpp"
#include "lab/temp_dir.hpp"
#include "parts.hpp"

namespace plait::query_bench {
namespace {

/// The best of three runs. Each window has a thousand rows.
double seconds_for(std::size_t rows) {
  const lab::TempDir folder;
  const std::filesystem::path file = folder.path() / "rows.jsonl";
  // The multiples of the golden section go through all rows, with no two in a row near each other.
  std::size_t stride = rows * 618'034 / 1'000'000;
  while (std::gcd(stride, rows) != 1) ++stride;
  std::ofstream out(file);
  for (std::size_t at = 0; at < rows; ++at) {
    const std::size_t row = at * stride % rows;
    out << fmt::format(R"({{"ts":{},"k":{},"v":{}}})", 1'700'000'000'000 + row, row % 10, at % 97)
        << '\n';
  }
  out.close();
  const std::string sql =
      "SELECT k FROM t GROUP BY TUMBLE(ts, INTERVAL '1' SECOND), k HAVING "
      "COUNT(*) = 100 AND AVG(v) >= 0";
  Duration best = Duration::max();
  for (int round = 0; round < 3; ++round) {
    const Instant start = std::chrono::steady_clock::now();
    lab::Process query({{PLAIT_EXECUTABLE, "query", "run", "--file", file, sql}});
    const std::optional<int> status = query.wait(10min);
    best = std::min<Duration>(best, std::chrono::steady_clock::now() - start);
    if (status != 0 || std::cmp_not_equal(std::ranges::count(query.output(), '\n'), rows / 100))
      throw std::runtime_error("some windows are short: " + query.errors());
  }
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const double seconds = std::chrono::duration<double>(best).count();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access)
  fmt::print("{:9} rows: {:.2f} s, at most {} MiB resident\n", rows, seconds,
             usage.ru_maxrss / 1024);
  return seconds;
}

}  // namespace

void shuffled_file(const Options& options) {
  const double first = seconds_for(options.events);
  fmt::print("ratio: {:.1f}\n", seconds_for(10 * options.events) / first);
}

}  // namespace plait::query_bench

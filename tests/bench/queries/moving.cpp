// Recovery and placement among five real brokers, with the latencies of five cloud regions.
#include "lab/five_sites.hpp"
#include "moving_queries.hpp"
#include "parts.hpp"

namespace plait::query_bench {

void killed_host(const Options& /*options*/) {
  for (int round = 0; round < 5; ++round) {
    lab::Cluster cluster(PLAIT_EXECUTABLE, lab::five_sites());
    cluster.start();
    const testing::KilledRun calm = testing::run_through_kill(cluster, 4000, false);
    const testing::KilledRun killed = testing::run_through_kill(cluster, 4000, true);
    if (killed.rows != calm.rows) throw std::runtime_error("the rows differ");
    fmt::print(
        "{} equal rows; longest pause {:.0f} ms undisturbed, {:.0f} ms with the move to {}\n",
        calm.rows.size(), protocol::to_millis(calm.pause), protocol::to_millis(killed.pause),
        killed.host);
  }
}

void placed_bytes(const Options& options) {
  lab::Cluster cluster(PLAIT_EXECUTABLE, lab::five_sites());
  cluster.start();
  const std::uint64_t at_user =
      testing::bytes_moved(cluster, lab::five_sites(), options.events, false);
  const std::uint64_t placed =
      testing::bytes_moved(cluster, lab::five_sites(), options.events, true);
  fmt::print("at the user's broker {} bytes, placed {} bytes: {:.2f}\n", at_user, placed,
             static_cast<double>(placed) / static_cast<double>(at_user));
}

}  // namespace plait::query_bench

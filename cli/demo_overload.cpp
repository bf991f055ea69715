#include "cli/demo_overload.hpp"

#include "cli/narrate.hpp"
#include "cli/reports.hpp"
#include "cli/stop_signal.hpp"
#include "lab/overload.hpp"

namespace plait::cli {

void play_overload() {
  using lab::Overload;
  constexpr int throttled_seconds = 6;
  narrate(
      "\n6. Three more brokers. The edge gives a hot topic ({} messages of {} KiB a second) to {}\n"
      "subscribers and a cold one to {}, with a budget of {} ms. Its site has a standby.",
      Overload::hot_rate, Overload::hot_size / KiB, Overload::hot_readers, Overload::cold_readers,
      Overload::budget / 1ms);
  Overload overload(lab::own_executable());
  std::vector<int> away;
  const auto play_second = [&] {
    if (stop_requested()) throw std::runtime_error("stopped before the end");
    overload.publish(1s);
    away.push_back(overload.readers_away());
  };
  play_second();
  narrate("It takes {:.0f}% of a core. After a second, it is throttled to a third of that.",
          100 * overload.used());
  overload.throttle(overload.used() / 3);
  for (int second = 0; second < throttled_seconds; ++second) play_second();
  const std::string flows = Client(overload.cluster().broker("edge").address()).request("flows");
  overload.throttle(1);
  const Overload::Verdict verdict = overload.verdict();

  Cells rows{{"", "SECOND", "HOT ON TIME", "COLD ON TIME", "MOVED"}};
  for (std::size_t second = 0; second < away.size(); ++second) {
    const auto [hot, cold] = overload.punctuality(second);
    rows.push_back({"", fmt::format("{:6}", second + 1),
                    fmt::format("{:10.0f}%", std::floor(100 * hot.share())),
                    fmt::format("{:11.0f}%", std::floor(100 * cold.share())),
                    fmt::format("{:5}", away[second])});
  }
  narrate("\n{}\nThis is what `plait flows` says at the edge:\n\n{}", aligned(rows),
          flows_report(flows));
  narrate("{} of {} deliveries arrived; {} doubled, {} out of order, {} gaps",
          verdict.deliveries - verdict.audit.lost, verdict.deliveries, verdict.audit.doubled,
          verdict.audit.out_of_order, verdict.gaps);
  if (verdict.audit != lab::Audit{} || verdict.gaps > 0)
    throw std::runtime_error("the messages did not all arrive once and in order");
}

}  // namespace plait::cli

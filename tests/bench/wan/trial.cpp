#include "wan/trial.hpp"

#include <fmt/format.h>

#include "faults/testbed.hpp"
#include "wan/case.hpp"

namespace plait::wan_bench {

Trial::Trial(System& system, const Plan& plan) : system_(system), plan_(plan) {
  std::unique_ptr<Pipe> stream = system.open(faults::budgeted_topic);
  std::unique_ptr<Pipe> bulk = plan.bulk.limited() ? system.open(faults::bulk_topic) : nullptr;
  start_ = std::chrono::steady_clock::now() + settling_time;
  stream_.emplace(std::move(stream), plan.stream, plan.budget, start_, plan.span);
  if (bulk) {
    bulk_.emplace(std::move(bulk), Offer{bulk_size, plan.bulk.time_for(bulk_size)}, plan.budget,
                  start_, plan.span);
  }
  wait_until(-1ms);
  bytes_before_ = system.network().bytes();
  system.network().take_stall();
}

Trial::Result Trial::finish() {
  Result result{.stream = stream_->finish(), .bulk = bulk_ ? bulk_->finish() : Tally{}};
  const std::uint64_t payload =
      result.stream.published * plan_.stream.size + result.bulk.published * bulk_size;
  result.bytes_ratio =
      static_cast<double>(system_.network().bytes() - bytes_before_) / static_cast<double>(payload);
  result.bulk_megabits = 8e-6 * static_cast<double>(result.bulk.delivered_in_span * bulk_size) /
                         protocol::to_seconds(plan_.span);
  const Duration stall = std::max(result.stream.stall, system_.network().take_stall());
  result.circumstances =
      fmt::format("{}{}; stalled {:.0f} ms{}", result.stream.integrity(),
                  result.bulk.intact() ? "" : "; bulk " + result.bulk.integrity(),
                  protocol::to_millis(stall), system_.remark());
  return result;
}

}  // namespace plait::wan_bench

// What the planner promises about the keys and times of rows.
#include "loaded_message.hpp"
#include "query_layer/sql/parts.hpp"
#include "rig.hpp"

namespace plait::query_layer {

TEST_CASE("all spellings of a date go to one part of a join") {
  constexpr std::string_view sql =
      "SELECT a.v FROM a JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND";
  std::vector<int> taken;
  for (std::uint8_t index = 0; index < 8; ++index) {
    const StepPtr plan = plan_part(sql, {8, index});
    int count = 0;
    for (const std::string_view key :
         {"2025-06-02", "2025/6/2", "2025-06-02T02:00+02", "2 Jun 2025"}) {
      testing::LoadedMessage message("", {{"k", key}});
      count += scans_of(*plan)[0]->filter->accepts(message.fields) ? 1 : 0;
    }
    if (count > 0) taken.push_back(count);
  }
  CHECK(taken == std::vector{4});
}

TEST_CASE("window_time among the keys does not keep a query from being split") {
  const StepPtr plan = plan_part(
      "SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' SECOND), window_time, k", {2, 1});
  CHECK(scans_of(*plan)[0]->filter->text() == "PARTITION_OF(NULL, k) % 2 = 1");
}

TEST_CASE("the starts of weekly windows lie on a grid of days") {
  const StepPtr plan = plan_query(
      "SELECT COUNT(*) FROM (SELECT window_start FROM t GROUP BY TUMBLE(ts, INTERVAL '2' WEEK)) "
      "GROUP BY TUMBLE(window_start, INTERVAL '1' DAY)");
  CHECK(std::get<Aggregate>(plan->inputs[0]->work).timing.grid == std::chrono::days(1));
  CHECK(protocol::format_time(protocol::window_floor(EventTime(), std::chrono::weeks(1))) ==
        "1969-12-29T00:00:00.000Z");
}

}  // namespace plait::query_layer

#include "qos/lanes/lane_table.hpp"

#include <bit>
#include <set>

#include <doctest/doctest.h>

namespace plait::qos {

TEST_CASE("past its limit of lanes, a table gives a topic a tighter budget and never a looser") {
  const BrokerId broker{1};
  constexpr int levels = 13;
  RequestedBudgets budgets;
  for (int level = 0; level < levels; ++level) {
    std::string pattern;
    for (int i = 0; i < level; ++i) pattern += "+/";
    budgets[pattern + "1/#"] = {{broker, (level + 1) * 1ms}};
  }
  LaneTable table;
  table.set({}, budgets);
  std::set<LaneId> lanes;
  int looser = 0;
  lanes.insert(LaneTable::plain_lane());
  for (unsigned bits = 1; bits < 1U << levels; ++bits) {
    std::string topic;
    for (int i = 0; i < levels; ++i) topic += (bits >> i & 1U) != 0 ? "1/" : "0/";
    const LaneSpec& lane = table.lane_of(topic);
    lanes.insert(lane.id);
    const Terms terms = lane.terms_for(broker);
    looser += !terms.budgeted() || terms.budget > (std::countr_zero(bits) + 1) * 1ms ? 1 : 0;
  }
  CHECK(looser == 0);
  CHECK(lanes.size() == LaneTable::max_lanes + 1);
}

TEST_CASE("a lane for one requested budget carries nothing under another, unless it is a log's") {
  const BudgetByBroker asked{{BrokerId{1}, 10ms}};
  LaneTable table;
  table.set(
      {{.pattern = "#", .budget = 100ms}, {.pattern = "log/#", .delivery = Delivery::durable}},
      {{"a/#", asked}, {"b/#", asked}, {"log/a", asked}});
  CHECK(table.lane_of("a/1").may_carry("+/1"));
  CHECK_FALSE(table.lane_of("a/1").may_carry("b/#"));
  CHECK(table.lane_of("c/1").may_carry("b/#"));
  CHECK(table.lane_of("log/a").may_carry("log/b"));
}

}  // namespace plait::qos

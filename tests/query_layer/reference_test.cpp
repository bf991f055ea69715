// Joins to reference rows: retained ones, deletions, and versions that come late or not at all.
#include "protocol/properties.hpp"
#include "rig.hpp"

namespace plait::query_layer {
namespace {

struct Joined : Rig {
  QueryId join(std::string_view as_of) {
    exact = true;
    return add(
        fmt::format("SELECT e.ts, r.v FROM e LEFT JOIN (SELECT * FROM r WHERE v > 0) FOR "
                    "SYSTEM_TIME AS OF {} AS r ON e.k = r.k",
                    as_of));
  }
  void refer(int time, int value, bool stored = false) {
    retain("r", "r/1", fmt::format(R"({{"ts":{},"k":1,"v":{}}})", time, value), stored);
  }
  JsonLines finish(QueryId id) {
    push(End());
    work();
    CHECK(finals[id].faults.empty());
    return finals[id].rows();
  }
};

}  // namespace

TEST_CASE(
    "a deleted reference is joined to the rows before the deletion alone, live and over history") {
  for (const std::string_view as_of : {"PROCTIME()", "e.ts"}) {
    for (const bool bounded : {false, true}) {
      CAPTURE(as_of);
      CAPTURE(bounded);
      Joined rig;
      rig.bounded = bounded;
      const QueryId id = rig.join(as_of);
      rig.refer(0, 7, true);
      rig.send("e", events_at({1}));
      rig.retain("r", "r/1", "");
      rig.send("e", events_at({2}));
      rig.refer(3, 8);
      rig.send("e", events_at({4}));
      CHECK(rig.finish(id) ==
            JsonLines{R"({"ts":1,"v":7})", R"({"ts":2,"v":null})", R"({"ts":4,"v":8})"});
      CHECK(rig.tally(id).unreadable == 0);
    }
  }
}

TEST_CASE_FIXTURE(Joined,
                  "a reference that was published first and arrives second corrects the row") {
  const QueryId id = join("PROCTIME()");
  push(Outlook());
  wall += 1s;
  send("e", events_at({1}));
  wall -= 100ms;
  refer(0, 7);
  wall += 1s;
  refer(0, 8);
  CHECK(take(id) == JsonLines{R"({"ts":1,"v":null})", R"({"ts":1,"v":7,"revision":1})"});
}

TEST_CASE_FIXTURE(Joined, "a reference that has expired is joined no more") {
  SUBCASE("live") {}
  SUBCASE("over history") {
    bounded = true;
  }
  const QueryId id = join("PROCTIME()");
  retain("r", "r/1", R"({"k":1,"v":7})", false, protocol::encode_properties({.expiry = 2s}));
  for (const double time : {1, 2}) {
    wall += 1500ms;
    send("e", events_at({time}));
  }
  CHECK(finish(id) == JsonLines{R"({"ts":1,"v":7})", R"({"ts":2,"v":null})"});
}

TEST_CASE_FIXTURE(Joined, "rows wait for the references while those catch up") {
  const QueryId id = join("PROCTIME()");
  push(Outlook{.catching_up = true});
  wall += 1s;
  send("e", events_at({1}));
  wall -= 100ms;
  refer(0, 7);
  CHECK(take(id).empty());
  push(Outlook());
  work();
  CHECK(take(id) == JsonLines{R"({"ts":1,"v":7})"});
}

TEST_CASE_FIXTURE(Joined, "after a gap a version is in doubt, until it is seen again") {
  const QueryId id = join("PROCTIME()");
  refer(0, 7);
  push(Loss{1}, "r");
  send("e", events_at({1}));
  refer(0, 7, true);
  send("e", events_at({2}));
  CHECK(take(id) == JsonLines{R"({"ts":1,"v":7,"incomplete":true})", R"({"ts":2,"v":7})"});
}

TEST_CASE_FIXTURE(Joined, "a row from before the retained version may have missed an earlier one") {
  const QueryId id = join("e.ts");
  refer(5, 7, true);
  send("e", events_at({1, 6}));
  CHECK(finish(id) == JsonLines{R"({"ts":1,"v":null,"incomplete":true})", R"({"ts":6,"v":7})"});
}

}  // namespace plait::query_layer

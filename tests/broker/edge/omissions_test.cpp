#include "broker/edge/omissions.hpp"

#include <doctest/doctest.h>

namespace plait::broker::edge {

TEST_CASE("a view that came on a link which the hub had given up hides no omission") {
  const std::vector<wire::InterestT> added{{.pattern = "up"}};
  const ViewEntries known{{"up"}};
  Omissions omissions;
  omissions.handle_taken("up", Instant(10s));
  // By its own word, that view is in time.
  REQUIRE(omissions.handle_added(added, {}, Instant(11s)).empty());
  omissions.handle_taken("up", Instant(12s));

  CHECK(omissions.handle_added(added, known, Instant(10500ms)).empty());
  CHECK(omissions.handle_added(added, known, Instant(9s)) == std::vector<std::string>{"up"});
}

}  // namespace plait::broker::edge

#include "protocol/pattern_set.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "protocol/topic.hpp"

namespace plait::protocol {

TEST_CASE("two patterns widen to one that covers both") {
  CHECK(widened("a/b/c", "a/x/c") == "a/+/c");
  CHECK(widened("a/b", "a/b/c") == "a/b/#");
  CHECK(widened("a/#", "b/c") == "+/#");
  CHECK(widened("$a/b", "$a/c") == "$a/+");
  CHECK_FALSE(widened("$a/b", "a/b").has_value());
}

TEST_CASE("a set of patterns covers all that was added, and widens only the crowd") {
  PatternSet set(3);
  CHECK(set.add("quiet"));
  CHECK_FALSE(set.add("quiet"));
  for (int number = 0; number < 1000; ++number)
    set.add(fmt::format("busy{}/{}/state", number / 2 % 2, number));
  CHECK((set.patterns() == std::vector<std::string>{"quiet", "busy0/+/state", "busy1/+/state"}));
}

}  // namespace plait::protocol

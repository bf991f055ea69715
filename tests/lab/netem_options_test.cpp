// What netem is asked for. scripts/test-netem checks what a kernel makes of it.
#include "lab/wan/netem_options.hpp"

#include <doctest/doctest.h>

using namespace plait;

namespace {

bool netem_is_told(const lab::Shape& shape, std::string_view words) {
  return lab::wan::netem_options(shape).find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("netem's limit holds the packets under way, and the queue") {
  CHECK(lab::wan::netem_options({.delay = 20ms, .rate = {12'000'000}, .queue = 300ms}) ==
        "limit 324 delay 20000us 0us loss 0.000000% rate 12000000bit");
}

TEST_CASE("netem's spells of loss keep the share that is lost") {
  CHECK(netem_is_told({.loss = 0.2, .burst = 50ms}, "loss gemodel 2.500000% 10.000000% "));
  CHECK(netem_is_told({.loss = 0.2, .burst = 1ms}, "loss gemodel 25.000000% 100.000000% "));
  CHECK(netem_is_told({.loss = 0.8, .burst = 1ms}, "loss gemodel 100.000000% 25.000000% "));
  CHECK(netem_is_told({.loss = 1, .burst = 50ms}, "loss 100.000000% "));
}

TEST_CASE("netem reorders only where there is a delay to skip") {
  CHECK(netem_is_told({.delay = 1ms, .reorder = 0.05}, "reorder 5.000000%"));
  CHECK_FALSE(netem_is_told({.reorder = 0.05}, "reorder"));
}

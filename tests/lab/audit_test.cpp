#include "lab/audit.hpp"

#include <vector>

#include <doctest/doctest.h>

using plait::lab::Audit;

TEST_CASE("an audit tells each way of going wrong from the others") {
  const auto of = [](const std::vector<std::int64_t>& arrived) {
    return plait::lab::audit(std::vector<std::int64_t>{1, 4, 7}, arrived);
  };
  CHECK(of({1, 4, 7}) == Audit{});
  CHECK(of({1}) == Audit{.lost = 2});
  CHECK(of({1, 4, 1, 7}) == Audit{.doubled = 1});
  CHECK(of({1, 7, 4}) == Audit{.out_of_order = 1});
  CHECK(of({1, 2, 4, 7}) == Audit{.unwanted = 1});
}

TEST_CASE("a sum of audits keeps every kind of fault") {
  Audit sum{1, 2, 3, 4};
  sum += Audit{10, 20, 30, 40};
  CHECK(sum == Audit{11, 22, 33, 44});
}

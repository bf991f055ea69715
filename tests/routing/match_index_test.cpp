#include "routing/match_index.hpp"

#include <functional>
#include <map>

#include <doctest/doctest.h>

#include "interests.hpp"

namespace plait::routing {
namespace {

using Ids = std::vector<MatchIndex::Id>;

Ids sorted_matches(MatchIndex& index, LoadedMessage& message) {
  Ids ids;
  index.match(message.topic, message.fields, ids);
  std::ranges::sort(ids);
  return ids;
}

void compare_with_scan(const std::function<Interest()>& some_interest) {
  MatchIndex index;
  std::map<MatchIndex::Id, Subscriber> live;
  for (int round = 0; round < 3; ++round) {
    for (int left = pick_between(0, 30); left > 0; --left) {
      const Subscriber subscriber(some_interest());
      // Only a crowd makes the index branch.
      for (int copies = pick_between(1, 6); copies > 0; --copies) {
        const auto id = index.add(subscriber.interest.pattern, subscriber.filter);
        RC_ASSERT(live.emplace(id, subscriber).second);
      }
    }
    for (std::size_t left = pick_below(live.size() / 2 + 1); left > 0; --left) {
      index.remove(live.extract(std::next(live.begin(), pick_below(live.size()))).key());
    }
    RC_ASSERT(index.size() == live.size());
    for (int left = 10; left > 0; --left) {
      const auto message = some_message();
      Ids scanned;
      for (const auto& [id, subscriber] : live) {
        if (subscriber.wants(*message)) scanned.push_back(id);
      }
      RC_ASSERT(sorted_matches(index, *message) == scanned);
    }
  }
  for (const auto& [id, subscriber] : live) index.remove(id);
  RC_ASSERT(sorted_matches(index, *some_message()).empty());
}

}  // namespace

TEST_CASE("the index agrees with a plain scan on patterns") {
  CHECK(rc::check([] {
    compare_with_scan([] { return Interest{some_pattern(), one_in(3) ? some_test() : ""}; });
  }));
}

TEST_CASE("the index agrees with a plain scan on filters") {
  CHECK(rc::check([] { compare_with_scan([] { return Interest{"#", some_filter()}; }); }));
}

TEST_CASE("wildcards take in the parent level and leave out dollar topics") {
  MatchIndex index;
  const Ids ordinary = {index.add("+/#", nullptr), index.add("sport/#", nullptr)};
  const Ids dollar = {index.add(every_dollar_topic, nullptr)};
  LoadedMessage sport("", {}, "sport");
  LoadedMessage system("", {}, "$SYS/x");
  CHECK(sorted_matches(index, sport) == ordinary);
  CHECK(sorted_matches(index, system) == dollar);
}

TEST_CASE("the index says whether the topic alone decided") {
  MatchIndex index;
  index.add("#", nullptr);
  const auto filtered = index.add("a", protocol::Filter::compile("x = 1"));
  LoadedMessage message("{}");
  Ids ids;
  CHECK(index.match("b", message.fields, ids));
  CHECK(message.fields.parses() == 0);
  CHECK_FALSE(index.match("a", message.fields, ids));
  index.remove(filtered);
  CHECK(index.match("a", message.fields, ids));
}

TEST_CASE("among thousands of selective filters, a message runs only a few") {
  // {0} counts the filters, and {1} and {2} are its column and row on a grid 50 wide.
  for (const std::string form :
       {"id = {0}", "name = 'n{0}.'", "name LIKE 'n{0}.%'", "id IN ({0}, -1 - {0})",
        "id >= {0} AND id < {0} + 0.5", "kind = 'ship' AND id = {0}", "id = {0} OR name = 'm{0}'",
        "id = {0} AND LENGTH(name) > 1", "x = {1} AND y BETWEEN {2} AND {2}.5",
        "x BETWEEN {1} AND {1}.5 AND y BETWEEN {2} AND {2}.5"}) {
    CAPTURE(form);
    MatchIndex index;
    Ids ids;
    for (int i = 0; i < 2000; ++i) {
      const std::string filter = fmt::format(fmt::runtime(form), i, i % 50, i / 50);
      ids.push_back(index.add("t", protocol::Filter::compile(filter)));
    }
    LoadedMessage message(R"({"id":1234,"name":"n1234.","kind":"ship","x":34,"y":24})");
    CHECK(sorted_matches(index, message) == Ids{ids[1234]});
    CHECK(index.evaluations() <= 16);
  }
}

TEST_CASE("a filter with thousands of alternatives is indexed, and matches once") {
  std::string text = "x = -1";
  for (int i = 0; i < 3000; ++i) text += fmt::format(" OR (x = {0} AND y >= {0}) OR z = {0}", i);
  MatchIndex index;
  const auto id = index.add("t", protocol::Filter::compile(text));
  LoadedMessage twice(R"({"x":2999,"y":3000,"z":5})");
  CHECK(sorted_matches(index, twice) == Ids{id});
  CHECK(index.evaluations() == 1);
  index.remove(id);
  CHECK(sorted_matches(index, twice).empty());
}

}  // namespace plait::routing

#include "routing/match/match_index.hpp"

#include <functional>
#include <map>

#include <doctest/doctest.h>

#include "interests.hpp"
#include "protocol/base/random.hpp"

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

TEST_CASE("the index agrees with a plain scan on boxes") {
  const auto some_box = [] {
    std::string filter = one_in(4) ? some_test() : "TRUE";
    for (const char* field : {"x", "y", "z", "other"}) {
      const std::string form = pick({" AND {0} BETWEEN -{1} AND {2}", " AND {0} > -{1}.5",
                                     " AND {0} <= {2}", " AND {0} < 1e300", " AND {0} >= {1}"});
      const int low = pick_between(0, 3);
      filter += fmt::format(fmt::runtime(form), field, low, pick_between(0, 4));
    }
    return Interest{"#", filter};
  };
  CHECK(rc::check([&] { compare_with_scan(some_box); }));
}

TEST_CASE("among pages of wide boxes that come and go, a message runs few that it misses") {
  std::size_t fields = 8;
  SUBCASE("on few fields") {}
  SUBCASE("on more fields than a page has columns") {
    fields = 100;
  }
  protocol::Random random(1);
  MatchIndex index;
  std::map<MatchIndex::Id, std::shared_ptr<const protocol::Filter>> live;
  for (int count = 0; count < 12'000; ++count) {
    std::string text = "TRUE";
    const std::size_t first = random.below(fields);
    for (std::size_t side = 0; side < 5; ++side) {
      const std::uint64_t low = random.below(600);
      text += fmt::format(" AND a{} BETWEEN {} AND {}", (first + side) % fields, low, low + 400);
    }
    const auto filter = protocol::Filter::compile(text);
    live[index.add("t", filter)] = filter;
    const auto victim = live.find(static_cast<MatchIndex::Id>(random.below(40'000)));
    if (victim != live.end()) index.remove(live.extract(victim).key());
  }
  std::size_t matches = 0;
  for (int count = 0; count < 5; ++count) {
    std::string payload = R"({"other":0)";
    for (std::size_t field = 0; field < fields; ++field)
      payload += fmt::format(R"(,"a{}":{})", field, 100 + random.below(800));
    LoadedMessage message(payload + "}");
    Ids scanned;
    for (const auto& [id, filter] : live) {
      if (filter->accepts(message.fields)) scanned.push_back(id);
    }
    CHECK(sorted_matches(index, message) == scanned);
    matches += scanned.size();
  }
  CHECK(matches > 100);
  if (fields == 8) CHECK(index.evaluations() < 2 * matches);
  for (const auto& [id, filter] : live) index.remove(id);
  CHECK(index.empty());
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
        "id = {0} AND LENGTH(name) > 1", "UPPER(name) = 'N{0}.'", "id % 2000 IN ({0}, -1)",
        "x = {1} AND y BETWEEN {2} AND {2}.5",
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

TEST_CASE("filters on more fields than the index looks up still match") {
  MatchIndex index;
  Ids ids;
  for (int i = 0; i < 1000; ++i)
    ids.push_back(index.add("t", protocol::Filter::compile(fmt::format("f{} = 1", i))));
  LoadedMessage message(R"({"f7":1,"f8":2,"f999":1})");
  CHECK(sorted_matches(index, message) == Ids{ids[7], ids[999]});
  for (const MatchIndex::Id id : ids) index.remove(id);
  CHECK(sorted_matches(index, message).empty());
}

TEST_CASE("a party's filters are taken for granted once they cost too much, and no other's") {
  MatchIndex index;
  MatchIndex::Party costly;
  MatchIndex::Party modest;
  const auto add = [&](int number, MatchIndex::Party& party) {
    return index.add("t", protocol::Filter::compile(fmt::format("n LIKE '%x{}'", number)), &party);
  };
  for (int i = 0; i < 10'000; ++i) add(i, costly);
  const MatchIndex::Id first = add(1, modest);
  add(1, modest);
  LoadedMessage unwanted(R"({"n":"y"})");
  const Ids granted = sorted_matches(index, unwanted);
  REQUIRE(granted.size() == 1);
  CHECK(granted[0] < first);
  CHECK(index.evaluations() == MatchIndex::Party::max_weight + 2);
  LoadedMessage wanted(R"({"n":"x1"})");
  CHECK(sorted_matches(index, wanted).size() == 2);
}

}  // namespace plait::routing

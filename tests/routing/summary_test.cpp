#include "routing/interest/summary.hpp"

#include <map>
#include <set>

#include <doctest/doctest.h>

#include "interests.hpp"
#include "routing/interest/own_summary.hpp"
#include "routing/interest/remote_summaries.hpp"

namespace plait::routing {
namespace {

using Interests = std::set<Interest>;

/// What another broker makes of a summary's deltas.
class Listener {
 public:
  SummaryDelta hear(Summary& summary, std::size_t slice = UINT32_MAX) {
    SummaryDelta delta = summary.take_delta(slice);
    for (const Interest& interest : delta.added) {
      check_interest_pattern(interest.pattern);
      RC_ASSERT(ids_.emplace(interest, index_.add(interest.pattern, filter_of(interest))).second);
    }
    for (const Interest& interest : delta.removed) {
      index_.remove(ids_.at(interest));
      ids_.erase(interest);
    }
    return delta;
  }

  bool would_send(LoadedMessage& message) {
    std::vector<MatchIndex::Id> ids;
    index_.match(message.topic, message.fields, ids);
    return !ids.empty();
  }

  [[nodiscard]] Interests interests() const {
    Interests all;
    for (const auto& [interest, id] : ids_) all.insert(interest);
    return all;
  }

  [[nodiscard]] bool within(SummaryLimits limits) const {
    std::size_t bytes = 0;
    for (const auto& [interest, id] : ids_)
      bytes += interest.pattern.size() + interest.filter.size();
    return ids_.size() <= limits.entries && bytes <= limits.bytes;
  }

 private:
  MatchIndex index_;
  std::map<Interest, MatchIndex::Id> ids_;
};

void follow_random_changes(SummaryLimits limits, bool exact) {
  Summary summary(limits);
  Listener listener;
  std::vector<Subscriber> live;
  const auto remove_one = [&] {
    std::swap(live[pick_below(live.size())], live.back());
    summary.remove(live.back().interest);
    live.pop_back();
  };
  std::vector<std::unique_ptr<LoadedMessage>> messages(12);
  std::ranges::generate(messages, some_message);

  for (int step = 0; step < 50; ++step) {
    if (!live.empty() && one_in(3)) {
      remove_one();
    } else {
      const bool repeat = !live.empty() && one_in(3);
      const std::string pattern = repeat ? live.back().interest.pattern : some_pattern();
      summary.add(live.emplace_back(Interest{pattern, one_in(4) ? "" : some_test()}).interest);
    }
    if (one_in(2)) continue;
    listener.hear(summary);
    RC_ASSERT(listener.within(limits));
    for (const auto& message : messages) {
      const bool wanted =
          std::ranges::any_of(live, [&](const Subscriber& one) { return one.wants(*message); });
      if (wanted || exact) RC_ASSERT(listener.would_send(*message) == wanted);
    }
  }
  while (!live.empty()) remove_one();
  listener.hear(summary);
  RC_ASSERT(listener.interests().empty());
}

}  // namespace

TEST_CASE("within its limits a summary accepts just what subscriptions want") {
  CHECK(rc::check([] { follow_random_changes({}, true); }));
}

TEST_CASE("past its limits a summary keeps to them and rejects nothing that is wanted") {
  CHECK(rc::check([] { follow_random_changes({.entries = 2 + pick_below(12)}, false); }));
  CHECK(rc::check([] {
    follow_random_changes({2 + pick_below(30), 3 + pick_below(one_in(2) ? 20 : 200)}, false);
  }));
}

TEST_CASE("one subscriber leaving as another joins changes nothing") {
  const Interest interest{"a", "x = 1"};
  Summary summary;
  summary.add(interest);
  CHECK(summary.take_delta().added == std::vector{interest});
  summary.remove(interest);
  summary.add(interest);
  const SummaryDelta none = summary.take_delta();
  CHECK(none.added.size() + none.removed.size() == 0);
  summary.add(interest);
  summary.remove(interest);
  CHECK_FALSE(summary.changed());
  summary.remove(interest);
  CHECK(summary.take_delta().removed == std::vector{interest});
}

TEST_CASE("a summary widens only where the crowd is, and narrows when it has gone") {
  const Interest quiet{"quiet", "x = 1"};
  Summary summary({.entries = 10});
  Listener listener;
  summary.add(quiet);
  std::vector<Interest> crowd(50);
  for (int i = 0; i < 50; ++i) crowd[i] = {"busy", fmt::format("x = {}", i)};
  Interest widened{"busy", ""};
  SUBCASE("of filters") {}
  SUBCASE("of topics") {
    for (Interest& interest : crowd) interest = {"busy/" + interest.filter, ""};
    widened.pattern = "busy/#";
  }

  for (const Interest& interest : crowd) summary.add(interest);
  listener.hear(summary);
  CHECK(listener.interests() == Interests{quiet, widened});

  for (const Interest& interest : std::span(crowd).subspan(1)) summary.remove(interest);
  listener.hear(summary);
  CHECK(listener.interests() == Interests{quiet, crowd[0]});
}

TEST_CASE("a summary widens and narrows in slices, and rejects nothing that it has covered") {
  constexpr int crowd = 2000;
  bool filtered = true;
  SUBCASE("of filters") {}
  SUBCASE("of topics") {
    filtered = false;
  }
  const auto interest = [&](int number) {
    return filtered ? Interest{"t/0", fmt::format("x = {}", number)}
                    : Interest{fmt::format("t/{}", number), ""};
  };
  Summary summary({.entries = crowd});
  Listener listener;
  LoadedMessage message(R"({"x":0})", {}, "t/0");
  const auto change = [&](int first, int end, void (Summary::*how)(const Interest&)) {
    for (int number = first; number < end || summary.changed(); ++number) {
      if (number < end) (summary.*how)(interest(number));
      const SummaryDelta delta = listener.hear(summary, 10);
      REQUIRE(delta.added.size() + delta.removed.size() <= 12);
      REQUIRE(listener.would_send(message));
    }
  };
  change(0, crowd + 1, &Summary::add);
  CHECK(listener.interests().size() == 1);
  change(crowd / 2, crowd + 1, &Summary::remove);
  CHECK(listener.interests().size() == crowd / 2);
}

TEST_CASE("the version that covers a subscription is the first to accept its messages") {
  OwnSummary own(BrokerId{1}, Incarnation{1});
  RemoteSummaries remote;
  const auto announce = [&] {
    if (const auto update = own.take_update()) {
      REQUIRE(update->base == remote.version_of(BrokerId{1}));
      remote.apply(*update);
    }
  };
  own.interests().add({"t", ""});
  for (int i = 0; i < 5000; ++i) own.interests().add({"t", fmt::format("x = {}", i)});
  announce();
  own.interests().remove({"t", ""});
  announce();
  own.interests().add({"u", "x = 1"});
  announce();
  const std::uint64_t covering = own.version();
  CHECK(remote.version_of(BrokerId{1}) < covering);
  while (own.changing()) {
    announce();
    CHECK(remote.all().at(BrokerId{1}).interests.contains({"u", "x = 1"}) ==
          (remote.version_of(BrokerId{1}) >= covering));
  }
  CHECK(remote.all().at(BrokerId{1}).interests.size() == 5001);
}

}  // namespace plait::routing

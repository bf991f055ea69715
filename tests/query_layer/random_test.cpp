// Random statements over random events, against SQLite. Each seed also picks the order of events,
// where batches are cut, the number of workers, the order in which tasks end, and places to save
// and restore the state.
#include "random_questions.hpp"
#include "rig.hpp"

namespace plait::query_layer {
namespace {

using testing::first_seed;
using testing::Question;
using testing::Questions;
using Events = std::array<JsonLines, 2>;

Events events_for(protocol::Random& random, std::size_t disorder) {
  return {testing::shuffled(testing::random_events(random), disorder, random),
          testing::shuffled(testing::random_events(random), disorder, random)};
}

struct Answer {
  /// As they came.
  JsonLines rows;
  testing::FinalRows final;
};

/// How the events reach a query.
struct Delivery {
  bool bounded = false;
  /// Sources pause, and speak from two sites.
  bool pauses = false;
  /// A layered question is asked as two queries, of which one reads the other.
  bool chained = false;
};

class Run {
 public:
  Run(const Question& question, const Delivery& delivery, protocol::Random& random)
      : question_(question), delivery_(delivery), random_(random) {
    start();
  }

  Answer answer(const Events& events) {
    std::array<std::span<const std::string>, 2> rest{events[0], events[1]};
    for (const std::uint64_t longest = 1 + random_.below(random_.chance(0.5) ? 300 : 10);
         !rest[0].empty() || !rest[1].empty();) {
      const std::size_t side = random_.below(2);
      const std::size_t count = std::min(rest.at(side).size(), 1 + random_.below(longest));
      if (count > 0)
        rig_->publish(side == 0 ? "a" : "b", rest.at(side).first(count),
                      1 + (delivery_.pauses ? random_.below(2) : 0));
      rest.at(side) = rest.at(side).subspan(count);
      rig_->work(random_.below(12));
      if (delivery_.pauses && random_.chance(0.05)) rig_->pass(8s, {1s});
      if (!delivery_.bounded && random_.chance(0.1)) restore();
    }
    rig_->push(End(), "a");
    rig_->work();
    rig_->push(End(), "b");
    rig_->work();
    rig_->push(End(), "c");
    gather();
    return {std::move(rows_), std::move(rig_->finals[ids_.back()])};
  }

 private:
  void start() {
    rig_ = std::make_unique<Rig>(RuntimeOptions{1 + random_.below(8)}, random_.next());
    rig_->bounded = delivery_.bounded;
    rig_->exact = random_.chance(0.5);
    ids_.clear();
    if (delivery_.chained) {
      ids_.push_back(rig_->add(question_.inner, {1s}));
      rig_->into[ids_.back()] = "c";
    }
    ids_.push_back(rig_->add(delivery_.chained ? question_.outer : question_.plait, {1s}));
  }

  void gather() {
    rig_->work();
    for (const QueryId id : ids_) {
      CHECK(rig_->take_rejects(id) == JsonLines());
      CHECK(rig_->dataflow.failure(id).empty());
    }
    std::ranges::move(rig_->take(ids_.back()), std::back_inserter(rows_));
  }

  void restore() {
    gather();
    std::vector<Blocks> states;
    states.reserve(ids_.size());
    for (const QueryId id : ids_) states.push_back(rig_->save(id));
    const std::unique_ptr<Rig> old = std::move(rig_);
    testing::FinalRows final = std::move(old->finals[ids_.back()]);
    start();
    std::tie(rig_->now, rig_->wall, rig_->offset) = std::tie(old->now, old->wall, old->offset);
    rig_->finals[ids_.back()] = std::move(final);
    for (std::size_t at = 0; at < ids_.size(); ++at) rig_->dataflow.restore(ids_[at], states[at]);
    rig_->work();
  }

  const Question& question_;
  Delivery delivery_;
  protocol::Random& random_;
  std::unique_ptr<Rig> rig_;
  std::vector<QueryId> ids_;
  JsonLines rows_;
};

JsonLines expected_for(const Question& question, const Events& events) {
  return testing::comparable(testing::answer_by_sqlite(question.sqlite, events));
}

/// The same news in each call, with late rows, losses, ticks and little room. `chance` picks the
/// workers, the slices, and the snapshots from which another dataflow goes on while work is in
/// progress.
JsonLines answer_exactly(const std::string& sql, const Events& events, protocol::Random& chance) {
  std::unique_ptr<Rig> rig;
  QueryId id{};
  WallTime wall = test_wall;
  std::uint64_t offset = 0;
  const auto start = [&] {
    rig = std::make_unique<Rig>(RuntimeOptions{1 + chance.below(8)}, chance.next());
    rig->exact = true;
    rig->wall = wall;
    rig->offset = offset;
    id = rig->add(sql, {100ms, 200ms, 5s});
  };
  start();
  JsonLines rows;
  JsonLines rejects;
  const auto gather = [&] {
    std::ranges::move(rig->take(id), std::back_inserter(rows));
    std::ranges::move(rig->take_rejects(id), std::back_inserter(rejects));
  };
  protocol::Random script(1);
  std::array<std::span<const std::string>, 2> rest{events[0], events[1]};
  for (Instant now{1h}; !rest[0].empty() || !rest[1].empty(); now += 20ms) {
    const std::size_t side = script.below(2);
    const std::size_t count =
        std::min(rest.at(side).size(), 1 + script.below(script.chance(0.2) ? 150 : 9));
    rig->now = now;
    rig->wall = wall += 20ms;
    rig->offset = offset += 1'000'000;
    if (count > 0)
      rig->publish(side == 0 ? "a" : "b", rest.at(side).first(count), 1 + script.below(2));
    rest.at(side) = rest.at(side).subspan(count);
    if (script.chance(0.3)) rig->push(Tick{150ms, {}, 30ms});
    if (script.chance(0.03)) rig->push(Loss{1});
    if (script.chance(0.1))
      rig->push(Outlook{KiB << script.below(12), script.chance(0.1), script.chance(0.3)});
    rig->work(chance.below(12));
    if (!chance.chance(0.2)) continue;
    const Blocks state = rig->save(id);
    gather();
    start();
    rig->dataflow.restore(id, state);
  }
  rig->push(End());
  rig->work();
  gather();
  std::ranges::move(rejects, std::back_inserter(rows));
  return rows;
}

}  // namespace

TEST_CASE("exact stages give the same rows in the same order, however they are run and restored") {
  std::size_t rows = 0;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 150; ++seed) {
    protocol::Random random(seed);
    const std::string sql = Questions(random).any().plait;
    const Events events = events_for(random, random.below(60));
    CAPTURE(seed);
    CAPTURE(sql);
    const JsonLines first = answer_exactly(sql, events, random);
    REQUIRE(answer_exactly(sql, events, random) == first);
    rows += first.size();
  }
  CHECK(rows > 5000);
}

TEST_CASE(
    "random queries give SQLite's rows with no revision, however they are cut, spread and "
    "restored") {
  std::size_t rows = 0;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 250; ++seed) {
    protocol::Random random(seed);
    const Question question = Questions(random).any();
    const Events events = events_for(random, 0);
    CAPTURE(seed);
    CAPTURE(question.plait);
    const JsonLines first = Run(question, {}, random).answer(events).rows;
    const JsonLines second = Run(question, {}, random).answer(events).rows;
    const JsonLines expected = expected_for(question, events);
    REQUIRE(testing::comparable(first) == expected);
    REQUIRE(testing::comparable(second) == expected);
    // Only the order in which two topics arrive may show in the order of results.
    if (question.plait.find("JOIN") == std::string::npos) REQUIRE(first == second);
    rows += first.size();
  }
  CHECK(rows > 10'000);
}

TEST_CASE("random queries over shuffled input with an end give SQLite's rows, and no others") {
  std::size_t rows = 0;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 250; ++seed) {
    protocol::Random random(seed);
    const Question question = Questions(random).any();
    const Events events = events_for(random, 1000);
    CAPTURE(seed);
    CAPTURE(question.plait);
    const JsonLines given = Run(question, {.bounded = true}, random).answer(events).rows;
    REQUIRE(testing::comparable(given) == expected_for(question, events));
    rows += given.size();
  }
  CHECK(rows > 10'000);
}

TEST_CASE(
    "the last revisions of random live queries are SQLite's rows, through disorder, pauses and "
    "chains") {
  std::size_t revisions = 0;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 400; ++seed) {
    protocol::Random random(seed);
    const Question question = Questions(random).any();
    const Events events = events_for(random, random.below(300));
    const bool chained = !question.inner.empty() && random.chance(0.5);
    CAPTURE(seed);
    CAPTURE(chained);
    CAPTURE(question.plait);
    const testing::FinalRows final =
        Run(question, {.pauses = true, .chained = chained}, random).answer(events).final;
    REQUIRE(final.faults == JsonLines());
    REQUIRE(testing::comparable(final.rows()) == expected_for(question, events));
    revisions += final.revisions;
  }
  CHECK(revisions > 5000);
}

}  // namespace plait::query_layer

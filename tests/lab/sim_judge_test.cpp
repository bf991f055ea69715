// The judge of `chaos --kept` on made-up records: each rule convicts, and each excuse has its
// limit.
#include <doctest/doctest.h>

#include "lab/sim/kept/judge.hpp"

namespace plait::lab::sim::kept {
namespace {

using Kinds = std::vector<std::string>;

constexpr Instant second(int number) {
  return Instant(std::chrono::seconds(number));
}

/// A publisher at a, and a stored QoS 2 session at b, which subscribed at second 1. Messages 0, 1
/// and 2 are published at seconds 20, 40 and 60, and each is acknowledged at once.
struct Case {
  explicit Case(bool durable = false) {
    for (const int time : {20, 40, 60}) {
      records.messages.push_back({.publisher = "p",
                                  .origin = "a",
                                  .topic = "t",
                                  .durable = durable,
                                  .size = 1000,
                                  .published = second(time),
                                  .acknowledged = second(time) + 1ms});
    }
  }

  /// They arrive in this order, from second 70 on.
  Case& gets(std::initializer_list<std::size_t> numbers) {
    for (const std::size_t number : numbers)
      reader.arrivals.push_back({number, second(70) + 1s * std::ssize(reader.arrivals)});
    return *this;
  }
  Case& gap(GapCause cause, int time, std::uint64_t count = 0, std::string origin = "a") {
    reader.gaps.push_back({cause, std::move(origin), count, second(time)});
    return *this;
  }
  Case& had(Incident::Kind kind, std::string broker, int from, int until) {
    records.incidents.push_back({kind, std::move(broker), second(from), second(until)});
    return *this;
  }
  Case& stop(std::string broker, int from, int until) {
    return had(Incident::Kind::stop, std::move(broker), from, until);
  }
  Case& rollback(const std::string& broker, int from, int until) {
    return stop(broker, until - 1, until).had(Incident::Kind::rollback, broker, from, until);
  }
  Case& cut(int from, int until) {
    records.incidents.push_back({Incident::Kind::outage, "a", second(from), second(until), "b"});
    return *this;
  }

  [[nodiscard]] Kinds verdict() const {
    Kinds kinds = judge(records).violations;
    for (std::string& kind : kinds) kind.erase(kind.find(':'));
    return kinds;
  }

  Records records{.stores = {"a", "b"},
                  .links = {{"a", "b"}},
                  .retention = 1h,
                  .destination_buffer = 1'000'000,
                  .client_buffer = 1'000'000};
  Reader& reader = records.readers.emplace_back(Reader{
      .name = "r", .broker = "b", .topics = {"t"}, .mqtt = true, .confirmations = {second(1)}});
};

TEST_CASE("the judge wants each acknowledged message once and in order") {
  CHECK(Case().gets({0, 1, 2}).verdict().empty());
  CHECK(Case().gets({0, 2}).verdict() == Kinds{"lost reliable"});
  CHECK(Case(true).gets({0, 1}).verdict() == Kinds{"lost durable"});
  CHECK(Case().gets({0, 1, 1, 2}).verdict() == Kinds{"duplicate"});
  CHECK(Case().gets({0, 2, 1}).verdict() == Kinds{"out of order"});

  Case other;
  other.gets({0, 0, 2}).reader.qos = 1;
  other.records.messages[1].acknowledged = never;
  CHECK(other.verdict().empty());
  other.records.messages[2].topic = "u";
  CHECK(other.verdict() == Kinds{"unwanted"});
}

TEST_CASE("the judge takes origin_lost only for a restart, and only for that restart's losses") {
  constexpr GapCause lost = GapCause::origin_lost;
  CHECK(Case().gets({0, 2}).stop("a", 41, 42).gap(lost, 43).verdict().empty());
  CHECK(Case().gets({0, 2}).stop("a", 41, 42).verdict() == Kinds{"lost reliable"});
  CHECK(Case().gets({0, 1, 2}).stop("a", 41, 42).gap(lost, 43).verdict().empty());
  CHECK(Case().gets({0, 1, 2}).cut(30, 50).gap(lost, 45).verdict() == Kinds{"false origin_lost"});
  CHECK(Case().gets({0, 1, 2}).stop("b", 41, 42).gap(lost, 43).verdict() ==
        Kinds{"false origin_lost"});
  CHECK(Case().gets({0, 1}).stop("a", 41, 42).gap(lost, 43).verdict() == Kinds{"lost reliable"});
  CHECK(Case().gets({0, 2}).stop("a", 41, 42).gap(lost, 80).verdict() == Kinds{"late gap"});
  CHECK(Case(true).gets({0, 2}).stop("a", 41, 42).gap(lost, 43).verdict() == Kinds{"lost durable"});
}

TEST_CASE("the judge takes an overflow only of a buffer that could fill, and up to its count") {
  for (const GapCause cause : {GapCause::origin_overflow, GapCause::slow_consumer}) {
    Case run;
    run.gets({2}).gap(cause, 65, 2);
    CHECK(run.verdict().size() == 3);
    run.records.destination_buffer = run.records.client_buffer = 2000;
    CHECK(run.verdict().empty());
    run.reader.gaps[0].count = 1;
    CHECK(run.verdict() == Kinds{"lost reliable"});
  }
}

TEST_CASE("the judge takes retention only for messages that were that old") {
  Case run(true);
  run.gets({1, 2}).gap(GapCause::retention, 65);
  CHECK(run.verdict() == Kinds{"false retention", "lost durable"});
  run.records.retention = 30s;
  CHECK(run.verdict().empty());
  run.reader.arrivals.erase(run.reader.arrivals.begin());
  CHECK(run.verdict() == Kinds{"lost durable"});
}

TEST_CASE("the judge lets an unreachable notice excuse nothing") {
  CHECK(Case().gets({0, 1, 2}).cut(30, 50).gap(GapCause::unreachable, 45).verdict().empty());
  CHECK(Case().gets({0, 2}).cut(30, 50).gap(GapCause::unreachable, 45).verdict() ==
        Kinds{"lost reliable"});
}

TEST_CASE("the judge lets a stored session lose messages only to a full disk or a rollback") {
  Case run;
  run.gets({0, 2}).stop("b", 41, 42).gap(GapCause::session_lost, 43, 0, "");
  CHECK(run.verdict() == Kinds{"false session_lost", "lost reliable"});
  CHECK(run.had(Incident::Kind::full_disk, "b", 39, 50).verdict().empty());
  CHECK(Case().gets({0, 2}).rollback("b", 30, 45).verdict() == Kinds{"lost reliable"});
}

TEST_CASE("the judge lets only a broker without a store lose a session") {
  Case run;
  run.gets({0}).stop("b", 71, 72).reader.ended = second(73);
  CHECK(run.verdict() == Kinds{"lost session"});
  run.records.stores.erase("b");
  CHECK(run.verdict().empty());
  run.reader.arrivals[0].message = 1;
  CHECK(run.verdict() == Kinds{"lost reliable"});
}

TEST_CASE("the judge excuses without a gap what a rollback took from its last store") {
  Case run(true);
  CHECK(run.gets({0, 2}).rollback("a", 30, 45).verdict().empty());
  run.records.copies = 2;
  CHECK(run.verdict() == Kinds{"lost durable"});
  CHECK(run.rollback("b", 30, 50).verdict().empty());
  CHECK(Case(true).gets({1, 2}).rollback("a", 30, 45).verdict() == Kinds{"lost durable"});
  CHECK(Case().gets({0, 2}).rollback("a", 30, 45).verdict() == Kinds{"lost reliable"});
}

TEST_CASE("the judge allows a repeat only where QoS 1 has a part") {
  const auto allows_repeat = [](unsigned published, unsigned granted) {
    Case run;
    run.gets({0, 1, 1, 2}).reader.qos = granted;
    for (Sent& message : run.records.messages) message.qos = published;
    return run.verdict().empty();
  };
  CHECK(allows_repeat(1, 0));
  CHECK(allows_repeat(1, 2));
  CHECK(allows_repeat(2, 1));
  CHECK(!allows_repeat(0, 1));
  CHECK(!allows_repeat(2, 0));
}

TEST_CASE("the judge owes a subscription that began in a partition all that follows it") {
  CHECK(Case().gets({1, 2}).cut(0, 25).verdict().empty());
  CHECK(Case().gets({2}).cut(0, 25).verdict() == Kinds{"lost reliable"});
  CHECK(Case().gets({1, 2}).cut(2, 25).verdict() == Kinds{"lost reliable"});
}

TEST_CASE("the judge takes a new broker for out of touch only if its first contact was cut") {
  const auto born = [](Duration cut_after) {
    Case each;
    each.gets({1, 2}).had(Incident::Kind::birth, "a", 0, 10).cut(10, 25);
    each.records.incidents.back().from += cut_after;
    return each.verdict();
  };
  CHECK(born(100ms).empty());
  CHECK(born(1s) == Kinds{"lost reliable"});
}

TEST_CASE("the judge excuses a run that left no trace only in the core, and without a store") {
  Case run;
  run.gets({0, 2}).had(Incident::Kind::isolation, "a", 39, 41);
  CHECK(run.verdict() == Kinds{"lost reliable"});
  run.records.stores.erase("a");
  CHECK(run.verdict().empty());
  SUBCASE("the message is older") {
    run.records.incidents.back().from = second(41);
  }
  SUBCASE("the origin is an edge") {
    run.records.hubs["a"] = {"b"};
  }
  CHECK(run.verdict() == Kinds{"lost reliable"});
}

TEST_CASE("the judge shares holes out among the gaps that could have counted them") {
  Case run;
  run.records.client_buffer = 1;
  run.records.messages[1].origin = "c";
  run.records.links.emplace_back("c", "b");
  run.gets({2}).gap(GapCause::slow_consumer, 65, 1, "");
  CHECK(run.verdict() == Kinds{"lost reliable"});
  run.gap(GapCause::slow_consumer, 65, 1, "a");
  CHECK(run.verdict().empty());
}

TEST_CASE("the judge lets origin_lost cover a handshake that hung, and no more") {
  const auto restarted_at = [](int time) {
    return Case().gets({0, 2}).stop("a", time - 1, time).gap(GapCause::origin_lost, 41).verdict();
  };
  CHECK(restarted_at(30).empty());
  CHECK(restarted_at(28) == Kinds{"lost reliable"});
}

TEST_CASE("the judge takes a message that came as retained for a repeat only after a rollback") {
  Case run(true);
  run.gets({0, 1, 2, 1}).reader.arrivals[1].retained = true;
  CHECK(run.verdict() == Kinds{"out of order"});
  CHECK(run.rollback("b", 30, 72).verdict().empty());
}

TEST_CASE("the judge lets a name repeat only what came after its saved place") {
  Case run(true);
  run.gets({0, 1, 1, 2}).reader.mqtt = false;
  run.reader.arrivals[2].resumed = run.reader.arrivals[3].resumed = second(72);
  CHECK(run.verdict().empty());
  run.reader.arrivals[1].saved = second(71) + 500ms;
  CHECK(run.verdict() == Kinds{"duplicate"});
}

TEST_CASE("the judge wants the last acknowledged retained message at every broker") {
  Case run;
  for (Sent& message : run.gets({0, 1, 2}).records.messages) message.retain = true;
  run.records.retained = {{"a", {2}}, {"b", {1}}, {"c", {}}};
  CHECK(run.verdict() == Kinds{"lost retained", "lost retained"});
  run.records.messages[2].acknowledged = never;
  CHECK(run.verdict() == Kinds{"lost retained"});
}

}  // namespace
}  // namespace plait::lab::sim::kept

#include "query_world.hpp"

#include <fmt/format.h>

#include "edges.hpp"

namespace plait::chaos {
namespace {

using lab::sim::Broker;

constexpr std::size_t fixtures = 3;

/// The member `id` of a result names it, whatever its values.
constexpr auto statements = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"tumble",
     R"(SELECT CONCAT(window_start, k) AS id, k, UNIX_MILLIS(window_end) AS ts, COUNT(*) AS c,
        SUM(n) AS s FROM "in/a" GROUP BY TUMBLE(ts, INTERVAL '500' MILLISECOND), k)"},
    {"chain", R"(SELECT window_start AS id, SUM(c) AS c FROM "out/tumble"
        GROUP BY TUMBLE(ts, INTERVAL '2' SECOND))"},
    {"top", R"(SELECT CONCAT(window_start, k) AS id, COUNT(DISTINCT v) AS c FROM "in/a" WHERE v > 2
        GROUP BY HOP(ts, INTERVAL '1' SECOND, INTERVAL '3' SECOND), k ORDER BY c DESC, k LIMIT 3)"},
    {"session", R"(SELECT CONCAT(window_end, k) AS id, SUM(v) AS s FROM "in/b"
        GROUP BY SESSION(ts, INTERVAL '300' MILLISECOND), k)"},
    {"join", R"(SELECT CONCAT(a.n, '-', b.n) AS id FROM "in/a" a LEFT JOIN "in/b" b
        ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '200' MILLISECOND)"},
    {"lag",
     R"(SELECT n AS id, LAG(n) OVER (PARTITION BY k ORDER BY ts) AS p FROM "in/a" WHERE v < 5)"},
    {"plain", R"(SELECT n AS id, v * 2 AS d FROM "in/+" WHERE v < 4)"},
});

}  // namespace

QueryWorld::QueryWorld(const Seed& seed) : sim(seed.number), random_(~seed.number) {
  add_brokers();
  add_links();
  if (seed.edges) add_edges();
}

void QueryWorld::add_edges() {
  attach_edges(sim, random_, 1, fixtures, [&](Broker& edge, Broker& hub) {
    edge.row_time = 20us;
    edge.disk = std::make_unique<lab::sim::Disk>(random_.next());
    links.emplace_back(&edge, &hub);
    sim.link(edge, hub, {.delay = random_.between(1ms, 60ms)});
    edges_.push_back(&edge);
  });
}

void QueryWorld::add_brokers() {
  const bool durable = random_.chance(0.25);
  sim.defaults.queries.rebalance = random_.chance(0.7) ? 3s : 0s;
  if (durable)
    sim.defaults.qos.policies = {{.pattern = "in/#", .delivery = qos::Delivery::durable}};
  const bool fixtures_host = random_.chance(0.3);
  for (std::size_t at = 0, count = fixtures + 3 + random_.below(3); at < count; ++at) {
    Broker& broker = sim.add_broker(fmt::format("{}{}", at < fixtures ? "fix" : "host", at));
    broker.row_time = 20us;
    if (durable || random_.chance(0.4))
      broker.disk = std::make_unique<lab::sim::Disk>(random_.next());
    if (at >= fixtures) mortals.push_back(&broker);
    if (at < fixtures && !fixtures_host) broker.options.queries.capacity = 0;
  }
}

/// A ring, so that no one broker holds the others together, and some links across it.
void QueryWorld::add_links() {
  std::deque<Broker>& brokers = sim.brokers();
  for (std::size_t from = 0; from < brokers.size(); ++from) {
    for (std::size_t to = from + 1; to < brokers.size(); ++to) {
      if (to != from + 1 && to - from + 1 != brokers.size() && !random_.chance(0.4)) continue;
      links.emplace_back(&brokers[from], &brokers[to]);
      sim.link(brokers[from], brokers[to],
               {.delay = random_.between(1ms, 30ms), .jitter = random_.between(0ms, 2ms)});
    }
  }
}

void QueryWorld::start() {
  if (!sim.converge()) throw std::runtime_error("no convergence: " + sim.discord());
  sim.run_for(1s);
  std::deque<Broker>& brokers = sim.brokers();
  console.emplace(sim, brokers[0]);
  const auto client_at = [&](std::size_t fixture) {
    const bool at_edge = !edges_.empty() && (fixture == 0 || random_.chance(0.5));
    return &sim.add_client(at_edge ? *edges_[random_.below(edges_.size())] : brokers[fixture]);
  };
  sources_ = {client_at(0), client_at(1)};
  readers = {&client_at(1)->subscribe("out/#"), &client_at(2)->subscribe("out/#")};
  const bool chained = random_.chance(0.3);
  for (const auto& [name, sql] : statements) {
    if (name == "chain" ? !chained : name != "tumble" && random_.chance(0.5)) continue;
    const bool placed = random_.chance(0.6);
    const std::vector<Broker*>& hosts = !edges_.empty() && random_.chance(0.5) ? edges_ : mortals;
    console->create(std::string(name), std::string(sql),
                    placed ? "" : hosts[random_.below(hosts.size())]->name());
  }
  // A source counts from its first message.
  for (std::size_t source = 0; source < sources_.size(); ++source) {
    for (const std::string topic : {"in/a", "in/b"})
      sources_[source]->publish(
          topic, fmt::format(R"({{"n":-{},"ts":1700000000000,"k":{},"v":3}})", source + 1, source));
  }
  sim.run_for(1s);
}

void QueryWorld::publish(std::size_t source, std::uint64_t time_ms) {
  const std::string topic = random_.chance(0.6) ? "in/a" : "in/b";
  const std::uint64_t key = random_.below(12);
  sources_[source]->publish(topic,
                            fmt::format(R"({{"n":{},"ts":{},"k":{},"v":{}}})", ++events_,
                                        1'700'000'000'000 + time_ms, key, random_.below(10)));
}

void QueryWorld::publish_for(Duration length) {
  // No two events have one time, so their order is the same in every run.
  for (Duration at = 1ms; at < length; at += 1ms * (1 + random_.below(30)))
    sim.after(at, [this, at] { publish(random_.below(sources_.size()), at / 1ms); });
  sim.after(length, [this] {
    for (lab::sim::Client* source : sources_) {
      for (const std::string topic : {"in/a", "in/b"})
        source->publish(topic, R"({"n":0,"ts":1700001000000,"k":null,"v":9})");
    }
  });
}

}  // namespace plait::chaos

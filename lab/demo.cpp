#include "lab/demo.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "lab/five_sites.hpp"

namespace plait::lab {
namespace {

constexpr auto demo_routings =
    std::to_array<std::string_view>({"direct", "best", "reactive", "multipath", "adaptive"});
constexpr Duration demo_timeout = 10s;

std::string topic_for(std::string_view routing) {
  return fmt::format("flights/{}", routing);
}

std::string demo_settings() {
  std::string tables;
  for (const std::string_view routing : demo_routings) {
    tables += fmt::format("[[topic]]\npattern = '{}'\nrouting = '{}'\nbudget = '{}ms'\n",
                          topic_for(routing), routing, Demo::budget / 1ms);
  }
  return tables;
}

Cluster& started(Cluster& cluster) {
  cluster.start();
  return cluster;
}

bool has_found_detour(Client& uk, std::string_view routing) {
  const auto route =
      boost::json::parse(uk.request("route", {{"topic", topic_for(routing)}, {"to", "israel"}}));
  const boost::json::array& paths = route.at("paths").as_array();
  return !paths.empty() &&
         paths.front().at("brokers") == boost::json::array{"uk", "france", "israel"};
}

}  // namespace

std::vector<PathUse> paths_of(std::span<const Arrival> arrivals) {
  std::vector<PathUse> uses;
  for (const Arrival& first : arrivals) {
    if (std::ranges::find(uses, first.path, &PathUse::path) != uses.end()) continue;
    std::vector<Duration> latencies;
    for (const Arrival& each : arrivals) {
      if (each.path == first.path) latencies.push_back(each.latency);
    }
    std::ranges::sort(latencies);
    uses.push_back(
        {first.path, latencies.size(), latencies[latencies.size() / 2], latencies.back()});
  }
  return uses;
}

Demo::Recorded::Recorded(Client& client, std::string_view policy, const std::string& filter)
    : routing(policy), recorder(client, topic_for(policy), filter) {}

Demo::Demo(const std::filesystem::path& executable, DemoFeed feed)
    : feed_(std::move(feed)),
      cluster_(executable, five_sites(), demo_settings()),
      publisher_(started(cluster_).broker("uk").address()),
      subscriber_(cluster_.broker("israel").address()) {
  for (const std::string_view routing : demo_routings) {
    recorded_.emplace_back(subscriber_, routing, feed_.filter());
  }
  counts_ = subscriber_.run_query(statement(), {.idle = 500ms});
  if (!eventually([this] { return counts_.wait_confirmed(0s) && on_detour(); })) {
    throw std::runtime_error("the brokers did not find the route through France in time");
  }
}

std::string Demo::statement() const {
  return fmt::format(
      "SELECT window_start, COUNT(*) AS records FROM \"flights/adaptive\"\n"
      "WHERE {}\n"
      "GROUP BY TUMBLE($time, INTERVAL '2' SECOND)",
      feed_.filter());
}

std::vector<std::string> Demo::windows() {
  std::vector<std::string> rows;
  for (auto left = std::ssize(feed_.wanted(published_)); left > 0;) {
    const std::optional<Message> row = counts_.next(demo_timeout);
    if (!row) break;
    left -= boost::json::parse(rows.emplace_back(row->payload())).at("records").as_int64();
  }
  return rows;
}

void Demo::stop_recording() {
  watching_ =
      subscriber_.subscribe(topic_for("+"), [](const Message&) {}, {.filter = feed_.filter()});
  recorded_.clear();
  counts_.unsubscribe();
}

void Demo::slow_link() {
  for (const auto way : {Relay::forward, Relay::backward}) {
    cluster_.relay("france", "israel").set_shape(way, {slowed_delay});
  }
}

void Demo::cut_link() {
  cluster_.relay("uk", "france").cut();
}

void Demo::repair_links() {
  for (const Topology::Link& link : five_sites().links) {
    Relay& relay = cluster_.relay(link.from, link.to);
    relay.set_shape(Relay::forward, link.forward);
    relay.set_shape(Relay::backward, link.backward);
    relay.heal();
  }
}

bool Demo::on_detour() {
  return std::ranges::all_of(demo_routings, [this](std::string_view routing) {
    return routing == "direct" || has_found_detour(publisher_, routing);
  });
}

void Demo::publish(int count) {
  const Instant start = std::chrono::steady_clock::now();
  for (int i = 1; i <= count; ++i, ++published_) {
    std::this_thread::sleep_until(start + Duration(1s) * i / rate);
    for (const std::string_view routing : demo_routings) {
      publish_numbered(publisher_, topic_for(routing), feed_.record(published_), published_);
    }
  }
}

std::vector<Demo::Result> Demo::results() {
  const std::vector<std::int64_t> wanted = feed_.wanted(published_);
  const auto has_all = [&](const Recorded& each) {
    return wanted.empty() || each.recorder.reaches(wanted.back(), 0s);
  };
  // The audit names what is still missing.
  std::ignore = eventually([&] { return std::ranges::all_of(recorded_, has_all); }, demo_timeout);

  std::vector<Result> results;
  for (Recorded& each : recorded_) {
    const std::vector<Arrival> arrivals = each.recorder.arrivals();
    const auto fresh = std::span(arrivals).subspan(std::exchange(each.reported, arrivals.size()));
    results.push_back({each.routing, paths_of(fresh), punctuality_of(fresh, budget), wanted.size(),
                       audit(wanted, each.recorder.numbers()), each.recorder.gaps().size()});
  }
  return results;
}

}  // namespace plait::lab

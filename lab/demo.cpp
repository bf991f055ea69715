#include "lab/demo.hpp"

#include <array>

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "lab/five_sites.hpp"

namespace plait::lab {
namespace {

constexpr auto demo_routings = std::to_array<std::string_view>({"direct", "best"});
constexpr Duration demo_patience = 10s;

std::string topic_for(std::string_view routing) {
  return fmt::format("flights/{}", routing);
}

std::string demo_settings() {
  std::string tables;
  for (const std::string_view routing : demo_routings) {
    tables +=
        fmt::format("[[topic]]\npattern = '{}'\nrouting = '{}'\n", topic_for(routing), routing);
  }
  return tables;
}

Cluster& started(Cluster& cluster) {
  cluster.start();
  return cluster;
}

bool has_found_detour(Client& uk) {
  const auto route =
      boost::json::parse(uk.request("route", {{"topic", topic_for("best")}, {"to", "israel"}}));
  const boost::json::array& paths = route.at("paths").as_array();
  return !paths.empty() &&
         paths.front().at("brokers") == boost::json::array{"uk", "france", "israel"};
}

}  // namespace

std::vector<Stretch> stretches_of(std::span<const Arrival> arrivals) {
  std::vector<Stretch> stretches;
  for (auto next = arrivals.begin(); next != arrivals.end();) {
    const std::vector<std::string>& path = next->path;
    std::vector<Duration> latencies;
    for (; next != arrivals.end() && next->path == path; ++next) latencies.push_back(next->latency);
    std::ranges::sort(latencies);
    stretches.push_back(
        {path, latencies.size(), latencies[latencies.size() / 2], latencies.back()});
  }
  return stretches;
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
  if (!eventually([this] { return has_found_detour(publisher_); })) {
    throw std::runtime_error("the brokers did not find the route through France in time");
  }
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
  std::ignore = eventually([&] { return std::ranges::all_of(recorded_, has_all); }, demo_patience);

  std::vector<Result> results;
  for (Recorded& each : recorded_) {
    const std::vector<Arrival> arrivals = each.recorder.arrivals();
    const auto fresh = std::span(arrivals).subspan(std::exchange(each.reported, arrivals.size()));
    results.push_back({each.routing, stretches_of(fresh), wanted.size(),
                       audit(wanted, each.recorder.numbers()), each.recorder.gaps().size()});
  }
  return results;
}

}  // namespace plait::lab

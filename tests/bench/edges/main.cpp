// Real edges on two hubs, one of which is killed under load. See docs/performance.md.
#include <atomic>
#include <iostream>
#include <list>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <plait/client.hpp>

#include "lab/broker_process.hpp"
#include "protocol/base/limits.hpp"

namespace plait::edge_bench {
namespace {

using std::chrono::steady_clock;

/// Counts a stream of the numbers from 0 on.
struct Stream {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<std::uint64_t> faults = 0;
  std::atomic<std::uint64_t> gaps = 0;
  std::atomic<Duration> slowest{};

  void take(const Message& message) {
    const std::uint64_t number = std::stoull(std::string(message.payload()));
    faults += next.exchange(number + 1) == number ? 0 : 1;
    slowest = std::max<Duration>(slowest, message.latency());
  }
};

Subscription follow(Client& client, const std::string& topic, Stream& stream) {
  const auto on_gap = [&stream](const Gap& gap) {
    stream.gaps += gap.cause == GapCause::unreachable ? 0 : 1;
  };
  Subscription subscription =
      client.subscribe(topic, std::bind_front(&Stream::take, &stream), {.on_gap = on_gap});
  if (!subscription.wait_confirmed()) throw std::runtime_error(topic + " is not confirmed");
  return subscription;
}

void give_store(lab::BrokerProcess& broker) {
  broker.add_top_settings("data_dir = 'data'");
}

struct Site {
  Site(const std::string& name, std::span<lab::BrokerProcess> hubs)
      : broker(PLAIT_EXECUTABLE, name), topics{"live/" + name, "kept/" + name} {
    broker.add_role({.edge = true});
    give_store(broker);
    for (const lab::BrokerProcess& hub : hubs)
      broker.add_peer(hub.name(), {"127.0.0.1", hub.port()});
    broker.start();
    client.emplace(broker.address());
  }

  /// Null until both hubs could serve it with nothing lost.
  boost::json::value hub() {
    const boost::json::value uplink = boost::json::parse(client->request("status")).at("uplink");
    return uplink.at("standby").as_array().empty() ? nullptr : uplink.at("hub");
  }

  lab::BrokerProcess broker;
  std::array<std::string, 2> topics;
  /// Its two topics as the office gets them, and the office's two as it gets them.
  std::array<Stream, 4> streams;
  std::optional<Client> client;
  std::vector<Subscription> subscriptions;
};

int run(std::size_t count) {
  std::array<lab::BrokerProcess, 3> core{lab::BrokerProcess(PLAIT_EXECUTABLE, "east"),
                                         lab::BrokerProcess(PLAIT_EXECUTABLE, "west"),
                                         lab::BrokerProcess(PLAIT_EXECUTABLE, "office")};
  for (std::size_t index = 0; index < core.size(); ++index) {
    const lab::BrokerProcess& next = core.at((index + 1) % core.size());
    give_store(core.at(index));
    core.at(index).add_settings("[[topic]]\npattern = 'kept/#'\ndelivery = 'durable'");
    core.at(index).add_peer(next.name(), {"127.0.0.1", next.port()});
    core.at(index).start();
  }
  Client office(core[2].address());
  std::list<Site> sites;
  while (sites.size() < count)
    sites.emplace_back(fmt::format("e{}", sites.size()), std::span(core).first(2));
  std::size_t idle = 0;
  std::this_thread::sleep_for(3s);
  for (Site& site : sites) {
    if (!lab::eventually([&] { return !site.hub().is_null(); }))
      throw std::runtime_error(site.broker.name() + " does not link to both hubs");
    idle = std::max(idle, site.broker.process().resident_memory());
    site.subscriptions.push_back(follow(office, site.topics[0], site.streams[0]));
    site.subscriptions.push_back(follow(office, site.topics[1], site.streams[1]));
    site.subscriptions.push_back(follow(*site.client, "live/all", site.streams[2]));
    site.subscriptions.push_back(follow(*site.client, "kept/all", site.streams[3]));
  }
  const auto moved = std::ranges::count_if(sites, [](Site& site) { return site.hub() == "east"; });
  const std::size_t hub_memory = core[0].process().resident_memory();

  constexpr std::uint64_t rounds = 100;
  const Instant start = steady_clock::now();
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const std::string payload = fmt::format("{:<100}", round);
    for (const char* const topic : {"live/all", "kept/all"}) office.publish(topic, payload);
    for (Site& site : sites) {
      for (const std::string& topic : site.topics) site.client->publish(topic, payload);
    }
    if (round == rounds / 2) core[0].kill();
    std::this_thread::sleep_until(start + ((round + 1) * 200ms));
  }
  std::uint64_t faults = 0;
  std::uint64_t gaps = 0;
  std::array<Duration, 4> slowest{};
  const Instant end = steady_clock::now() + 1min;
  for (Site& site : sites) {
    for (std::size_t kind = 0; kind < slowest.size(); ++kind) {
      Stream& stream = site.streams.at(kind);
      const bool whole =
          lab::eventually([&] { return stream.next == rounds; }, end - steady_clock::now());
      faults += stream.faults + (whole ? 0 : 1);
      gaps += stream.gaps;
      slowest.at(kind) = std::max<Duration>(slowest.at(kind), stream.slowest);
    }
  }
  fmt::print(
      "{} edges, the largest {:.1f} MiB idle; the killed hub served {} in {} MiB\n"
      "{} deliveries, with {} losses or repeats, and {} gaps\n"
      "the slowest, live and durable: {} and {} ms up, {} and {} ms down\n",
      count, static_cast<double>(idle) / MiB, moved, hub_memory / MiB, 4 * rounds * count, faults,
      gaps, slowest[0] / 1ms, slowest[1] / 1ms, slowest[2] / 1ms, slowest[3] / 1ms);
  return faults + gaps == 0 && moved > 0 ? 0 : 1;
}

}  // namespace
}  // namespace plait::edge_bench

int main(int argc, char** argv) {
  try {
    return plait::edge_bench::run(argc > 1 ? std::stoull(argv[1]) : 200);
  } catch (const std::exception& error) {
    std::cerr << "edge_bench: " << error.what() << '\n';
    return 1;
  }
}

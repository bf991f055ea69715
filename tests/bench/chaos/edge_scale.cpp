// Thousands of edges on 20 hubs. Each has a client that reads its own topic and a common one, and
// publishes on another.
#include <fmt/format.h>

#include "config/role.hpp"
#include "heap.hpp"
#include "lab/sim/simulation.hpp"
#include "outcome.hpp"

namespace plait::chaos {
namespace {

using namespace lab::sim;

class Fleet {
 public:
  Fleet(std::uint64_t seed, Outcome& outcome) : sim_(seed), outcome_(outcome) {
    using enum config::Action;
    for (std::size_t index = 0; index < hubs; ++index) {
      sim_.add_broker(fmt::format("hub{}", index)).options.access = {
          .rules = {{{"anonymous"}, true, {publish, subscribe}, "#"},
                    {{"*"}, true, {publish}, "up/{user}"},
                    {{"*"}, true, {subscribe}, "down/{user}/#"},
                    {{"*"}, true, {subscribe}, "down/all"}},
          .anonymous = true};
    }
    for (std::size_t index = 0; index < hubs; ++index) {
      for (const std::size_t step : {1, 7})
        sim_.link(hub(index), hub(index + step), {.delay = sim_.random().between(5ms, 60ms)});
    }
    check(sim_.converge(), "the hubs do not converge");
    office_ = &sim_.add_client(hub(1));
    reports_ = &office_->subscribe("up/#");
  }

  void run(std::size_t size) {
    while (sites_.size() < size) join();
    check(wait([&] { return served() == size; }), "not all edges are served");
    sim_.run_for(10s);
    exchange();
    sim_.run_for(1min);
    figure("an edge's bytes in 100 s, with 10 messages each way", bytes_of_others([&] {
                                                                    for (int round = 0; round < 5;
                                                                         ++round)
                                                                      exchange(2);
                                                                  }) / (size - 1));
    come_and_go();
    restart_hub();
    const std::size_t heap = testing::heap_in_use();
    sites_[1].edge->crash();
    figure("an edge's memory: KiB", (heap - testing::heap_in_use()) / KiB);
    outcome_.digest = sim_.digest();
  }

 private:
  static constexpr std::size_t hubs = 20;

  struct Site {
    Broker* edge;
    Broker* hub;
    Client* client;
    std::array<Inbox*, 2> inboxes;
  };

  Broker& hub(std::size_t index) { return sim_.brokers()[index % hubs]; }
  void figure(const std::string& name, std::uint64_t value) { outcome_.totals[name] = value; }
  void check(bool holds, std::string otherwise) {
    if (!holds) outcome_.violations.push_back(std::move(otherwise));
  }
  bool wait(const std::function<bool()>& done) {
    for (const Instant end = sim_.now() + 1min; !done() && sim_.now() < end;) sim_.run_for(250ms);
    return done();
  }
  std::size_t served() {
    std::size_t count = 0;
    for (std::size_t index = 0; index < hubs; ++index) count += hub(index).status().edges_served;
    return count;
  }

  void join() {
    Broker& edge =
        sim_.add_broker(fmt::format("edge{:05}", sites_.size()), sim_.random().between(0s, 5s));
    config::apply_role({.edge = true}, edge.options);
    sim_.link(edge, hub(sites_.size()), {.delay = sim_.random().between(10ms, 60ms)});
    Client& client = sim_.add_client(edge);
    sites_.push_back({&edge,
                      &hub(sites_.size()),
                      &client,
                      {&client.subscribe("down/" + edge.name()), &client.subscribe("down/all")}});
  }

  /// Each edge publishes that often, and gets one message of its own and one for all, in 20 s.
  void exchange(std::size_t reports = 1) {
    const std::size_t before = reports_->messages.size();
    office_->publish("down/all", "news");
    for (const Site& site : sites_) {
      office_->publish("down/" + site.edge->name(), "order");
      for (std::size_t left = reports; left > 0; --left)
        site.client->publish("up/" + site.edge->name(), "report");
    }
    sim_.run_for(20s);
    const auto is_served = [](const Site& site) {
      return std::ranges::all_of(site.inboxes, [](Inbox* inbox) {
        return std::exchange(inbox->messages, {}).size() == 1;
      });
    };
    check(std::ranges::count_if(sites_, is_served) == std::ssize(sites_) &&
              reports_->messages.size() == before + (reports * sites_.size()),
          "a message is lost or doubled");
  }

  /// On the links of all edges but the first.
  std::uint64_t bytes_of_others(const std::function<void()>& work) {
    const auto total = [&, size = sites_.size()] {
      std::uint64_t bytes = 0;
      for (const Site& site : std::span(sites_).subspan(1, size - 1))
        bytes += sim_.traffic(*site.edge, *site.hub).wire_bytes();
      return bytes;
    };
    const std::uint64_t before = total();
    work();
    return total() - before;
  }

  void come_and_go() {
    const std::size_t others = sites_.size() - 1;
    sim_.run_for(1min);
    // The probes of an idle link repeat well within this time.
    const std::uint64_t quiet = bytes_of_others([&] { sim_.run_for(250s); }) / others;
    const std::uint64_t stirred = bytes_of_others([&] {
                                    join();
                                    sim_.run_for(20s);
                                    sites_[0].client->subscribe("down/edge00000/more");
                                    sim_.run_for(20s);
                                    sites_[0].edge->crash();
                                    sim_.run_for(20s);
                                    sites_[0].edge->start();
                                    sim_.run_for(190s);
                                  }) /
                                  others;
    figure("an idle edge's bytes in 250 s", quiet);
    figure("the same while others join, subscribe and die", stirred);
    check(stirred <= quiet * 11 / 10, "strangers pay for an edge's coming and going");
    for (const Site& site : std::span(sites_).subspan(1))
      check(site.inboxes[0]->gaps.empty() && site.inboxes[1]->gaps.empty(), "a stranger has a gap");
  }

  void restart_hub() {
    hub(0).crash();
    sim_.run_for(2min);
    hub(0).start();
    const Instant start = sim_.now();
    check(wait([&] { return served() == sites_.size(); }), "not all edges rejoin in a minute");
    figure("all rejoin a hub that was down for 2 minutes: ms", (sim_.now() - start) / 1ms);
    sim_.run_for(5s);
    exchange();
  }

  Simulation sim_;
  Outcome& outcome_;
  Client* office_;
  Inbox* reports_;
  std::vector<Site> sites_;
};

}  // namespace

Outcome run_edge_scale(std::size_t size, std::uint64_t seed) {
  Outcome outcome;
  Fleet(seed, outcome).run(size);
  return outcome;
}

}  // namespace plait::chaos

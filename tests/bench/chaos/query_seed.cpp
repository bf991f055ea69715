// The story of one seed of queries. A gentle storm has one fault at a time, each while every query
// is protected, so the results have to be those of the undisturbed run. A harsh one knows no such
// limits, and may lose results only with a gap.
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "outcome.hpp"
#include "query_world.hpp"

namespace plait::chaos {
namespace {

using Results = std::map<std::string, std::multiset<std::string>>;

constexpr Duration storm_length = 25s;

/// No query waits for an edge, so with edges it is the `revised` results that have to be right.
Results results_in(const lab::sim::Inbox& inbox, bool revised) {
  Results results;
  std::map<std::pair<std::string, std::string>, std::string> standing;
  for (const Message& message : inbox.messages) {
    const std::string topic(message.topic());
    std::string row(message.payload());
    if (revised) {
      boost::json::object members = boost::json::parse(row).as_object();
      std::string& last = standing[{topic, boost::json::serialize(members.at("id"))}];
      if (const auto old = results[topic].find(last);
          members.erase("revision") > 0 && old != results[topic].end())
        results[topic].erase(old);
      if (members.contains("deleted")) continue;
      row = last = boost::json::serialize(members);
    }
    results[topic].insert(row);
  }
  return results;
}

class QueryStorm {
 public:
  QueryStorm(QueryWorld& world, std::uint64_t seed, Outcome& outcome)
      : world_(world),
        sim_(world.sim),
        random_(seed + 1),
        outcome_(outcome),
        gentle_(random_.chance(0.6)) {}

  [[nodiscard]] bool gentle() const { return gentle_; }

  void note_handover() { ++handovers_; }

  void run() {
    sim_.log("run", gentle_ ? "gentle" : "harsh");
    const Instant end = sim_.now() + storm_length;
    while (sim_.now() < end) {
      sim_.run_for(random_.between(0s, 2s));
      if (!gentle_ || is_safe()) strike();
      if (gentle_) sim_.run_for(std::max<Duration>(calm_at_ - sim_.now(), 0s));
    }
    sim_.run_for(std::max<Duration>(calm_at_ - sim_.now(), 0s));
    // One that was paused as it shut down may have ended only after its time to start.
    sim_.run_for(3s);
    for (lab::sim::Broker* broker : world_.mortals) broker->start();
  }

 private:
  void strike() {
    lab::sim::Broker& any = sim_.brokers()[random_.below(sim_.brokers().size())];
    lab::sim::Broker& mortal = *world_.mortals[random_.below(world_.mortals.size())];
    const Duration length = random_.between(100ms, gentle_ ? 6s : 16s);
    switch (random_.below(7)) {
      case 0:
      case 1:
        return end_process(mortal, length, false);
      case 2:
        return end_process(mortal, length, true);
      case 3:
        any.pause(length);
        return note("pauses", any, length, [] {});
      case 4:
        return partition(any, length);
      case 5:
        return drain(mortal, length);
      default:
        mortal.row_time = random_.between(3ms, 15ms);
        return note("slowdowns", mortal, length + 2s, [&mortal] { mortal.row_time = 20us; });
    }
  }

  void note(const std::string& fault, const lab::sim::Broker& victim, Duration length,
            std::function<void()> undo) {
    sim_.log("run", fmt::format("{}: {} for {} ms", fault, victim.name(), length / 1ms));
    ++outcome_.totals[fault];
    sim_.after(length, std::move(undo));
    calm_at_ = std::max(calm_at_, sim_.now() + length);
  }

  /// The answer is a moment old, so this also waits until no query has changed hands for a while.
  bool is_safe() {
    for (int tries = 0; tries < 20; ++tries) {
      const std::size_t before = handovers_;
      if (world_.console->all_protected() && handovers_ == before) return true;
      sim_.run_for(250ms);
    }
    return false;
  }

  void end_process(lab::sim::Broker& broker, Duration length, bool orderly) {
    if (!broker.running()) return;
    const bool silent = random_.chance(0.3);
    orderly ? broker.shut_down()
            : broker.crash(silent ? lab::sim::Peers::left_waiting : lab::sim::Peers::reset);
    note(orderly ? "shutdowns" : "crashes", broker, length + (orderly ? 2500ms : 0s),
         [&broker] { broker.start(); });
  }

  void partition(const lab::sim::Broker& first, Duration length) {
    std::set<const lab::sim::Broker*> side{&first};
    for (const lab::sim::Broker& broker : sim_.brokers()) {
      if (random_.chance(0.25)) side.insert(&broker);
    }
    auto cut = world_.links;
    std::erase_if(cut, [&](const auto& link) {
      return side.contains(link.first) == side.contains(link.second);
    });
    for (const auto& [from, to] : cut) sim_.cut(*from, *to);
    note("partitions", first, length, [this, cut] {
      for (const auto& [from, to] : cut) sim_.heal(*from, *to);
    });
  }

  void drain(lab::sim::Broker& broker, Duration length) {
    const auto send = [this, &broker](const std::vector<std::string>& arguments) {
      lab::sim::Client& client = sim_.add_client(broker);
      client.on_event = [&client, arguments, sent = false](const client::Event& /*event*/) mutable {
        if (client.connected() && !std::exchange(sent, true)) client.request("drain", arguments);
      };
    };
    send({});
    note("drains", broker, length, [send] { send({"undo", ""}); });
  }

  QueryWorld& world_;
  lab::sim::Simulation& sim_;
  protocol::Random random_;
  Outcome& outcome_;
  bool gentle_;
  Instant calm_at_;
  std::size_t handovers_ = 0;
};

/// Whatever happens, a result that does not say that it is incomplete has its one right value.
void judge(const lab::sim::Inbox& reader, const Results& expected, bool gentle, bool revised,
           Outcome& outcome) {
  const bool gap = std::ranges::count(reader.gaps, GapCause::query_loss, &Gap::cause) > 0;
  const Results results = results_in(reader, revised);
  outcome.totals["results"] += reader.messages.size();
  ++outcome.totals[gap ? "readers that were told of a gap"
                       : "readers that got the undisturbed results"];
  if (gap && gentle) outcome.violations.emplace_back("a gap where exactly once was promised");
  for (const auto& [topic, wanted] : expected) {
    const auto found = results.find(topic);
    const std::multiset<std::string> got =
        found == results.end() ? std::multiset<std::string>() : found->second;
    if (!gap && got != wanted) {
      std::vector<std::string> differences;
      std::ranges::set_symmetric_difference(got, wanted, std::back_inserter(differences));
      outcome.violations.push_back(fmt::format("{} has {} results for {} and no gap; {} differs",
                                               topic, got.size(), wanted.size(),
                                               differences.front()));
    }
    for (const std::string& row : got) {
      const bool marked = row.ends_with(R"("incomplete":true})");
      outcome.totals["results marked as incomplete"] += marked ? 1 : 0;
      // A gap may have taken the revision that would have put it right.
      if (!marked && !(revised && gap) && !wanted.contains(row))
        outcome.violations.push_back(fmt::format("{} has the wrong result {}", topic, row));
    }
  }
}

void wait_for_quiet(QueryWorld& world) {
  const auto count = [&] {
    return world.readers[0]->messages.size() + world.readers[1]->messages.size();
  };
  const auto runs = [](const boost::json::value& query) {
    return query.at("state") == "running" && query.at("lag_ms") == 0;
  };
  for (int tries = 0; tries < 30; ++tries) {
    const std::size_t before = count();
    world.sim.run_for(2s);
    if (count() == before && world.sim.discord().empty() &&
        std::ranges::all_of(world.console->list(), runs))
      return;
  }
  throw std::runtime_error("the queries do not come to rest: " +
                           boost::json::serialize(world.console->list()));
}

}  // namespace

Outcome run_query_seed(const Seed& seed) {
  Outcome outcome;
  try {
    QueryWorld calm(seed);
    calm.start();
    calm.publish_for(storm_length);
    calm.sim.run_for(storm_length);
    wait_for_quiet(calm);
    const Results expected = results_in(*calm.readers[0], seed.edges);

    QueryWorld world(seed);
    QueryStorm storm(world, seed.number, outcome);
    world.sim.on_log = [&](const std::string& line) {
      if (seed.verbose) fmt::print("{}\n", line);
      if (line.find("runs here now") == std::string::npos) return;
      storm.note_handover();
      std::string_view kind = "moves by placement";
      for (const auto& [words, name] : {std::pair("was the backup", "takeovers by a backup"),
                                        {"overtook", "takeovers by speculation"},
                                        {"was split", "halves of splits"},
                                        {"started again", "starts without a backup"},
                                        {"was drained", "moves by a drain"},
                                        {"shut down", "moves at a shutdown"}}) {
        if (line.find(words) != std::string::npos) kind = name;
      }
      ++outcome.totals[std::string(kind)];
    };
    world.start();
    world.publish_for(storm_length);
    storm.run();
    wait_for_quiet(world);
    for (const lab::sim::Inbox* reader : world.readers)
      judge(*reader, expected, storm.gentle(), seed.edges, outcome);
    outcome.totals["gentle storms"] += storm.gentle() ? 1 : 0;
    outcome.digest = world.sim.digest();
  } catch (const std::exception& error) {
    outcome.violations.emplace_back(error.what());
  }
  return outcome;
}

}  // namespace plait::chaos

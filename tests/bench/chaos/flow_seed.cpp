// The story of one seed of back-pressure. Heavy flows run round a cyclic overlay to consumers that
// are slow, pause or die, and some of those publish in turn. Light flows run beside them.
#include <set>

#include "edges.hpp"
#include "lab/sim/flow_judge.hpp"
#include "lab/sim/simulation.hpp"
#include "play.hpp"

namespace plait::chaos {
namespace {

using namespace lab::sim;

struct FlowWorld {
  explicit FlowWorld(std::uint64_t seed) : sim(seed), random(~seed) {
    config::NodeOptions& options = sim.defaults;
    options.clients.window = between(64, 256) * KiB;
    options.clients.buffer = between(256, 1024) * KiB;
    options.qos.spill = between(0, 2) * MiB;
    options.qos.lane_window = between(128, 512) * KiB;
    options.qos.destination_buffer = between(512, 2048) * KiB;
    options.qos.stuck_after = random.between(4s, 12s);
    if (random.chance(0.3)) options.qos.policies = {{.pattern = "#", .budget = 100ms}};

    core = between(1, 6);
    for (std::size_t index = 0; index <= core; ++index) {
      Broker& broker = sim.add_broker(fmt::format("b{}", index));
      if (random.chance(0.5)) broker.disk = std::make_unique<Disk>(random.next());
      if (index < core) sites.push_back(&broker);
    }
    std::set<std::pair<std::size_t, std::size_t>> links;
    for (std::size_t index = 0; index < core; ++index) {
      for (const std::size_t other : {(index + 1) % core, between(0, core - 1)}) {
        if (other != index) links.insert(std::minmax(index, other));
      }
    }
    for (const auto& [a, b] : links) {
      const Duration delay = random.between(200us, 10ms);
      sim.link(sim.brokers()[a], sim.brokers()[b], {.delay = delay});
      longest_way += delay;
    }
    Shape spur{.delay = random.between(1ms, 50ms)};
    if (random.chance(0.5)) spur.rate = {between(2, 8) * 1'000'000};
    sim.link(outpost(), sim.brokers()[0], spur);
  }

  /// The outpost becomes one too.
  void add_edges() {
    Duration longest_hop{};
    attach_edges(sim, random, 1, core, [&](Broker& edge, Broker& hub) {
      if (random.chance(0.5)) edge.disk = std::make_unique<Disk>(random.next());
      const Duration delay = random.between(200us, 10ms);
      sim.link(edge, hub, {.delay = delay});
      longest_hop = std::max(longest_hop, delay);
      sites.push_back(&edge);
    });
    longest_way += 2 * longest_hop;
    make_edge(outpost());
  }

  std::size_t between(std::size_t low, std::size_t high) {
    return low + random.below(high - low + 1);
  }
  Broker& any_site() { return *sites[between(0, sites.size() - 1)]; }
  /// It hangs on the first broker by a link that may be narrow, or be cut. No bystander is there.
  Broker& outpost() { return sim.brokers()[core]; }
  [[nodiscard]] std::string describe() const {
    const config::NodeOptions& options = sim.defaults;
    return fmt::format("{} brokers and an outpost, client_buffer {}, spill {}, stuck_after {} ms",
                       core, options.clients.buffer, options.qos.spill,
                       options.qos.stuck_after / 1ms);
  }

  Simulation sim;
  protocol::Random random;
  std::size_t core = 0;
  /// All but the outpost.
  std::vector<Broker*> sites;
  /// Of any path between two of them.
  Duration longest_way{};
};

class FlowStory {
 public:
  FlowStory(FlowWorld& world, Outcome& outcome)
      : world_(world),
        sim_(world.sim),
        random_(world.random),
        outcome_(outcome),
        stuck_after_(sim_.defaults.qos.stuck_after),
        judge_(stuck_after_) {}

  void run() {
    if (!sim_.converge()) return outcome_.violations.push_back(sim_.discord());
    for (std::size_t count = world_.between(1, 4); count > 0; --count) add_heavy();
    for (std::size_t count = world_.between(2, 4); count > 0; --count) add_bystander();
    sim_.run_for(2s);
    // An edge's link is presumed narrow until a flood has measured it.
    measured_at_ = sim_.now() + (world_.sites.size() > world_.core ? 1s : 0s);
    const Instant end = sim_.now() + random_.between(8s, 20s);
    for (; sim_.now() < end; sim_.run_for(tick)) act(true);
    // Nothing but the brokers' own timers ends a wait for the dead.
    for (const Instant limit = sim_.now() + 5min; !flushed(); sim_.run_for(tick)) {
      if (sim_.now() > limit) return outcome_.violations.push_back({"a publisher waits for ever"});
      act(false);
    }
    for (Consumer& consumer : consumers_) resume(consumer);
    sim_.heal(world_.outpost(), sim_.brokers()[0]);
    sim_.run_for(2s);
    for (const Instant limit = sim_.now() + 2min; !judge_.settled() && sim_.now() < limit;
         sim_.run_for(250ms))
      collect();
    collect();
    outcome_.violations = judge_.audit();
    count();
  }

 private:
  static constexpr Duration tick = 20ms;
  enum class Habit : std::uint8_t { prompt, slow, pausing, dying };

  struct Source {
    FlowJudge::Flow flow;
    std::string prefix;
    Client* sdk = nullptr;
    MqttClient* mqtt = nullptr;
    std::size_t topics = 1;
    std::size_t size = 20;
    std::size_t per_tick = 1;
    bool heavy = false;

    [[nodiscard]] std::size_t waiting() const {
      return sdk != nullptr ? sdk->unacknowledged() : mqtt->unfinished();
    }
  };
  struct Consumer {
    FlowJudge::Reader reader;
    Habit habit;
    bool at_outpost;
    Client* sdk = nullptr;
    const Inbox* inbox = nullptr;
    MqttClient* mqtt = nullptr;
    std::size_t collected = 0;
    Instant next_change = never;
    bool stopped = false;
  };

  Source& add_source(std::string prefix, Client* sdk) {
    Source& source = sources_.emplace_back(Source{judge_.add_flow(), std::move(prefix), sdk});
    if (sdk == nullptr && random_.chance(0.3)) {
      source.mqtt = &sim_.add_mqtt_client(world_.any_site(),
                                          {.lasting = false, .keep_alive = 0s, .window = 200});
    } else if (sdk == nullptr) {
      source.sdk = &sim_.add_client(world_.any_site());
    }
    return source;
  }

  Consumer& add_consumer(const Source& source, FlowJudge::Reader reader, Habit habit, Broker& site,
                         const std::string& group = {}) {
    Consumer& consumer =
        consumers_.emplace_back(Consumer{reader, habit, &site == &world_.outpost()});
    const std::string pattern = source.prefix + "/#";
    if (habit != Habit::slow && group.empty() && random_.chance(0.3)) {
      consumer.mqtt = &sim_.add_mqtt_client(site, {.keep_alive = 0s, .receive_maximum = 100});
      consumer.mqtt->subscribe(pattern);
    } else {
      consumer.sdk = &sim_.add_client(site);
      Inbox& inbox =
          consumer.sdk->subscribe({.pattern = pattern,
                                   .filter = random_.chance(0.3) ? "nothing IS NULL" : "",
                                   .group = group});
      inbox.on_message = [this, reader](const Message& message) {
        judge_.delivered(reader, std::string(message.topic()),
                         std::stoul(std::string(message.payload().substr(0, 12))), sim_.now());
      };
      consumer.inbox = &inbox;
    }
    if (habit == Habit::slow) consumer.sdk->set_pace(world_.between(100, 400) * KiB);
    if (habit >= Habit::pausing) consumer.next_change = sim_.now() + random_.between(2s, 8s);
    return consumer;
  }

  void add_heavy() {
    // A consumer that publishes too closes a cycle of waiting.
    Client* relay = !consumers_.empty() && !consumers_.back().at_outpost && random_.chance(0.4)
                        ? consumers_.back().sdk
                        : nullptr;
    Source& source = add_source(fmt::format("heavy{}", sources_.size()), relay);
    source.heavy = true;
    source.topics = random_.chance(0.6) ? 1 : world_.between(2, 300);
    source.size = world_.between(500, 8000);
    source.per_tick = world_.between(10, 40) * KiB / source.size;
    if (random_.chance(0.2)) {
      const auto reader = judge_.add_reader(source.flow, "the group on " + source.prefix, {}, true);
      for (std::size_t count = world_.between(1, 3); count > 0; --count)
        add_consumer(source, reader, Habit::slow, world_.any_site(), "workers");
    }
    for (std::size_t count = world_.between(1, 3); count > 0; --count) {
      const auto habit = static_cast<Habit>(world_.between(0, 3));
      const auto name = fmt::format("reader {} of {}", consumers_.size(), source.prefix);
      add_consumer(source, judge_.add_reader(source.flow, name, {}), habit,
                   random_.chance(0.25) ? world_.outpost() : world_.any_site());
    }
  }

  void add_bystander() {
    // The other topic of a client that floods.
    Client* flooder = random_.chance(0.3) ? sources_.front().sdk : nullptr;
    const Source& source = add_source(fmt::format("light{}", sources_.size()), flooder);
    Duration in_time = world_.longest_way + 25ms;
    // A flood of many topics has one lane for them all, in which this may follow a full window.
    if (flooder != nullptr && sources_.front().topics > 1)
      in_time +=
          2 * world_.longest_way * (2 * protocol::publish_window / sim_.defaults.qos.lane_window);
    const auto name = fmt::format(
        "the {} on {}", flooder != nullptr ? "flooder's reader" : "bystander", source.prefix);
    add_consumer(source, judge_.add_reader(source.flow, name, in_time), Habit::prompt,
                 world_.any_site());
  }

  void act(bool flooding) {
    for (Source& source : sources_) {
      if (source.heavy && (!flooding || source.waiting() * source.size > 2 * MiB)) continue;
      if (!flooding && !random_.chance(0.1)) continue;
      if (!source.heavy && sim_.now() < measured_at_) continue;
      for (std::size_t count = 0; count < source.per_tick; ++count) {
        Bytes payload = fmt::format("{} ", judge_.published(source.flow, sim_.now()));
        payload.resize(source.size, '.');
        const std::string topic = fmt::format("{}/{}", source.prefix, random_.below(source.topics));
        source.sdk != nullptr ? source.sdk->publish(topic, payload)
                              : void(source.mqtt->publish(topic, payload));
      }
    }
    for (Consumer& consumer : consumers_) {
      if (sim_.now() >= consumer.next_change) consumer.stopped ? resume(consumer) : stop(consumer);
    }
    if (flooding && sim_.now() >= cut_after_ && random_.chance(0.001)) cut_outpost();
    collect();
  }

  void stop(Consumer& consumer) {
    consumer.stopped = true;
    consumer.sdk != nullptr ? consumer.sdk->set_pace(0)
                            : consumer.mqtt->hold_acknowledgements(true);
    const bool dies = consumer.habit == Habit::dying;
    consumer.next_change =
        dies ? never : sim_.now() + random_.between(100ms, stuck_after_ - 1500ms);
    // Its broker cannot tell that it had only just begun to wait.
    judge_.stopped(consumer.reader, sim_.now() - 500ms, dies ? never - 1h : consumer.next_change);
    ++outcome_.totals[dies ? "consumers that died" : "pauses"];
  }

  void resume(Consumer& consumer) {
    consumer.stopped = false;
    consumer.sdk != nullptr ? consumer.sdk->set_pace(std::nullopt)
                            : consumer.mqtt->hold_acknowledgements(false);
    consumer.next_change = sim_.now() + random_.between(1s, 4s);
  }

  void cut_outpost() {
    const Duration length = random_.between(500ms, 2 * stuck_after_);
    // Finding the way again takes time too.
    const Duration outage = length + (length < sim_.defaults.overlay.down_after - 1s ? 1s : 6s);
    cut_after_ = sim_.now() + outage + 5s;
    sim_.cut(world_.outpost(), sim_.brokers()[0]);
    sim_.after(length, [this] { sim_.heal(world_.outpost(), sim_.brokers()[0]); });
    for (const Consumer& consumer : consumers_) {
      if (consumer.at_outpost)
        judge_.stopped(consumer.reader, sim_.now() - 500ms, sim_.now() + outage);
    }
    ++outcome_.totals["cuts"];
  }

  void collect() {
    for (Consumer& consumer : consumers_) {
      const auto is_loss = [](const Gap& gap) { return gap.cause != GapCause::unreachable; };
      if (consumer.sdk != nullptr ? std::ranges::any_of(consumer.inbox->gaps, is_loss)
                                  : !consumer.mqtt->gaps().empty())
        judge_.gap(consumer.reader, sim_.now());
      for (; consumer.mqtt != nullptr && consumer.collected < consumer.mqtt->received().size();
           ++consumer.collected) {
        const MqttClient::Received& message = consumer.mqtt->received()[consumer.collected];
        if (!message.duplicate)
          judge_.delivered(consumer.reader, message.topic,
                           std::stoul(message.payload.substr(0, 12)), message.time);
      }
    }
  }

  [[nodiscard]] bool flushed() const {
    return std::ranges::all_of(
        sources_, [](const Source& source) { return !source.heavy || source.waiting() <= 1; });
  }

  void count() {
    auto& totals = outcome_.totals;
    totals["messages lost with a gap"] += judge_.missing();
    for (Broker& broker : sim_.brokers()) {
      const Status status = broker.status();
      for (const char* name : {"published", "delivered", "spilled", "clients_cut_off"})
        totals[fmt::format("counter {}", name)] += status.counters.at(name);
      totals["brokers that held publishers back"] += broker.logged("holds back") ? 1 : 0;
    }
    totals["virtual seconds"] += sim_.elapsed() / 1s;
  }

  FlowWorld& world_;
  Simulation& sim_;
  protocol::Random& random_;
  Outcome& outcome_;
  Duration stuck_after_;
  FlowJudge judge_;
  std::deque<Source> sources_;
  std::deque<Consumer> consumers_;
  Instant cut_after_;
  Instant measured_at_;
};

}  // namespace

Outcome run_flow_seed(const Seed& seed) {
  return play<FlowWorld, FlowStory>(seed);
}

}  // namespace plait::chaos

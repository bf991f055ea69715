// The story of one seed of a work queue. Jobs are published at every site, and some are refused,
// forgotten or deadly. Members and brokers die, and the overlay is cut in two. In the end every job
// that was acknowledged to its publisher is done or a dead letter.
#include <set>

#include <boost/json/parse.hpp>

#include "edges.hpp"
#include "play.hpp"

namespace plait::chaos {
namespace {

using namespace lab::sim;

struct QueueWorld {
  /// In a calm world nothing fails but jobs, so none may be done twice. In a deadly one members
  /// die of jobs and of nothing else, so no other job may become a dead letter.
  enum class Mood : std::uint8_t { calm, deadly, stormy };

  explicit QueueWorld(std::uint64_t seed)
      : sim(seed),
        random(~seed),
        mood(static_cast<Mood>(std::min<std::size_t>(2, random.below(8)))) {
    const std::size_t size = mood == Mood::stormy ? 2 + random.below(4) : 1 + random.below(4);
    policy.copies = size > 2 ? 1 + random.below(2) : 1;
    policy.ack_timeout = random.between(3s, 8s);
    policy.max_deliveries = 3 + random.below(4);
    sim.defaults.overlay.forget_after = random.between(10s, 60s);
    for (std::size_t index = 0; index < size; ++index) {
      Broker& broker = sim.add_broker(fmt::format("b{}", index));
      if (index >= 3 && random.chance(0.5)) continue;
      broker.disk = std::make_unique<Disk>(random.next());
      broker.options.qos.policies = {policy};
    }
    for (std::size_t index = 0; index < size; ++index) {
      for (const std::size_t other : {(index + 1) % size, random.below(size)}) {
        if (other != index) links.insert(std::minmax(index, other));
      }
    }
    for (const auto& [a, b] : links)
      sim.link(sim.brokers()[a], sim.brokers()[b], {.delay = random.between(200us, 60ms)});
  }

  Broker& any_site() { return sim.brokers()[random.below(sim.brokers().size())]; }
  [[nodiscard]] std::string describe() const {
    return fmt::format("mood {}, {} links, copies {}, max_deliveries {}", static_cast<int>(mood),
                       links.size(), policy.copies, policy.max_deliveries);
  }

  void add_edges() {
    attach_edges(sim, random, 3, sim.brokers().size(), [&](Broker& edge, Broker& hub) {
      if (!edge.disk) edge.disk = std::make_unique<Disk>(random.next());
      if (!hub.disk) hub.disk = std::make_unique<Disk>(random.next());
      hub.options.qos.policies = {policy};
      sim.link(edge, hub, {.delay = random.between(200us, 60ms)});
      links.emplace(std::stoul(hub.name().substr(1)), sim.brokers().size() - 1);
    });
  }

  Simulation sim;
  protocol::Random random;
  Mood mood;
  qos::Policy policy{.pattern = "jobs/#", .delivery = qos::Delivery::durable};
  std::set<std::pair<std::size_t, std::size_t>> links;
};

class QueueStory {
 public:
  QueueStory(QueueWorld& world, Outcome& outcome)
      : world_(world), sim_(world.sim), random_(world.random), outcome_(outcome) {}

  void run() {
    if (!sim_.converge()) return violate(sim_.discord());
    sim_.run_for(1s);
    begin();
    for (const Instant end = sim_.now() + random_.between(15s, 40s); sim_.now() < end;
         sim_.run_for(tick)) {
      publish();
      if (world_.mood == Mood::stormy && random_.chance(0.02)) strike();
      tend();
    }
    for (const Instant limit = sim_.now() + 10min; !settled() && sim_.now() < limit;
         sim_.run_for(250ms))
      tend();
    judge();
  }

 private:
  using Mood = QueueWorld::Mood;
  static constexpr Duration tick = 50ms;
  enum class Nature : std::uint8_t { plain, refused_once, forgotten_once, deadly };

  struct Job {
    Nature nature;
    bool acknowledged = false;
    bool failed = false;
    std::size_t done = 0;
    bool dead = false;
  };
  /// A process that works through its jobs in order, and is started again when it dies.
  struct Worker {
    std::string filter;
    Duration job_time;
    Client* client = nullptr;
    Inbox* inbox = nullptr;
    Instant busy_until{};
    Instant start_at{};
  };

  void violate(std::string what) { outcome_.violations.push_back(std::move(what)); }
  Job& job_of(std::string_view payload) {
    return jobs_.at(boost::json::parse(payload).at("n").to_number<std::size_t>());
  }

  void begin() {
    const bool filtered = random_.chance(0.3);
    for (std::size_t index = 0, count = 2 + random_.below(4); index < count; ++index) {
      const std::array filters{"n % 3 <> 0", "n % 3 <> 1", ""};
      start(workers_.emplace_back(
          Worker{filtered ? filters.at(index % 3) : "", random_.between(100us, 20ms)}));
    }
    if (random_.chance(0.5)) {
      device_ = &sim_.add_mqtt_client(world_.any_site(), {.receive_maximum = 10});
      device_->subscribe("$share/g/jobs/#", random_.chance(0.5) ? 1 : 2);
      device_->refuses = [this](const MqttMessage& message) {
        Job& job = job_of(message.payload);
        const bool refuses = job.nature == Nature::deadly;
        job.done += refuses ? 0 : 1;
        return refuses;
      };
    }
    const auto has_joined = [](const Worker& each) { return each.inbox->confirmation.has_value(); };
    if (!sim_.run_until([&] { return std::ranges::all_of(workers_, has_joined); }))
      violate("a member is never confirmed");
    for (const Broker& broker : sim_.brokers()) {
      if (broker.disk) publishers_.push_back(&sim_.add_client(broker));
    }
    Inbox& dead =
        sim_.add_client(world_.any_site())
            .subscribe(client::SubscriptionSpec{.pattern = "$dead/g/#", .from = "earliest"});
    dead.on_message = [this](const Message& letter) { job_of(letter.payload()).dead = true; };
  }

  void start(Worker& worker) {
    Client& client = sim_.add_client({&world_.any_site(), &world_.any_site()});
    worker.client = &client;
    worker.inbox = &client.subscribe(
        {.pattern = "jobs/#", .filter = worker.filter, .group = "g", .settles = true});
    inboxes_.push_back(worker.inbox);
    worker.inbox->on_message = [this, &worker, &client](const Message& message) {
      worker.busy_until = std::max(worker.busy_until, sim_.now()) + worker.job_time;
      sim_.after(worker.busy_until - sim_.now(), [this, &worker, &client, message] {
        if (worker.client == &client) work(worker, message);
      });
    };
  }

  void work(Worker& worker, const Message& message) {
    Job& job = job_of(message.payload());
    if (job.nature == Nature::deadly) return kill(worker, "members killed by jobs");
    if (job.nature == Nature::plain || std::exchange(job.failed, true)) {
      ++job.done;
      worker.client->settle(message, {});
    } else if (job.nature == Nature::refused_once) {
      worker.client->settle(message, {wire::Verdict::refused});
    } else {
      worker.client->demand(*worker.inbox);
    }
  }

  void kill(Worker& worker, const std::string& why) {
    if (worker.client == nullptr) return;
    std::exchange(worker.client, nullptr)
        ->kill(random_.chance(0.8) ? Peers::reset : Peers::left_waiting);
    worker.start_at = sim_.now() + random_.between(0s, 3s);
    ++outcome_.totals[why];
  }

  void tend() {
    for (Worker& worker : workers_) {
      if (worker.client == nullptr && sim_.now() >= worker.start_at) start(worker);
    }
  }

  void publish() {
    Client& publisher = *publishers_[random_.below(publishers_.size())];
    for (std::size_t count = random_.below(random_.chance(0.02) ? 300 : 6); count > 0; --count) {
      Nature nature = Nature::plain;
      if (random_.chance(0.01)) nature = Nature::refused_once;
      if (world_.mood == Mood::stormy && random_.chance(0.003)) nature = Nature::forgotten_once;
      if (world_.mood != Mood::calm && random_.chance(0.001)) nature = Nature::deadly;
      const std::size_t number = jobs_.size();
      jobs_.push_back({nature});
      publisher.publish("jobs/x", fmt::format(R"({{"n":{}}})", number), {},
                        [this, number](auto /*brokers*/) { jobs_[number].acknowledged = true; });
    }
    publisher.on_event = [this](const client::Event& event) {
      if (const auto* refused = std::get_if<client::PublishRefused>(&event))
        refused_ += refused->count;
    };
  }

  void strike() {
    Broker& broker = world_.any_site();
    const Duration length = random_.between(100ms, random_.chance(0.2) ? 40s : 6s);
    const auto restart = [&broker] { broker.start(); };
    const std::uint64_t kind = random_.below(6);
    if (kind == 0) return kill(workers_[random_.below(workers_.size())], "members killed");
    if (kind == 1 && broker.running()) {
      broker.crash(random_.chance(0.7) ? Peers::reset : Peers::left_waiting);
      sim_.after(length, restart);
      ++outcome_.totals["brokers killed"];
    } else if (kind == 2 && broker.running()) {
      broker.shut_down();
      sim_.after(length + 10s, restart);
      ++outcome_.totals["brokers shut down"];
    } else if (kind == 3 && broker.running()) {
      broker.pause(std::min<Duration>(length, 5s));
      ++outcome_.totals["brokers paused"];
    } else if (kind > 3) {
      const std::uint64_t side = 1 + random_.below((1U << sim_.brokers().size()) - 2);
      for (const auto& [a, b] : world_.links) {
        if (((side >> a) & 1U) == ((side >> b) & 1U)) continue;
        Broker& one = sim_.brokers()[a];
        Broker& other = sim_.brokers()[b];
        sim_.cut(one, other);
        sim_.after(length, [this, &one, &other] { sim_.heal(one, other); });
      }
      ++outcome_.totals["partitions"];
    }
    healed_at_ = std::max(healed_at_, sim_.now() + length + 10s);
  }

  [[nodiscard]] std::size_t unfinished() const {
    return std::ranges::count_if(jobs_, [](const Job& job) { return job.done == 0 && !job.dead; });
  }

  /// A publisher is not told which of its jobs were refused, so the queue has to be empty as well.
  bool settled() {
    if (sim_.now() < healed_at_ || unfinished() > refused_ || !sim_.discord().empty() ||
        !std::ranges::all_of(jobs_, &Job::acknowledged))
      return false;
    Client& asker = *publishers_.front();
    report_.clear();
    asker.on_event = [this](const client::Event& event) {
      if (const auto* answer = std::get_if<client::Answered>(&event)) report_ = answer->text;
    };
    asker.request("group list", {});
    return sim_.run_until([&] { return !report_.empty(); }) &&
           report_.find(R"("backlog":0,"counting":false)") != std::string::npos;
  }

  void judge() {
    if (!settled()) {
      violate(fmt::format("{} jobs are neither done nor dead, and {} were refused: {}",
                          unfinished(), refused_, report_));
    }
    auto& totals = outcome_.totals;
    for (std::size_t number = 0; number < jobs_.size(); ++number) {
      const Job& job = jobs_[number];
      if (world_.mood == Mood::calm && job.done > 1)
        violate(fmt::format("job {} is repeated with no fault", number));
      if (world_.mood != Mood::stormy && job.dead && job.nature == Nature::plain)
        violate(fmt::format("job {} is a dead letter through no fault of its own", number));
      totals["jobs done"] += job.done > 0 ? 1 : 0;
      totals["jobs repeated"] += job.done > 1 ? 1 : 0;
      totals["dead letters"] += job.dead ? 1 : 0;
    }
    // A broker that starts without a store may not know yet that the topic is durable.
    const bool all_know = publishers_.size() == sim_.brokers().size();
    for (const Inbox* inbox : inboxes_) {
      for (const Gap& gap : inbox->gaps) {
        if (gap.cause != GapCause::unreachable && (all_know || gap.cause == GapCause::retention))
          violate("a member has a gap: " + to_string(gap));
      }
    }
    if (device_ != nullptr && !device_->violations().empty())
      violate(device_->violations().front());
    totals["publishes refused"] += refused_;
    totals["calm seeds"] += world_.mood == Mood::calm ? 1 : 0;
    totals["virtual seconds"] += sim_.elapsed() / 1s;
  }

  QueueWorld& world_;
  Simulation& sim_;
  protocol::Random& random_;
  Outcome& outcome_;
  std::deque<Job> jobs_;
  std::deque<Worker> workers_;
  std::vector<const Inbox*> inboxes_;
  std::vector<Client*> publishers_;
  MqttClient* device_ = nullptr;
  std::size_t refused_ = 0;
  Instant healed_at_;
  std::string report_;
};

}  // namespace

Outcome run_queue_seed(const Seed& seed) {
  return play<QueueWorld, QueueStory>(seed);
}

}  // namespace plait::chaos

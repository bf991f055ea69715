#include <csignal>
#include <mutex>
#include <random>
#include <sstream>

#include <fmt/format.h>
#include <unistd.h>

#include "parts.hpp"
#include "protocol/base/random.hpp"

namespace plait::queue_bench {
namespace {

constexpr std::array sites{"a", "b", "c"};
/// One job in this many is refused at every try.
constexpr std::uint64_t hopeless_every = 997;

/// Worker processes, and how often they and the dead letters have had each job.
class Shop {
 public:
  explicit Shop(lab::Cluster& cluster) : cluster_(cluster), undertaker_(options_for(1)) {
    for (std::size_t index = 0; index < workers_.size(); ++index) start(index);
    const auto bury = [this](const Message& letter) {
      const std::scoped_lock lock(mutex_);
      dead_.insert(std::stoull(std::string(letter.payload())));
    };
    letters_ = undertaker_.subscribe("$dead/workers/#", bury,
                                     {.on_gap = [](const Gap&) {}, .from = "earliest"});
  }

  [[nodiscard]] ClientOptions options_for(std::size_t first) const {
    ClientOptions options{.brokers = {}};
    for (std::size_t step = 0; step < sites.size(); ++step)
      options.brokers.push_back(cluster_.broker(sites.at((first + step) % sites.size())).address());
    return options;
  }

  void kill(std::size_t index) {
    Worker& worker = workers_.at(index % workers_.size());
    worker.process->signal(SIGKILL);
    worker.process->wait();
    collect();
    start(index % workers_.size());
  }

  /// Whether all jobs in the range are done or dead.
  bool finished(std::uint64_t first, std::uint64_t end) {
    collect();
    done_.resize(std::max<std::size_t>(done_.size(), end));
    const std::scoped_lock lock(mutex_);
    while (first < end && (done_[first] > 0 || dead_.contains(first))) ++first;
    return first == end;
  }

  std::uint64_t repeats = 0;
  std::size_t dead() {
    const std::scoped_lock lock(mutex_);
    return dead_.size();
  }

 private:
  struct Worker {
    std::unique_ptr<lab::Process> process;
    std::size_t read = 0;
  };

  void start(std::size_t index) {
    lab::Command command{{lab::own_executable(), "work"}};
    std::ranges::copy(options_for(index).brokers, std::back_inserter(command.arguments));
    workers_.at(index) = {std::make_unique<lab::Process>(command)};
    if (!workers_.at(index).process->logs("joined"))
      throw std::runtime_error("a worker did not join: " + workers_.at(index).process->errors());
  }

  void collect() {
    for (Worker& worker : workers_) {
      const std::string output = worker.process->output();
      const std::size_t end = output.rfind('\n') + 1;
      std::istringstream lines(output.substr(worker.read, end - worker.read));
      worker.read = end;
      for (std::uint64_t job = 0; lines >> job;) {
        done_.resize(std::max<std::size_t>(done_.size(), job + 1));
        repeats += done_[job]++ > 0 ? 1 : 0;
      }
    }
  }

  lab::Cluster& cluster_;
  std::array<Worker, 4> workers_;
  std::vector<std::uint32_t> done_;
  std::mutex mutex_;
  std::set<std::uint64_t> dead_;
  Client undertaker_;
  Subscription letters_;
};

}  // namespace

void work(const std::vector<std::string>& brokers) {
  Client client({.brokers = brokers});
  Subscription jobs = client.subscribe("jobs", {.on_gap = [](const Gap&) {}, .group = "workers"});
  if (jobs.wait_confirmed()) fmt::print(stderr, "joined\n");
  while (const std::optional<Message> job = jobs.next()) {
    const std::string line = fmt::format("{}\n", job->payload());
    if (std::stoull(line) % hopeless_every == 0) {
      job->refuse("hopeless");
    } else if (::write(STDOUT_FILENO, line.data(), line.size()) != std::ssize(line)) {
      throw std::runtime_error("a worker cannot write");
    }
  }
}

void kills(std::uint64_t rounds) {
  lab::Cluster cluster(
      PLAIT_EXECUTABLE,
      {{"a", "b", "c"}, {{"a", "b", 1ms, 1ms}, {"b", "c", 1ms, 1ms}, {"a", "c", 1ms, 1ms}}},
      "[[topic]]\npattern = 'jobs'\ndelivery = 'durable'\ncopies = 2\nmax_deliveries = 2");
  for (const std::string_view site : sites)
    cluster.broker(site).add_top_settings("data_dir = 'data'");
  cluster.start();
  Shop shop(cluster);
  Client publisher(cluster.broker("a").address());
  const std::uint64_t seed = std::random_device()();
  protocol::Random random(seed);
  std::uint64_t published = 0;
  const auto load = [&] {
    for (const Instant end = steady_clock::now() + random.between(20ms, 200ms);
         steady_clock::now() < end; std::this_thread::sleep_for(1ms)) {
      for (int left = 30; left > 0; --left) publisher.publish("jobs", std::to_string(published++));
    }
  };
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const std::uint64_t first = published;
    const std::uint64_t repeats = shop.repeats;
    const bool kills_worker = round % 2 == 1;
    const bool kills_broker = round % 4 >= 2;
    load();
    lab::BrokerProcess& victim = cluster.broker(sites.at(random.below(sites.size())));
    if (kills_worker) shop.kill(random.next());
    if (kills_broker) victim.kill();
    load();
    if (kills_broker) victim.start();
    const auto is_empty = [&] {
      const boost::json::value queue = show_queue(publisher);
      return queue.at("state") == "running" && queue.at("counting") == false &&
             queue.at("backlog") == 0 && !queue.at("backup").is_null();
    };
    if (!publisher.flush(lab::default_timeout) || !cluster.converges() ||
        !lab::eventually([&] { return shop.finished(first, published) && is_empty(); }, 1min)) {
      throw std::runtime_error(
          fmt::format("round {} of seed {} leaves jobs neither done nor dead: {}", round, seed,
                      publisher.request("group list")));
    }
    shop.finished(first, published);
    if (!kills_worker && !kills_broker && shop.repeats > repeats)
      throw std::runtime_error(
          fmt::format("round {} of seed {} repeats jobs with no fault", round, seed));
  }
  fmt::print(
      "{} rounds: all {} jobs were done, or among the {} dead letters; {} were repeated, none in a "
      "round with no fault\n",
      rounds, published, shop.dead(), shop.repeats);
}

}  // namespace plait::queue_bench

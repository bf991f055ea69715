#include <atomic>
#include <thread>

#include "cli/bench/nats_connection.hpp"
#include "cli/bench/servers.hpp"
#include "parts.hpp"

namespace plait::queue_bench {
namespace {

constexpr std::size_t workers = 8;
constexpr std::size_t job_size = 128;

double rate_since(Instant start, std::uint64_t count) {
  return static_cast<double>(count) / protocol::to_seconds(steady_clock::now() - start);
}

/// A broker with a work queue that has no member.
class LoneQueue : public lab::BrokerProcess {
 public:
  LoneQueue() : BrokerProcess(PLAIT_EXECUTABLE, "a") {
    add_top_settings("data_dir = 'data'");
    add_settings("[[topic]]\npattern = 'jobs'\ndelivery = 'durable'\n[timing]\njoin_wait = 0");
    start();
    if (!Client(address()).subscribe("jobs", {.group = "workers"}).wait_confirmed())
      throw std::runtime_error("no confirmation");
  }

  void fill(std::uint64_t jobs) const {
    Client client(address());
    const std::string payload(job_size, 'x');
    for (; jobs > 0; --jobs) client.publish("jobs", payload);
    if (!client.flush(1min)) throw std::runtime_error("the jobs were not stored");
  }

  void await_backlog(std::uint64_t jobs) const {
    Client client(address());
    const auto has_it = [&] {
      const boost::json::value queue = show_queue(client);
      return queue.at("state") == "running" && queue.at("counting") == false &&
             queue.at("backlog") == jobs;
    };
    if (!lab::eventually(has_it, 2min))
      throw std::runtime_error("the backlog is wrong: " + client.request("group list"));
  }

  /// Returns jobs a second, up to when the queue has every acknowledgement.
  [[nodiscard]] double drain(std::uint64_t jobs) const {
    std::atomic<std::uint64_t> done = 0;
    std::vector<Client> clients;
    std::vector<Subscription> members;
    clients.reserve(workers);
    for (std::size_t count = 0; count < workers; ++count) clients.emplace_back(address());
    const Instant start = steady_clock::now();
    members.reserve(workers);
    for (Client& client : clients) {
      members.push_back(
          client.subscribe("jobs", [&](const Message& /*job*/) { ++done; }, {.group = "workers"}));
    }
    if (lab::eventually([&] { return done >= jobs; }, 5min)) await_backlog(0);
    const double rate = rate_since(start, jobs);
    if (done != jobs) throw std::runtime_error(fmt::format("{} of {} jobs", done.load(), jobs));
    return rate;
  }
};

/// A stream in files, and one durable pull consumer with explicit acknowledgements.
class JetStream {
 public:
  explicit JetStream(std::uint64_t jobs) {
    if (!server_.logs("Server is ready")) throw std::runtime_error("nats-server did not start");
    control_.emplace(port_.number(), "SUB answer 1\r\n");
    call("STREAM.CREATE.s", R"({"name":"s","subjects":["t"],"storage":"file"})");
    call("CONSUMER.DURABLE.CREATE.s.c",
         R"({"stream_name":"s","config":{"durable_name":"c","ack_policy":"explicit",)"
         R"("max_ack_pending":-1}})");
    std::string burst;
    for (std::uint64_t sent = 0; sent < jobs;) {
      burst.clear();
      for (; sent < jobs && burst.size() < 1 * MiB; ++sent)
        cli::put_nats_message(burst, "t", std::string(job_size, 'x'));
      control_->write(burst);
      if (!lab::eventually(
              [&] { return call("STREAM.INFO.s").at("state").at("messages") == sent; }))
        throw std::runtime_error("JetStream did not store the jobs");
    }
  }

  /// Each worker fetches `batch` at a time, a batch ahead, and writes its acknowledgements
  /// together.
  double drain(std::uint64_t jobs, std::size_t batch) {
    std::atomic<std::uint64_t> done = 0;
    const std::string request = std::to_string(batch);
    const auto work = [&](std::size_t index) {
      cli::NatsConnection connection(port_.number(), fmt::format("SUB w{} 1\r\n", index));
      const std::string fetch = fmt::format("PUB $JS.API.CONSUMER.MSG.NEXT.s.c w{} {}\r\n{}\r\n",
                                            index, request.size(), request);
      std::string out = fetch + fetch;
      for (std::size_t got = 0; done < jobs;) {
        connection.write(std::exchange(out, {}));
        for (Duration wait = 20ms; out.size() < 64 * KiB && connection.next_payload(wait);
             wait = 0s) {
          cli::put_nats_message(out, connection.reply_subject(), "");
          if (++got % batch == 0) out += fetch;
          ++done;
        }
      }
      connection.write(out);
    };
    const Instant start = steady_clock::now();
    {
      std::vector<std::jthread> threads;
      threads.reserve(workers);
      for (std::size_t index = 0; index < workers; ++index) threads.emplace_back(work, index);
    }
    if (!lab::eventually([&] { return call("CONSUMER.INFO.s.c").at("num_ack_pending") == 0; },
                         2min))
      throw std::runtime_error("JetStream lacks acknowledgements");
    return rate_since(start, jobs);
  }

 private:
  boost::json::value call(std::string_view api, std::string_view body = {}) {
    control_->write(fmt::format("PUB $JS.API.{} answer {}\r\n{}\r\n", api, body.size(), body));
    const std::string_view answer = control_->next_payload(1min).value_or("error");
    if (answer.find("error") != std::string_view::npos)
      throw std::runtime_error(fmt::format("JetStream says {}", answer));
    return boost::json::parse(answer);
  }

  lab::TempDir folder_;
  lab::ReservedPort port_;
  lab::Process server_{{{cli::find_nats_server(), "-js", "-sd", folder_.path(), "-a", "127.0.0.1",
                         "-p", std::to_string(port_.number())}}};
  std::optional<cli::NatsConnection> control_;
};

}  // namespace

void jetstream(std::uint64_t jobs) {
  std::array<double, 3> ratios{};
  fmt::print("acknowledged a second: Plait  JetStream by 100  by 1000  ratio to the better\n");
  for (double& ratio : ratios) {
    const LoneQueue queue;
    queue.fill(jobs);
    const double ours = queue.drain(jobs);
    const double small = JetStream(jobs).drain(jobs, 100);
    const double large = JetStream(jobs).drain(jobs, 1000);
    ratio = ours / std::max(small, large);
    fmt::print("{:28.0f}{:18.0f}{:9.0f}{:7.1f}\n", ours, small, large, ratio);
  }
  std::ranges::sort(ratios);
  fmt::print("median ratio: {:.1f}\n", ratios[1]);
}

void memory(std::uint64_t jobs) {
  for (const std::uint64_t backlog : {jobs / 10, jobs}) {
    LoneQueue queue;
    const auto mebibytes = [](std::size_t bytes) { return static_cast<double>(bytes) / MiB; };
    queue.fill(backlog);
    queue.await_backlog(backlog);
    const double filled = mebibytes(queue.process().resident_memory());
    queue.stop();
    queue.start();
    queue.await_backlog(backlog);
    const double restarted = mebibytes(queue.process().resident_memory());
    std::ignore = queue.drain(backlog);
    fmt::print(
        "{:9} jobs: {:.1f} MiB resident, {:.1f} after a restart, at most {:.1f} in draining\n",
        backlog, filled, restarted, mebibytes(queue.process().peak_memory()));
  }
}

}  // namespace plait::queue_bench

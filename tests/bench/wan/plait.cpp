#include "wan/plait.hpp"

#include <set>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "wan/broker_pipe.hpp"

namespace plait::wan_bench {

faults::Setup Plait::setup_for(const Run& run, faults::Layout layout, Duration budget) {
  return {.medium = faults::Medium::packets,
          .budget = budget,
          .rate_declared = false,
          .layout = std::move(layout),
          .tls = true,
          .seed = run.seed,
          .executable = run.executable};
}

Plait::Plait(const Run& run, const faults::Setup& setup)
    : testbed_(setup),
      on_packets_(setup.medium == faults::Medium::packets),
      verbose_(run.verbose) {}

std::unique_ptr<Pipe> Plait::open(std::string_view topic) {
  const auto server = [this](std::size_t site) {
    return BrokerPipe::Server{on_packets_ ? network().file(site) : std::filesystem::path(),
                              testbed_.brokers()[site].port()};
  };
  return std::make_unique<BrokerPipe>(peers::Side::plait, topic, server(0),
                                      server(testbed_.brokers().size() - 1));
}

std::string Plait::remark() {
  const boost::json::value status = testbed_.status('a');
  std::set<std::string> transports;
  for (const boost::json::value& link : status.at("links").as_array()) {
    const auto* transport = link.as_object().if_contains("transport");
    if (transport != nullptr && transport->is_string() && link.at("from") == "a")
      transports.emplace(transport->as_string());
  }
  std::string text = transports.empty() ? "" : fmt::format("; {}", fmt::join(transports, " and "));
  for (char site = 'a'; verbose_ && site <= testbed_.last_site(); ++site) {
    text += fmt::format("\n{}\n{}", serialize(testbed_.status(site)),
                        testbed_.broker(site).process().errors());
  }
  return text;
}

std::vector<Duration> Plait::cpu_times() {
  std::vector<Duration> times;
  for (lab::BrokerProcess& broker : testbed_.brokers())
    times.push_back(broker.process().cpu_time());
  return times;
}

std::unique_ptr<System> start_system(const Run& run, const faults::Layout& layout, Duration budget,
                                     std::size_t size) {
  if (run.system == "nats") return start_nats(layout, run.seed);
  if (run.system == "srt") return start_srt(layout, run.seed, budget, size);
  return std::make_unique<Plait>(run, layout, budget);
}

}  // namespace plait::wan_bench

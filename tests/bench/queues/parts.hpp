// The parts of queue_bench, and what they share. Each throws if a promise is broken.
#pragma once

#include <boost/json/parse.hpp>
#include <plait/client.hpp>

#include "lab/cluster.hpp"

namespace plait::queue_bench {

using std::chrono::steady_clock;

/// Rounds of load on three brokers and four worker processes, three in four with a SIGKILL.
void kills(std::uint64_t rounds);
/// One such process. It prints the number of each job that it does.
void work(const std::vector<std::string>& brokers);

/// Eight workers drain that many jobs, beside eight pull consumers of JetStream.
void jetstream(std::uint64_t jobs);
/// A broker's memory with a tenth of that backlog, and with all of it.
void memory(std::uint64_t jobs);

inline boost::json::value show_queue(Client& client) {
  return boost::json::parse(client.request("group show", {{"name", "workers"}}));
}

}  // namespace plait::queue_bench

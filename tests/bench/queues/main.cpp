// Work queues on real brokers: kills, speed and memory. See docs/performance.md.
#include <iostream>
#include <map>

#include "parts.hpp"

namespace plait::queue_bench {
namespace {

int run(const std::vector<std::string>& words) {
  if (!words.empty() && words[0] == "work") {
    work({words.begin() + 1, words.end()});
    return 0;
  }
  const std::map<std::string, std::pair<void (*)(std::uint64_t), std::uint64_t>> parts = {
      {"kills", {kills, 100}},
      {"jetstream", {jetstream, 1'000'000}},
      {"memory", {memory, 10'000'000}}};
  if (words.empty() || words.size() > 2 || !parts.contains(words[0])) {
    std::cerr << "Usage: queue_bench kills [ROUNDS] | jetstream [JOBS] | memory [JOBS]\n";
    return 2;
  }
  const auto [part, usual] = parts.at(words[0]);
  part(words.size() == 2 ? std::stoull(words[1]) : usual);
  return 0;
}

}  // namespace
}  // namespace plait::queue_bench

int main(int argc, char** argv) {
  try {
    return plait::queue_bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "queue_bench: " << error.what() << '\n';
    return 1;
  }
}

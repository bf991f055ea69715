// Matching with a million subscriptions. docs/performance.md has the method.
#include <iostream>
#include <map>

#include "workloads.hpp"

int main(int argc, char** argv) {
  using namespace plait::match_bench;
  const std::map<std::string_view, void (*)()> parts{
      {"mixed", match_mixed}, {"boxes", match_boxes}, {"summaries", summaries}, {"churn", churn}};
  const auto part = argc == 2 ? parts.find(argv[1]) : parts.end();
  if (part == parts.end()) {
    std::cerr << "usage: match_bench mixed|boxes|summaries|churn\n";
    return 2;
  }
  try {
    part->second();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "match_bench: " << error.what() << '\n';
    return 1;
  }
}

// Measures the query layer. See docs/performance.md.
#include <iostream>
#include <map>

#include <boost/program_options.hpp>

#include "parts.hpp"

namespace plait::query_bench {
namespace {

int run(int argc, char** argv) {
  namespace po = boost::program_options;
  const std::map<std::string, void (*)(const Options&)> parts = {
      {"nexmark", nexmark},          {"sqlite", against_sqlite}, {"latency", added_latency},
      {"heavy", heavy_beside_light}, {"memory", flat_memory},    {"thousand", thousand_queries},
      {"data", real_data},           {"kill", killed_host},      {"placed", placed_bytes},
      {"file", shuffled_file}};

  Options options;
  std::string name;
  po::options_description syntax(
      "Usage: query_bench nexmark|sqlite|file|latency|heavy|memory|thousand|data|kill|placed "
      "[OPTION]...");
  syntax.add_options()("part", po::value(&name), "what to measure")(
      "events", po::value(&options.events)->default_value(options.events),
      "nexmark, sqlite, file, placed: how many")(
      "data", po::value(&options.data), "data: the folder of flights.jsonl and ships.jsonl");
  po::positional_options_description operands;
  po::variables_map given;
  po::store(
      po::command_line_parser(argc, argv).options(syntax).positional(operands.add("part", 1)).run(),
      given);
  po::notify(given);
  if (!parts.contains(name)) {
    std::cerr << syntax;
    return 2;
  }
  parts.at(name)(options);
  return 0;
}

}  // namespace
}  // namespace plait::query_bench

int main(int argc, char** argv) {
  try {
    return plait::query_bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "query_bench: " << error.what() << '\n';
    return 1;
  }
}

// A real broker with a real store.
#pragma once

#include <map>

#include <fmt/format.h>

#include "commands.hpp"
#include "config/read_file.hpp"
#include "protocol/base/limits.hpp"

namespace plait::testing::commands {

struct StoringBroker : lab::TempDir, lab::BrokerProcess {
  StoringBroker() : BrokerProcess(PLAIT_EXECUTABLE, "solo") {
    add_top_settings(fmt::format("data_dir = {:?}", data.string()));
    add_settings("[timing]\njoin_wait = 0");
  }

  void start_durable() {
    start();
    run({"topic", "set", "t/#", "--delivery", "durable"});
  }
  void crash_and_restart() {
    kill();
    start();
  }
  std::string run(Words words, std::string input = "") const {
    return output_of(command_at(*this, std::move(words), std::move(input)));
  }
  std::string history(std::size_t count) const {
    return run({"sub", "t/#", "--from", "earliest", "--count", std::to_string(count)});
  }
  std::string mosquitto(const std::string& tool, Words words) const {
    words.insert(words.begin(),
                 {"mosquitto_" + tool, "-h", "127.0.0.1", "-p", std::to_string(mqtt_port())});
    return output_of({std::move(words)});
  }

  std::string exported() const {
    std::map<std::string, std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(path() / "out")) {
      if (file.path().extension() == ".jsonl")
        files[file.path()] = config::read_file(file, 64 * MiB);
    }
    std::string all;
    for (const auto& [name, text] : files) all += text;
    return all;
  }

  std::filesystem::path data = path() / "data";
};

inline std::string json_lines(int first, int end) {
  std::string lines;
  for (int n = first; n < end; ++n) lines += fmt::format("{{\"ts\":{}}}\n", n);
  return lines;
}

}  // namespace plait::testing::commands

#include "lab/broker_process.hpp"

#include <csignal>

#include <fmt/core.h>

#include "protocol/ids.hpp"
#include "protocol/text.hpp"

namespace plait::lab {

BrokerProcess::BrokerProcess(std::filesystem::path executable, std::string name)
    : executable_(std::move(executable)), name_(std::move(name)) {
  protocol::check_broker_name(name_);
}

void BrokerProcess::add_settings(std::string_view tables) {
  tables_ += fmt::format("{}\n", tables);
}

void BrokerProcess::add_peer(std::string_view name, const protocol::Address& address,
                             protocol::Bandwidth bandwidth) {
  add_settings(fmt::format("[[peer]]\nname = {:?}\naddress = {:?}", name, address.to_string()));
  if (bandwidth.limited())
    add_settings(fmt::format(R"(bandwidth = "{}bit")", bandwidth.bits_per_second));
}

void BrokerProcess::start() {
  const auto file = folder_.write(
      "broker.toml",
      fmt::format("name = {:?}\n[listen]\nnative = \"{}:{}\"\n{}", name_, host_, port(), tables_));
  paused_ = false;
  Process& broker = process_.emplace(
      Command{.arguments = {executable_, "broker", "--config", file}, .log = log_});
  if (!broker.logs("is listening on")) {
    throw std::runtime_error(
        fmt::format("broker {} did not start: {}", name_, protocol::printable(broker.errors())));
  }
}

std::optional<int> BrokerProcess::stop() {
  process().signal(SIGTERM);
  return process().wait();
}

void BrokerProcess::kill() {
  process().signal(SIGKILL);
  process().wait();
}

void BrokerProcess::pause() {
  process().signal(SIGSTOP);
  paused_ = true;
}

void BrokerProcess::resume() {
  process().signal(SIGCONT);
  paused_ = false;
}

Process& BrokerProcess::process() {
  if (!process_) throw std::logic_error(fmt::format("broker {} was never started", name_));
  return *process_;
}

}  // namespace plait::lab

#include "lab/broker_process.hpp"

#include <csignal>

#include <fmt/format.h>

#include "protocol/base/ids.hpp"
#include "protocol/base/text.hpp"

namespace plait::lab {

BrokerProcess::BrokerProcess(std::filesystem::path executable, std::string name)
    : executable_(std::move(executable)), name_(std::move(name)) {
  protocol::check_broker_name(name_);
}

void BrokerProcess::add_settings(std::string_view tables) {
  tables_ += fmt::format("{}\n", tables);
}

void BrokerProcess::add_top_settings(std::string_view keys) {
  keys_ += fmt::format("{}\n", keys);
}

void BrokerProcess::add_role(config::Role role) {
  if (role.edge) add_top_settings(R"(role = "edge")");
  if (!role.transit) add_top_settings("transit = false");
}

void BrokerProcess::clear_settings() {
  keys_.clear();
  tables_.clear();
}

void BrokerProcess::add_peer(std::string_view name, const protocol::Address& address,
                             protocol::Bandwidth bandwidth) {
  add_settings(fmt::format("[[peer]]\nname = {:?}\naddress = {:?}", name, address.to_string()));
  if (bandwidth.limited())
    add_settings(fmt::format(R"(bandwidth = "{}bit")", bandwidth.bits_per_second));
}

std::filesystem::path BrokerProcess::write_settings() {
  return folder_.write(
      "broker.toml",
      fmt::format("name = {0:?}\n{1}{2}[listen]\nnative = '{3}:{4}'\nmqtt = '{3}:{5}'\n"
                  "http = '{3}:{6}'\n{7}",
                  name_, host_ == "127.0.0.1" ? "" : "insecure = true\n", keys_, host_, port(),
                  mqtt_port(), http_port(), tables_));
}

void BrokerProcess::start() {
  const auto file = write_settings();
  paused_ = false;
  release_udp_port();
  Process& broker = process_.emplace(
      Command{.arguments = {executable_, "broker", "--config", file}, .log = log_});
  if (!broker.logs("is listening on")) {
    throw std::runtime_error(
        fmt::format("broker {} did not start: {}", name_, protocol::printable(broker.errors())));
  }
}

bool BrokerProcess::reload() {
  write_settings();
  const std::size_t before = process().errors().size();
  const auto has_said = [&](std::string_view text) {
    return process().errors().find(text, before) != std::string::npos;
  };
  process().signal(SIGHUP);
  if (!eventually([&] { return has_said("reloaded the") || has_said("kept the old settings"); })) {
    throw std::runtime_error(fmt::format("broker {} did not answer SIGHUP", name_));
  }
  return has_said("reloaded the");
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

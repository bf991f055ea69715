// One Node in virtual time, whose connections are strings that a test writes and reads.
#pragma once

#include <map>

#include "broker/node/inline_tasks.hpp"

namespace plait::testing {

class DrivenNode {
 public:
  struct Line {
    Bytes received;
    bool closed = false;
    bool reading = true;
    /// Its other end reads nothing.
    bool blocked = false;
    bool writable = false;
  };

  /// Passwords are their own hashes here.
  explicit DrivenNode(config::NodeOptions options = {})
      : node_(at_once(std::move(options)), 1, now_) {
    turn();
  }

  ConnectionId accept(broker::Dialect dialect) {
    const ConnectionId id = node_.handle_accept("127.0.0.1:1", now_, dialect);
    lines_[id];
    return id;
  }
  void send(ConnectionId id, ByteView bytes) {
    node_.handle_bytes(id, bytes, now_);
    turn();
  }
  void cut(ConnectionId id) {
    node_.handle_closed(id, "cut", now_);
    turn();
  }
  void reload(config::NodeOptions options) {
    node_.reload(std::move(options), now_);
    turn();
  }
  void shut_down() {
    node_.handle_shutdown(now_);
    turn();
  }
  void run_for(Duration span) {
    for (const Instant end = now_.steady + span; now_.steady < end; turn()) {
      const Duration step = std::clamp(node_.next_deadline(), now_.steady + 1us, end) - now_.steady;
      now_ = {now_.steady + step, now_.wall + step};
    }
  }
  void turn() {
    broker::advance_with_tasks(node_, now_);
    for (bool busy = true; busy;) {
      busy = false;
      for (const broker::CheckPassword& check : node_.poll_password_checks()) carry_out(check);
      while (const std::optional<overlay::Effect> effect = node_.poll_effect()) {
        std::visit([&](const auto& which) { carry_out(which); }, *effect);
      }
      for (auto& [id, line] : lines_) {
        if (!line.writable || line.blocked) continue;
        const std::size_t before = line.received.size();
        node_.poll_output(id, line.received, now_);
        line.writable = line.received.size() > before;
        busy = true;
      }
      if (busy) broker::advance_with_tasks(node_, now_);
    }
  }

  Line& line(ConnectionId id) { return lines_.at(id); }
  std::string status() { return node_.status(now_); }

  std::string log;

 private:
  static config::NodeOptions at_once(config::NodeOptions options) {
    if (options.overlay.peers.empty()) options.overlay.join_wait = 0s;
    return options;
  }

  void carry_out(const overlay::Dial& /*never answered*/) {}
  void carry_out(const overlay::OpenDatagrams& /*for a real socket*/) {}
  void carry_out(const overlay::Datagrams& /*for a real socket*/) {}
  void carry_out(const overlay::SteerStream& /*for a real socket*/) {}
  void carry_out(const overlay::KeptAlive& /*for a real socket*/) {}
  void carry_out(const overlay::Writable& effect) { lines_[effect.connection].writable = true; }
  void carry_out(const overlay::Reading& effect) { lines_[effect.connection].reading = effect.on; }
  void carry_out(const overlay::Log& effect) { log += effect.text + "\n"; }
  void carry_out(const overlay::Close& effect) {
    lines_[effect.connection].received += effect.farewell;
    lines_[effect.connection].closed = true;
  }
  void carry_out(const broker::CheckPassword& effect) {
    node_.handle_password(effect.connection, effect.password == effect.hash, now_);
  }

  Now now_{Instant(1h), WallTime(500'000h)};
  broker::Node node_;
  std::map<ConnectionId, Line> lines_;
};

}  // namespace plait::testing

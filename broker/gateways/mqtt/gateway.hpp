// The way in for MQTT. It reads each connection's packets and gives them to the session's
// parts.
#pragma once

#include <boost/unordered/unordered_map.hpp>

#include "broker/gateways/gateway.hpp"
#include "broker/gateways/mqtt/sessions.hpp"
#include "routing/interest/readiness.hpp"

namespace plait::broker::mqtt {

class Gateway final : public broker::Gateway {
 public:
  Gateway(Sessions& sessions, Authenticator& authenticator, Intake& intake,
          const routing::Readiness& readiness, overlay::Connections& connections,
          overlay::Effects& effects, qos::Counters& counters)
      : sessions_(sessions),
        authenticator_(authenticator),
        intake_(intake),
        readiness_(readiness),
        connections_(connections),
        effects_(effects),
        counters_(counters) {}

  /// That connection carries its packets in a WebSocket.
  void handle_web_socket(ConnectionId id) {
    channels_.try_emplace(id, Channel{id}).first->second.web_socket = true;
  }

  std::size_t handle_bytes(ConnectionId id, ByteView& bytes, qos::Slice& slice, Now now) override;
  void handle_verdict(ConnectionId id, const Authenticator::Verdict& verdict, Now now) override;
  void handle_closed(ConnectionId id, Now now) override;
  void poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now) override;
  void handle_written(ConnectionId id, Instant now) override;
  void handle_reload(Now now) override { sessions_.handle_reload(now); }
  void handle_shutdown(Now now) override;
  [[nodiscard]] bool flushed() const override;
  void say_farewell() override;

 private:
  /// Runs `step`, passes on what it has gathered, and closes the connection if it throws.
  template <class Step>
  void guard(Channel& channel, Now now, Step step);
  void read(Channel& channel, ByteView& bytes, qos::Slice& slice, Now now);
  void admit(Channel& channel, const Authenticator::Verdict& verdict, Now now);
  void flush(Channel& channel, Now now);
  void let_publishes_pass(Channel& channel, Now now);
  void reject(Channel& channel, const Refusal& refusal, Now now);

  void take(Channel& channel, const Connect& packet, Now now);
  void take(Channel& channel, const Publish& packet, Now now);
  void take(Channel& channel, Acknowledgement packet, Now now);
  void take(Channel& channel, const Subscribe& packet, Now now);
  void take(Channel& channel, const Unsubscribe& packet, Now now);
  void take(Channel& channel, Ping packet, Now now);
  void take(Channel& channel, const Disconnect& packet, Now now);

  Sessions& sessions_;
  Authenticator& authenticator_;
  Intake& intake_;
  const routing::Readiness& readiness_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  qos::Counters& counters_;

  boost::unordered_map<ConnectionId, Channel> channels_;
  /// Empty between reads, so one serves all.
  BatchBuilder builder_;
  bool stopping_ = false;
};

}  // namespace plait::broker::mqtt

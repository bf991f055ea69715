// The node's door for MQTT: it reads each connection's packets and gives them to the session's
// parts.
#pragma once

#include <boost/unordered/unordered_map.hpp>

#include "broker/mqtt/sessions.hpp"
#include "routing/readiness.hpp"

namespace plait::broker::mqtt {

class Gateway {
 public:
  Gateway(Sessions& sessions, Admission& admission, Intake& intake,
          const routing::Readiness& readiness, overlay::Connections& connections,
          overlay::Effects& effects, qos::Counters& counters)
      : sessions_(sessions),
        admission_(admission),
        intake_(intake),
        readiness_(readiness),
        connections_(connections),
        effects_(effects),
        counters_(counters) {}

  /// Returns how many it holds of a packet that is not whole yet.
  std::size_t handle_bytes(ConnectionId id, ByteView bytes, Now now);
  /// These two ignore the connections of other protocols.
  void handle_verdict(ConnectionId id, const Admission::Verdict& verdict, Now now);
  void handle_closed(ConnectionId id, Now now);
  void poll_output(ConnectionId id, Bytes& out, Instant now);

  /// No more clients or publishes are taken.
  void handle_shutdown(Now now);
  /// Every connected client has been sent all that it is due.
  [[nodiscard]] bool flushed() const;
  /// Call before their connections are closed.
  void say_farewell();

 private:
  /// Runs `step`, passes on what it has drafted, and closes the connection if it throws.
  template <class Step>
  void guard(Channel& channel, Now now, Step step);
  void read(Channel& channel, ByteView bytes, Now now);
  void admit(Channel& channel, const Admission::Verdict& verdict, Now now);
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
  Admission& admission_;
  Intake& intake_;
  const routing::Readiness& readiness_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  qos::Counters& counters_;

  boost::unordered_map<ConnectionId, Channel> channels_;
  /// Empty between reads, so one serves all.
  Draft draft_;
  bool stopping_ = false;
};

}  // namespace plait::broker::mqtt

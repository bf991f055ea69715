// The life of clients' sessions: opened or resumed by a hello, kept for a while without a
// connection, and ended by the client, by time, or for being stuck.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "broker/clients/intake.hpp"

namespace plait::broker {

class Sessions {
 public:
  Sessions(const config::NodeOptions& options, const overlay::Self& self,
           overlay::Connections& connections, overlay::Effects& effects,
           Subscriptions& subscriptions, Dispatcher& dispatcher, Intake& intake,
           qos::Counters& counters)
      : options_(options),
        self_(self),
        connections_(connections),
        effects_(effects),
        subscriptions_(subscriptions),
        dispatcher_(dispatcher),
        intake_(intake),
        counters_(counters) {}

  /// Welcomes the client or closes the connection. Throws WireError.
  void handle_hello(ConnectionId connection, const wire::ClientHelloT& hello, Instant now);
  void handle_closed(ConnectionId connection, Instant now);
  /// The client has said that it will not be back.
  void handle_farewell(Session& session) { end(session, false); }
  /// Tells every client, now and as it connects, which patterns have lanes.
  void set_lanes(std::vector<std::string> patterns);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return sessions_.empty() ? never : review_at_; }

  /// Null before the hello.
  Session* find(ConnectionId connection);
  [[nodiscard]] std::size_t connected() const { return by_connection_.size(); }
  /// Every connected client has been sent all that it is due.
  [[nodiscard]] bool flushed() const;

 private:
  void detach(Session& session, Instant now);
  void end(Session& session, bool may_return);
  void review(Session& session, Instant now);
  void keep_alive(Session& session, const overlay::Connection& connection, Instant now);

  const config::NodeOptions& options_;
  const overlay::Self& self_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  Subscriptions& subscriptions_;
  Dispatcher& dispatcher_;
  Intake& intake_;
  qos::Counters& counters_;

  std::map<PublisherId, Session> sessions_;
  boost::unordered_flat_map<ConnectionId, Session*> by_connection_;
  Bytes lanes_frame_;
  Instant review_at_;
};

}  // namespace plait::broker

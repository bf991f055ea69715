// The life of native sessions. One is opened or resumed by a hello, kept for a while
// without a connection, and ended by the client, by time, or for being stuck.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "broker/core/access/authenticator.hpp"
#include "broker/core/session_manager.hpp"

namespace plait::broker::native {

class Sessions final : public SessionListener {
 public:
  Sessions(const config::NodeOptions& options, const overlay::Self& self,
           overlay::Connections& connections, overlay::Effects& effects,
           Authenticator& authenticator, SessionManager& manager, qos::Counters& counters)
      : options_(options),
        self_(self),
        connections_(connections),
        effects_(effects),
        authenticator_(authenticator),
        manager_(manager),
        counters_(counters) {}

  /// Welcomes the client or closes the connection, perhaps after a verdict. Throws WireError.
  void handle_hello(ConnectionId connection, wire::ClientHelloT hello, Instant now);
  void handle_verdict(ConnectionId connection, const Authenticator::Verdict& verdict, Instant now);
  void handle_closed(ConnectionId connection, Instant now);
  /// The client has said that it will not be back.
  void handle_farewell(Session& session) { end(session, false); }
  /// The users or the rules have changed.
  void handle_reload(Instant now);
  /// Tells every client, now and as it connects, which patterns have lanes.
  void set_lanes(std::vector<std::string> patterns);

  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_acknowledged(Session& session,
                           std::span<const std::uint64_t> first_sequences) override;
  void handle_refused(Session& session, std::uint64_t first_sequence,
                      const Refused& refused) override;
  void handle_held(Session& session, const std::vector<std::string>& patterns) override;
  void handle_revoked(Session& session, SubscriptionId id, const std::string& reason) override;
  bool handle_field_notice(Session& session, const wire::FieldNoticeT& notice) override;

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return clients_.empty() ? never : review_at_; }

  /// What its batches are marked with: at an edge, the proof of its id, if it has one.
  [[nodiscard]] ByteView via_of(const Session& session) const {
    return options_.overlay.edge ? ByteView(clients_.at(session.publisher).via) : ByteView();
  }
  /// Null before the welcome.
  Session* find(ConnectionId connection);
  Session* find(PublisherId publisher);
  template <class Visit>
  void for_each(const Visit& visit) {
    for (auto& [publisher, client] : clients_) visit(client.session);
  }
  /// Ends a session that has no future here, and closes its connection with the reason.
  void expel(Session& session, std::string reason);
  [[nodiscard]] std::size_t connected() const { return by_connection_.size(); }
  /// Every connected client has been sent all that it is due.
  [[nodiscard]] bool flushed() const;

 private:
  struct Client {
    Session session;
    std::uint64_t secret;
    Instant left_at = never;
    /// The connection's count of bytes sent, when it was last checked for a heartbeat.
    std::uint64_t bytes_checked = 0;
    /// False once a subscription was revoked: if word of that was lost, a new session tells it.
    bool resumable = true;
    /// The patterns under which its messages have waited for a consumer.
    std::vector<std::string> held{};
    Bytes via{};
  };

  struct Greeting {
    wire::ClientHelloT hello;
    std::uint16_t version;
  };

  /// Returns whether the session goes on. Otherwise there is none of that name any more.
  bool resume(Client& old, const wire::ClientHelloT& hello, const RightsPtr& rights, Instant now);
  void welcome(ConnectionId connection, const Greeting& greeting, const RightsPtr& rights,
               Instant now);
  void detach(Client& client, Instant now);
  void end(Session& session, bool may_return);
  void send_lanes(const Client& client);
  void review(Client& client, Instant now);
  void keep_alive(Client& client, const overlay::Connection& connection, Instant now);

  const config::NodeOptions& options_;
  const overlay::Self& self_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  Authenticator& authenticator_;
  SessionManager& manager_;
  qos::Counters& counters_;

  /// The hellos whose passwords are being checked.
  std::map<ConnectionId, Greeting> greetings_;
  std::map<PublisherId, Client> clients_;
  boost::unordered_flat_map<ConnectionId, Client*> by_connection_;
  std::vector<std::string> lanes_;
  Bytes lanes_frame_;
  Instant review_at_;
};

}  // namespace plait::broker::native

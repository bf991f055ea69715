// The life of MQTT sessions: opened, resumed or taken over by a CONNECT, kept without a connection
// until they expire, and survived by their wills. A session belongs to a user and a client
// identifier together, so that nobody can take another user's.
#pragma once

#include "broker/clients/admission.hpp"
#include "broker/mqtt/client.hpp"
#include "protocol/random.hpp"

namespace plait::broker::mqtt {

/// The longest session expiry that version 5 can name, which means never.
inline constexpr Duration no_expiry = std::chrono::seconds(0xFFFF'FFFF);

class Sessions final : public Edge {
 public:
  Sessions(const config::NodeOptions& options, protocol::Random& random,
           overlay::Connections& connections, overlay::Effects& effects, Admission& admission,
           Switchboard& switchboard, Intake& intake, qos::Counters& counters)
      : options_(options),
        random_(random),
        connections_(connections),
        effects_(effects),
        admission_(admission),
        switchboard_(switchboard),
        intake_(intake),
        counters_(counters) {}

  /// Gives the channel its session and its CONNACK. Throws Violation to refuse it.
  void welcome(Channel& channel, Greeting& greeting, const RightsPtr& rights, Now now);
  /// The client's connection is over. That may end the session.
  void detach(Client& client, Now now);
  /// The same, and closes the connection with the reason.
  void dismiss(Client& client, const Refusal& refusal, Now now);
  /// Tells a connected client of version 5 to use that server. Its will is not published.
  void redirect(PublisherId publisher, const std::string& server, Now now);
  /// The users or the rules have changed.
  void handle_reload(Now now);
  /// Brings a session back from the store, with its client away. Null if its login no longer holds.
  Client* restore(const stored::MqttSessionT& record, std::vector<Outbox::Item> queue, Now now);
  /// Wills end with the broker, so all are due.
  void publish_wills(Now now);

  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_acknowledged(Session& session,
                           std::span<const std::uint64_t> first_sequences) override;
  void handle_refused(Session& session, std::uint64_t first_sequence,
                      const Refused& refused) override;
  void handle_revoked(Session& session, SubscriptionId id, const std::string& reason) override;

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const {
    return reviews_.empty() ? never : reviews_.begin()->first;
  }

  [[nodiscard]] const std::map<PublisherId, Client>& all() const { return clients_; }
  [[nodiscard]] bool has(PublisherId publisher) const { return clients_.contains(publisher); }
  [[nodiscard]] std::size_t connected() const { return connected_; }
  [[nodiscard]] std::size_t away() const { return clients_.size() - connected_; }

 private:
  /// The user and the client identifier.
  using Name = std::pair<std::string, std::string>;

  Client* find(const Name& name);
  Client& open(const Name& name, const RightsPtr& rights);
  void attach(Client& client, Channel& channel, Now now);
  void set_rights(Client& client, RightsPtr rights, Instant now);
  void end(Client& client, Now now);
  void review(Client& client, Now now);
  void review_connection(Client& client, Now now);
  void schedule(Client& client, Instant when);

  const config::NodeOptions& options_;
  protocol::Random& random_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  Admission& admission_;
  Switchboard& switchboard_;
  Intake& intake_;
  qos::Counters& counters_;

  std::map<PublisherId, Client> clients_;
  std::map<Name, Client*> by_name_;
  std::set<std::pair<Instant, PublisherId>> reviews_;
  std::size_t connected_ = 0;
};

}  // namespace plait::broker::mqtt

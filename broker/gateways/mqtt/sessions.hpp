// The life of MQTT sessions: opened, resumed or taken over by a CONNECT, kept without a connection
// until they expire, and survived by their wills. A session belongs to a user and a client
// identifier together, so that nobody can take another user's.
#pragma once

#include "broker/gateways/mqtt/receiver.hpp"
#include "broker/gateways/mqtt/sender.hpp"

namespace plait::broker::mqtt {

/// The longest session expiry that version 5 can name, which means never.
inline constexpr Duration no_expiry = std::chrono::seconds(0xFFFF'FFFF);

/// One MQTT session. Its parts refer to each other, so it never moves.
struct Client {
  Client(Session core, std::string client_id, Unsaved::Lists& lists, SessionManager& manager,
         Intake& intake, overlay::Connections& connections, qos::Counters& counters)
      : session(std::move(core)),
        id(std::move(client_id)),
        unsaved(lists, session.publisher, session.stored),
        filters(session, unsaved, manager, connections),
        receiver(session, unsaved, intake, connections, counters),
        sender(session, unsaved, filters, intake, manager.members(), connections, counters) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  Session session;
  std::string id;
  Unsaved unsaved;
  FilterTable filters;
  Receiver receiver;
  Sender sender;

  /// Null while it is away.
  Channel* channel = nullptr;
  std::unique_ptr<Will> will;
  /// How long it outlives its connection.
  Duration expiry{};
  /// When it last connected or left.
  Instant since;
};

class Sessions final : public SessionListener {
 public:
  Sessions(const config::NodeOptions& options, protocol::Random& random,
           overlay::Connections& connections, overlay::Effects& effects,
           Authenticator& authenticator, SessionManager& manager, Intake& intake, Wills& wills,
           qos::SavePoints& saves, qos::Counters& counters)
      : options_(options),
        random_(random),
        connections_(connections),
        effects_(effects),
        authenticator_(authenticator),
        manager_(manager),
        intake_(intake),
        wills_(wills),
        counters_(counters),
        lists_{saves} {}

  /// Gives the channel its session and its CONNACK. Throws Violation to refuse it.
  void welcome(Channel& channel, Greeting& greeting, const RightsPtr& rights, Now now);
  /// The client's connection is over. That may end the session.
  void detach(Client& client, Now now);
  /// The same, and closes the connection with the reason.
  void dismiss(Client& client, const Refusal& refusal, Now now);
  /// Tells a connected client of version 5 to use that server. Its will is not published.
  void redirect(PublisherId publisher, const std::string& server, Now now);
  /// A session that outlives its connection is stored, if there is a store.
  void set_expiry(Client& client, Duration expiry) const;
  void cancel_will(Client& client);
  /// The store is a copy of another broker's, which answers for the wills.
  void cancel_wills();
  /// The users or the rules have changed.
  void handle_reload(Now now);
  /// The broker is shutting down, so the wills are due that no store will keep for later.
  void publish_wills(Now now);
  /// Logs and tells what its receiver has refused, and sees to what that waits for.
  void handle_received(Client& client);
  /// Appends the client's next packets.
  void write(Client& client, Bytes& out, Instant now);

  /// A session as the store has it.
  struct Stored {
    std::uint64_t key;
    const stored::SessionT& record;
    std::vector<Outbox::Slot> queue;
    std::vector<wire::GapT> gaps{};
    std::map<SubscriptionId, stored::SubscriptionT> subscriptions{};
    Instant left{};
    /// Its queue had items for which the disk had no room.
    bool incomplete = false;
  };
  /// Brings it back, with its client away. Null if its login no longer holds.
  Client* restore(Stored stored, Now now);
  /// The sessions that differ from the store, or have ended, since the last call.
  std::set<PublisherId> take_changed() { return std::exchange(lists_.changed, {}); }
  /// Null if it has ended.
  Client* find(PublisherId publisher);

  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_acknowledged(Session& session,
                           std::span<const std::uint64_t> first_sequences) override;
  void handle_refused(Session& session, std::uint64_t first_sequence,
                      const Refused& refused) override;
  void handle_revoked(Session& session, SubscriptionId id, const std::string& reason) override;
  void handle_relieved(Session& session, GroupId group) override {
    clients_.at(session.publisher).sender.handle_relieved(group);
  }
  bool handle_field_notice(Session& session, const wire::FieldNoticeT& notice) override;

  void advance(Now now);
  /// Sends the packets that have waited for a save, and adds to the next save those that will.
  void end_turn(Instant now);
  [[nodiscard]] Instant next_deadline() const { return reviews_.next_deadline(); }

  [[nodiscard]] const std::map<PublisherId, Client>& all() const { return clients_; }
  [[nodiscard]] bool has(PublisherId publisher) const { return clients_.contains(publisher); }
  [[nodiscard]] std::size_t connected() const { return connected_; }
  [[nodiscard]] std::size_t away() const { return clients_.size() - connected_; }

 private:
  using Name = Wills::Name;

  Client* find(const Name& name);
  Client& open(const Name& name, const RightsPtr& rights, std::uint64_t key);
  /// Another publisher of the session with that key.
  PublisherId publisher_for(std::uint64_t key);

  void publish_will(Client& client, Now now);
  void tell(Client& client, std::string notice);
  void attach(Client& client, Channel& channel, Now now);
  void set_rights(Client& client, RightsPtr rights, Instant now);
  void end(Client& client, Now now);
  void review(Client& client, Now now);
  void review_connection(Client& client, Now now);
  void schedule(Client& client, Instant when) { reviews_.set(client.session.publisher, when); }

  const config::NodeOptions& options_;
  protocol::Random& random_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  Authenticator& authenticator_;
  SessionManager& manager_;
  Intake& intake_;
  Wills& wills_;
  qos::Counters& counters_;

  Unsaved::Lists lists_;
  std::map<PublisherId, Client> clients_;
  std::map<Name, Client*> by_name_;
  protocol::TimerQueue<PublisherId> reviews_;
  std::size_t connected_ = 0;
};

}  // namespace plait::broker::mqtt

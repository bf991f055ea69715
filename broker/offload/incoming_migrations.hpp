// The receiving end of session migration. A client's outbox withholds live messages until its last
// broker has sent over all that came before. The client is then a guest, until it goes home.
#pragma once

#include "broker/offload/unconfirmed_origins.hpp"

namespace plait::broker::offload {

class IncomingMigrations {
 public:
  struct Guest {
    BrokerId home;
    Instant since;
  };

  IncomingMigrations(overlay::Overlay& overlay, routing::Router& router, Load& load,
                     native::Sessions& sessions, SessionManager& manager, LiveDelivery& live,
                     Intake& intake, qos::ControlStream& stream, qos::Barriers& barriers,
                     UnconfirmedOrigins& unconfirmed, qos::Counters& counters)
      : overlay_(overlay),
        router_(router),
        load_(load),
        sessions_(sessions),
        manager_(manager),
        live_(live),
        intake_(intake),
        stream_(stream),
        barriers_(barriers),
        unconfirmed_(unconfirmed),
        counters_(counters) {}

  /// May end the session. Throws WireError.
  void handle(Session& session, const wire::InviteT& invite, Instant now);
  void handle(Session& session, const wire::TransferT& transfer, Instant now);
  /// Throws WireError.
  void handle(const Instance& from, control::CrossingT& crossing, Instant now);
  void handle(const Instance& from, const control::GapsT& message, Instant now);
  void handle(const Instance& from, const control::BridgedT& bridged, Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return migrations_.empty() ? never : review_at_; }
  /// Forgets the guests that have gone, or are at home.
  void sweep();

  /// Some clients are still getting the backlog of their last broker.
  [[nodiscard]] bool catching_up(Instant now) const { return now < caught_up_at_; }
  [[nodiscard]] const std::map<PublisherId, Guest>& guests() const { return guests_; }

 private:
  enum class Stage : std::uint8_t { subscribing, subscribed, expected, bridged, settling, settled };

  struct Migration {
    PublisherId client;
    ConnectionId connection;
    Instance from;
    Instant since;
    Stage stage = Stage::subscribing;
    /// The client has left its last broker.
    bool arrived = false;
  };

  [[nodiscard]] std::string_view refusal_of(const Session& session,
                                            const wire::Passport& passport) const;
  /// Null unless that client waits for the bridge from that broker to end.
  [[nodiscard]] Session* bridging(const Instance& from, std::uint64_t ticket) const;
  /// Returns whether the migration is over.
  bool review(std::uint64_t ticket, Migration& migration, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  Load& load_;
  native::Sessions& sessions_;
  SessionManager& manager_;
  LiveDelivery& live_;
  Intake& intake_;
  qos::ControlStream& stream_;
  qos::Barriers& barriers_;
  UnconfirmedOrigins& unconfirmed_;
  qos::Counters& counters_;
  std::map<std::uint64_t, Migration> migrations_;
  std::map<PublisherId, Guest> guests_;
  Instant review_at_;
  Instant caught_up_at_;
};

}  // namespace plait::broker::offload

// Takes over the clients that other brokers hand here. A client's outbox withholds what comes live
// until its last broker has sent over all that came before. From then on it is a guest, until it
// goes home.
#pragma once

#include "broker/offload/doubts.hpp"

namespace plait::broker::offload {

class Arrivals {
 public:
  struct Guest {
    BrokerId home;
    Instant since;
  };

  Arrivals(Shared& shared, Doubts& doubts)
      : shared_(shared), layers_(shared.layers), doubts_(doubts) {}

  /// May end the session. Throws WireError.
  void handle(Session& session, const wire::InviteT& invite, Instant now);
  void handle(Session& session, const wire::TransferT& transfer);
  /// Throws WireError.
  void handle(const Holder& from, letters::ContentUnion& letter, Instant now);

  /// Call after the summary is announced, and before letters are sent.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return arrivals_.empty() ? never : review_at_; }
  /// Forgets the guests that have gone, or are at home.
  void sweep();

  /// Some are being given what their last broker was behind with.
  [[nodiscard]] bool catching_up(Instant now) const { return now < caught_up_at_; }
  [[nodiscard]] const std::map<PublisherId, Guest>& guests() const { return guests_; }

 private:
  enum class Stage : std::uint8_t { subscribing, subscribed, expected, bridged, settling, settled };

  struct Arrival {
    PublisherId client;
    ConnectionId connection;
    Holder from;
    Instant since;
    Stage stage = Stage::subscribing;
    /// The client has left its last broker.
    bool come = false;
  };

  [[nodiscard]] std::string_view refusal_of(const Session& session,
                                            const wire::Passport& passport) const;
  /// Null once it is over.
  [[nodiscard]] Session* session_of(const Arrival& arrival) const;
  /// Null unless that client waits for the bridge from that broker to end.
  [[nodiscard]] Session* bridging(const Holder& from, std::uint64_t ticket) const;
  void take_crossing(const Holder& from, letters::CrossingT& crossing, Instant now);
  void take_gaps(const Holder& from, const letters::GapsT& letter, Instant now);
  void finish_bridge(const Holder& from, const letters::BridgedT& bridged, Instant now);
  /// Returns whether it is over.
  bool review(std::uint64_t ticket, Arrival& arrival, Instant now);

  Shared& shared_;
  Layers& layers_;
  Doubts& doubts_;
  std::map<std::uint64_t, Arrival> arrivals_;
  std::map<PublisherId, Guest> guests_;
  Instant review_at_;
  Instant caught_up_at_;
};

}  // namespace plait::broker::offload

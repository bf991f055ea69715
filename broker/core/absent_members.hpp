// A shared group's live messages wait with a member that is away only for want of another. This
// hands them back to the group once a member is there, at any broker.
#pragma once

#include "broker/core/publish/intake.hpp"

namespace plait::broker {

class AbsentMembers {
 public:
  AbsentMembers(overlay::Overlay& overlay, const routing::RemoteSummaries& summaries,
                Subscriptions& subscriptions, Intake& intake)
      : link_state_(overlay.link_state()),
        handing_back_(PublisherId{static_cast<std::uint64_t>(overlay.self().incarnation)}),
        summaries_(summaries),
        subscriptions_(subscriptions),
        intake_(intake) {}

  void handle_presence(const Session& session);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return absent_.empty() ? never : review_at_; }

 private:
  /// For each group, a digest of the filters of the members that are there.
  using Company = std::map<GroupId, std::uint64_t>;

  /// How far an absent member's messages have been offered, and to whom.
  struct Offered {
    std::uint64_t number = 0;
    Company company{};
  };

  [[nodiscard]] Company present_members() const;
  void relieve(Session& session, Offered& offered, const Company& present, Instant now);

  overlay::LinkStateDatabase& link_state_;
  /// The publisher of what this broker hands back.
  PublisherId handing_back_;
  const routing::RemoteSummaries& summaries_;
  Subscriptions& subscriptions_;
  Intake& intake_;
  std::map<PublisherId, Offered> absent_;
  Instant review_at_;
};

}  // namespace plait::broker

// How the core reaches a session's gateway. The gateway writes the session's outbox, and is told
// here of what is not in an outbox.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <wire_generated.h>

namespace plait::broker {

struct Session;

/// Consecutive messages of a batch that are not published.
struct Refused {
  wire::Run messages;
  wire::RefusalCause cause;
  std::string reason;
};

/// No call may end a session or a subscription, or publish for a client. The client may be away.
class SessionListener {
 public:
  SessionListener() = default;
  SessionListener(const SessionListener&) = delete;
  SessionListener& operator=(const SessionListener&) = delete;
  virtual ~SessionListener() = default;

  /// Every reachable broker knows of the subscription.
  virtual void handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                                const std::vector<std::string>& /*unreachable*/) {}
  /// These batches are on their way. Those of different lanes may overtake each other.
  virtual void handle_acknowledged(Session& /*session*/,
                                   std::span<const std::uint64_t> /*first_sequences*/) {}
  /// A part of a batch could not be stored. This comes before the batch's acknowledgement.
  virtual void handle_refused(Session& /*session*/, std::uint64_t /*first_sequence*/,
                              const Refused& /*refused*/) {}
  /// Its messages under these patterns wait for a consumer, or lately did.
  virtual void handle_held(Session& /*session*/, const std::vector<std::string>& /*patterns*/) {}
  /// The subscription has ended, because its user has lost the right to it.
  virtual void handle_revoked(Session& /*session*/, SubscriptionId /*id*/,
                              const std::string& /*reason*/) {}
  /// A subscription's filter names unknown fields, or meets unreadable payloads. Returns false to
  /// be told again later.
  virtual bool handle_field_notice(Session& /*session*/, const wire::FieldNoticeT& /*notice*/) {
    return true;
  }
  /// Its client is away, and another member of the group can have what it has not acknowledged.
  virtual void handle_relieved(Session& /*session*/, GroupId /*group*/) {}
  /// The outbox of a session that has no connection is gaining an item.
  virtual void handle_unattended(Session& /*session*/) {}
};

}  // namespace plait::broker

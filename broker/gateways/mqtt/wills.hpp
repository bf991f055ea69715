// Publishes the wills that are due. Each stays in the store until its publish is acknowledged, and
// has a publisher of its own, so a crash neither loses it nor has it delivered twice.
#pragma once

#include <stored_sessions_generated.h>

#include "broker/core/access/authenticator.hpp"
#include "broker/core/publish/intake.hpp"
#include "broker/core/session_manager.hpp"

namespace plait::broker::mqtt {

struct Will {
  Bytes record;
  Duration delay;
  PublisherId publisher{};

  [[nodiscard]] std::string_view topic() const;
  [[nodiscard]] std::unique_ptr<stored::WillT> to_record() const;
  /// Null for null.
  static std::unique_ptr<Will> from_record(const std::unique_ptr<stored::WillT>& record);
};

std::unique_ptr<stored::LoginT> to_record(const Login& login);
/// Throws WireError for null.
Login from_record(const std::unique_ptr<stored::LoginT>& record);

class Wills final : public SessionListener {
 public:
  /// The user and the client identifier.
  using Name = std::pair<std::string, std::string>;

  /// Takes up those that the store has. Throws WireError.
  Wills(const config::NodeOptions& options, const SessionManager& manager,
        const Authenticator& authenticator, Intake& intake, store::Storage& storage, Now now);

  void publish(const std::string& client_id, const RightsPtr& rights, Will will, Now now);
  /// The client is back, so a will of its that the store has refused is not tried again.
  void withdraw(const Name& name);

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return refused_.empty() ? never : retry_at_; }

  void handle_acknowledged(Session& session,
                           std::span<const std::uint64_t> first_sequences) override;
  void handle_refused(Session& session, std::uint64_t first_sequence,
                      const Refused& refused) override;

 private:
  struct Due {
    Session session;
    Name name;
    Bytes record;
    bool refused = false;
  };

  void submit(Due& due, Now now);
  void refuse(Due& due);
  void forget(PublisherId publisher);

  const config::NodeOptions& options_;
  const SessionManager& manager_;
  Intake& intake_;
  store::Storage& storage_;
  std::map<PublisherId, Due> due_;
  std::vector<PublisherId> answered_;
  /// The newest of each client that found no room.
  std::map<Name, PublisherId> refused_;
  Instant retry_at_;
};

}  // namespace plait::broker::mqtt

// Decides who the other end of a connection is, for every protocol. A password is checked by the
// shell, so a login may take a few turns, in which the connection is not read.
#pragma once

#include "broker/core/access/rights.hpp"
#include "overlay/connections.hpp"
#include "qos/counters.hpp"

namespace plait::broker {

/// Asks the shell to check a password against `hash`. The hash is empty for an unknown user, whose
/// refusal has to take as long.
struct CheckPassword {
  ConnectionId connection;
  std::string password;
  std::string hash;
};

class Authenticator {
 public:
  /// A refusal has been logged and counted; closing the connection is left to the caller.
  struct Verdict {
    /// Null if it is refused.
    RightsPtr rights;
    /// Printable, and fit to be told to the client.
    std::string refusal{};
    bool wrong_password = false;
  };

  Authenticator(const config::Access& access, overlay::Connections& connections,
                overlay::Effects& effects, qos::Counters& counters)
      : access_(access), connections_(connections), effects_(effects), counters_(counters) {}

  /// Returns nothing if the password has to be checked first. Node::handle_password then follows.
  std::optional<Verdict> begin(ConnectionId id, std::string_view user, ByteView password);
  std::vector<CheckPassword> take_checks() { return std::exchange(checks_, {}); }
  /// Nothing if that connection waits for no check.
  std::optional<Verdict> finish(ConnectionId id, bool verified);
  void handle_closed(ConnectionId id) { checking_.erase(id); }

  /// The rights of that login under the settings as they are now; null if it no longer holds.
  [[nodiscard]] RightsPtr renew(const Login& login) const;

  /// Whether the connection may be a link to the broker of that name, which may call itself an
  /// edge. Closes it if not.
  bool admit_broker(ConnectionId id, std::string_view name, bool edge);
  /// Rate-limited, so that refused logins cannot flood the log.
  void log_refusal(const overlay::Connection& connection, std::string_view reason, Instant now);

 private:
  Verdict refuse(ConnectionId id, std::string reason, std::string_view detail = {});

  const config::Access& access_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  qos::Counters& counters_;
  std::map<ConnectionId, Login> checking_;
  std::vector<CheckPassword> checks_;
  /// Token bucket that limits the refusals in the log.
  Instant logged_until_;
};

}  // namespace plait::broker

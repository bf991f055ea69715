// The one shape of a way into the broker. A gateway reads its protocol, logs clients in at the
// Authenticator, gives their batches to the Intake and their subscriptions to the SessionManager,
// and writes their outboxes. Rights are checked in the core, so no gateway can forget to.
#pragma once

#include "broker/core/access/authenticator.hpp"
#include "qos/slice.hpp"

namespace plait::broker {

class Gateway {
 public:
  Gateway() = default;
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  virtual ~Gateway() = default;

  // About one of its connections.

  /// Takes from the front of `bytes` until the slice is over, and has to be called again if it is.
  /// Returns how many bytes it holds of a frame or packet that is not whole yet.
  virtual std::size_t handle_bytes(ConnectionId /*id*/, ByteView& /*bytes*/, qos::Slice& /*slice*/,
                                   Now /*now*/) {
    return 0;
  }
  /// Its password has been checked.
  virtual void handle_verdict(ConnectionId /*id*/, const Authenticator::Verdict& /*verdict*/,
                              Now /*now*/) {}
  virtual void handle_closed(ConnectionId /*id*/, Now /*now*/) {}
  /// Appends its next bytes. `ahead` of them have just been taken from the connection's own buffer.
  virtual void poll_output(ConnectionId /*id*/, std::size_t /*ahead*/, Bytes& /*out*/,
                           Instant /*now*/) {}

  /// It has taken some bytes that waited for it.
  virtual void handle_written(ConnectionId /*id*/, Instant /*now*/) {}

  // About the broker.

  /// The users or the rules have changed.
  virtual void handle_reload(Now now) = 0;
  /// No more publishes are taken.
  virtual void handle_shutdown(Now /*now*/) {}
  /// After that: its clients have been sent all that they are due.
  [[nodiscard]] virtual bool flushed() const { return true; }
  /// The connections are about to be closed.
  virtual void say_farewell() {}
};

}  // namespace plait::broker

// A client's I/O thread: it dials, carries bytes between the transport and the session, and passes
// the session's events on. It never runs the application's code, so nothing there can stall it.
#pragma once

#include "client/core.hpp"
#include "client/redial.hpp"

namespace plait::client {

/// Whether a hand-over would take a password that has stayed on this machine onto the network
/// unencrypted. A client that dials another machine without TLS has made that choice itself.
bool exposes_password(const ClientOptions& options, const protocol::Address& from,
                      const protocol::Address& to);

class Driver {
 public:
  Driver(Core& core, std::uint64_t seed);

  /// Returns when the client is closed.
  void run();

 private:
  enum class Link : std::uint8_t { none, dialling, idle, writing };

  /// These run under the lock, all but leave().
  void handle(const Transport::Event& event, Instant now);
  void advance(Instant now);
  void take_events(Instant now);
  void handle_connected(const Connected& connected, Instant now);
  void handle_delivered(Delivered delivered, Instant now);
  void handle_refused(PublishRefused refused);
  void give_up(const Transport::Broken& broken, Instant now);
  void end_link(std::string_view reason, bool rejected, Instant now);
  void review_rejection();
  [[nodiscard]] Instant next_deadline() const;

  void handle_invited(const Invited& invited);
  /// Does the I/O of a hand-over's second connection, as far as it can without waiting.
  void serve_scout();
  void adopt_scout();

  /// Writes the last bytes and waits, briefly, for the broker to hang up.
  void leave();

  Core& core_;
  Session& session_;
  std::unique_ptr<Transport>& transport_;
  Redial redial_;
  Link link_ = Link::none;
  /// When the attempt that is under way fails, unless a broker has welcomed it.
  Instant attempt_deadline_ = never;
  Bytes output_;

  /// For the second connection of a hand-over. Made when it is first needed.
  std::unique_ptr<Transport> spare_;
  Link spare_link_ = Link::none;
  protocol::Address spare_address_;
  /// The broker that the client was last handed over from.
  std::size_t last_broker_ = 0;
};

}  // namespace plait::client

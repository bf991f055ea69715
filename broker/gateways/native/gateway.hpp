// The way in for the SDK. It reads the frames of each connection to the native port, and gives a
// client's to their handlers. A connection whose hello is a broker's is left to the node.
#pragma once

#include "broker/gateways/native/sessions.hpp"
#include "broker/gateways/query/gateway.hpp"

namespace plait::broker::native {

class Gateway final : public broker::Gateway {
 public:
  /// A handler gets the frame's body too, and may throw WireError.
  using Handlers = protocol::HandlerTable<wire::ContentUnion, Session&, ByteView, Now>;
  struct Others {
    /// Takes a frame from a broker. Throws WireError.
    std::function<void(ConnectionId, protocol::Frame&, Instant)> take_link_frame;
    /// Whether a session of another protocol has that id.
    std::function<bool(PublisherId)> is_taken;
  };

  Gateway(Sessions& sessions, Authenticator& authenticator, SessionManager& manager, Intake& intake,
          query::Gateway& queries, overlay::Overlay& overlay, qos::Counters& counters,
          Others others);

  /// For the frames that the layers above take.
  Handlers& handlers() { return handlers_; }

  std::size_t handle_bytes(ConnectionId id, ByteView& bytes, qos::Slice& slice, Now now) override;
  void handle_verdict(ConnectionId id, const Authenticator::Verdict& verdict, Now now) override {
    sessions_.handle_verdict(id, verdict, now.steady);
  }
  void handle_closed(ConnectionId id, Now now) override { sessions_.handle_closed(id, now.steady); }
  void poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now) override;
  void handle_reload(Now now) override { sessions_.handle_reload(now.steady); }
  void handle_shutdown(Now /*now*/) override { stopping_ = true; }
  [[nodiscard]] bool flushed() const override { return sessions_.flushed(); }
  /// Closes the connection for what it has sent.
  void refuse_frame(ConnectionId id, const protocol::WireError& error);

 private:
  void take_frame(ConnectionId id, protocol::Frame& frame, Now now);
  void take_publish(const wire::PublishT& header, Session& session, ByteView records, Now now);
  void take_subscribe(wire::SubscribeT& request, Session& session, ByteView body, Now now);

  Sessions& sessions_;
  Authenticator& authenticator_;
  SessionManager& manager_;
  Intake& intake_;
  query::Gateway& queries_;
  overlay::Connections& connections_;
  overlay::Effects& effects_;
  qos::Counters& counters_;
  Others others_;
  Handlers handlers_;
  bool stopping_ = false;
};

}  // namespace plait::broker::native

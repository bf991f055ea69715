// The tables that give each frame, note and control message to the part whose business it is. A
// gateway's own frames are in its own table.
#pragma once

#include "qos/control/control_stream.hpp"
#include "qos/links/unwrapping.hpp"

namespace plait::broker {

struct Layers;

class Handlers {
 public:
  explicit Handlers(Layers& layers);

  /// From a broker, also during its handshake. Throws WireError.
  void take_link_frame(ConnectionId id, protocol::Frame& frame, Instant now);
  /// Throws WireError.
  void take_datagram(ConnectionId id, ByteView packet, Instant arrived, Instant now);
  qos::ControlStream::Handlers& control_messages() { return control_messages_; }
  /// Passes on the overlay's events and the closed connections. It frees those connections, so no
  /// frame of theirs may be in use.
  void take_events(Now now);

 private:
  using Frames =
      protocol::HandlerTable<wire::ContentUnion, overlay::Link&, protocol::Frame&, Instant>;

  void route_client_frames();
  void route_link_frames();
  void route_notes();
  void route_control_messages();
  qos::TakeInner inner_frames(overlay::Link& link, Instant now);
  void take_overlay_events(Instant now);

  Layers& layers_;
  /// The frames that wait in a link's queue, and so may come in fragments, and the others.
  Frames queued_frames_;
  Frames prompt_frames_;
  protocol::HandlerTable<wire::NoteUnion, const wire::RoutedT&, Instant> notes_;
  qos::ControlStream::Handlers control_messages_;
};

}  // namespace plait::broker

// Gives each frame, and each event of the overlay, to the layer whose business it is.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker {

/// Throws WireError.
void take_frame(Layers& layers, ConnectionId id, protocol::Frame& frame, Now now);

/// Passes on the overlay's events and the closed connections. It frees those connections, so no
/// frame of theirs may be in use.
void take_events(Layers& layers, Instant now);

}  // namespace plait::broker

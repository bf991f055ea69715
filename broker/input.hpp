// Gives each frame, and each event of the overlay, to the layer whose business it is.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker {

/// From an open connection of the native protocol, which a bad frame closes.
void take_frames(Layers& layers, ConnectionId id, ByteView bytes, Now now);

/// Passes on the overlay's events and the closed connections. It frees those connections, so no
/// frame of theirs may be in use.
void take_events(Layers& layers, Now clocks);

}  // namespace plait::broker

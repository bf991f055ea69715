// Takes frames out of those that only carry others over a link: packets, packs and fragments.
#pragma once

#include <functional>

#include "qos/links/forwarder.hpp"

namespace plait::qos {

/// Gets each inner frame, with the type of the frame that held it. Returns false to stop.
using TakeInner = std::function<bool(protocol::Frame& frame, wire::Content wrapper)>;

/// Returns false if the frame holds no others. Throws WireError.
bool unwrap(overlay::Link& link, Forwarder& forwarder, const protocol::Frame& frame,
            const TakeInner& take, Instant now);
/// The same for a packet, which reached this machine at `arrived`.
void unwrap_packet(overlay::Link& link, overlay::Carrier carrier, ByteView packet,
                   const TakeInner& take, Instant arrived, Instant now);

}  // namespace plait::qos

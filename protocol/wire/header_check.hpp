// What the FlatBuffers verifier leaves unchecked in a frame's header. It walks the header by the
// schema's own type tables, so it covers every list and union, also one that is added later.
#pragma once

#include <cstddef>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"

namespace plait::protocol {

/// The header has passed the verifier, and takes `size` bytes.
bool safe_to_unpack(const wire::Header& header, std::size_t size);

/// Throws WireError unless `packed` is a valid Envelope.
wire::EnvelopeT open_envelope(const Bytes& packed);

}  // namespace plait::protocol

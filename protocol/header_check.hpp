// What the FlatBuffers verifier leaves unchecked in a frame's header. A list that is added to
// schema/wire.fbs has to be added here too, if it holds strings, tables or 8-byte items.
#pragma once

#include <cstddef>

#include <wire_generated.h>

namespace plait::protocol {

/// The header has passed the verifier, and takes `size` bytes.
bool safe_to_unpack(const wire::Header& header, std::size_t size);

}  // namespace plait::protocol

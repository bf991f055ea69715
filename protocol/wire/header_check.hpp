// What the FlatBuffers verifier leaves unchecked in a frame's header. It walks the header by the
// schema's own type tables, so it covers every list and union, also one that is added later.
#pragma once

#include <cstddef>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"
#include "protocol/base/errors.hpp"

namespace plait::protocol {

/// The header has passed the verifier, and takes `size` bytes.
bool safe_to_unpack(const wire::Header& header, std::size_t size);

/// The same for a table of that type, in a buffer of its own.
bool safe_to_unpack(const flatbuffers::Table& table, const flatbuffers::TypeTable& type,
                    std::size_t size);

/// For a table that comes from a stranger inside a frame. Throws WireError unless it is valid.
template <class Object>
Object unpack_checked(const Bytes& packed) {
  using Table = typename Object::TableType;
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(packed.data()),
                                 packed.size());
  if (!verifier.VerifyBuffer<Table>(nullptr) ||
      !safe_to_unpack(*flatbuffers::GetRoot<flatbuffers::Table>(packed.data()),
                      *Table::MiniReflectTypeTable(), packed.size()))
    throw WireError("a table in a frame is malformed");
  Object object;
  flatbuffers::GetRoot<Table>(packed.data())->UnPackTo(&object);
  return object;
}

}  // namespace plait::protocol

// The tables of stored.fbs as values of a store.
#pragma once

#include <stored_generated.h>

#include "protocol/bytes.hpp"
#include "protocol/errors.hpp"

namespace plait::broker::store {

template <class Object>
Bytes pack(const Object& object) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Object::TableType::Pack(builder, &object));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

/// Throws WireError.
template <class Object>
Object unpack(const Bytes& value) {
  using Table = typename Object::TableType;
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(value.data()), value.size());
  if (!verifier.VerifyBuffer<Table>(nullptr))
    throw protocol::WireError("a stored value is malformed");
  Object object;
  flatbuffers::GetRoot<Table>(value.data())->UnPackTo(&object);
  return object;
}

}  // namespace plait::broker::store

#include "broker/store/message_ids.hpp"

#include "protocol/base/ids.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/properties.hpp"

namespace plait::broker::store {
namespace {

constexpr std::size_t id_hash_size = sizeof(std::uint64_t);
/// A long id keeps this much of each end, around a hash of the rest.
constexpr std::size_t id_end_size = (max_id_key_size - 3 * id_hash_size) / 2;

bool lacks_owner(const protocol::MessageView& message, std::uint64_t owner) {
  const protocol::Properties properties = protocol::decode_properties(message.properties);
  return properties.id && properties.id_owner.value_or(0) != owner;
}

}  // namespace

std::uint64_t id_owner(std::string_view user) {
  return user == protocol::anonymous_user ? 0 : protocol::stable_hash(user);
}

std::optional<Bytes> with_id_owner(const protocol::Batch& batch, std::uint64_t owner) {
  bool any = false;
  batch.present().for_each(
      [&](std::size_t index) { any = any || lacks_owner(batch.message(index), owner); });
  if (!any) return std::nullopt;
  // The last of a property counts, so this overrides what a client may have claimed.
  const Bytes label = protocol::encode_properties({.id_owner = owner});
  Bytes records;
  Bytes properties;
  batch.present().for_each([&](std::size_t index) {
    protocol::MessageView message = batch.message(index);
    if (lacks_owner(message, owner))
      message.properties = properties.assign(message.properties).append(label);
    protocol::append_record(records, message);
  });
  if (records.size() > protocol::max_body_size)
    throw protocol::WireError("a batch is over the size limit");
  return records;
}

Bytes id_key(const protocol::MessageView& message) {
  Bytes key;
  if (message.properties.empty()) return key;
  const protocol::Properties properties = protocol::decode_properties(message.properties);
  if (!properties.id) return key;
  const ByteView id = *properties.id;
  key.reserve(max_id_key_size);
  protocol::store(key, properties.id_owner.value_or(0));
  if (id.size() < 2 * id_end_size + id_hash_size) {
    key += id;
  } else {
    key += id.substr(0, id_end_size);
    protocol::store(key,
                    protocol::stable_hash(id.substr(id_end_size, id.size() - 2 * id_end_size)));
    key += id.substr(id.size() - id_end_size);
  }
  protocol::store(key, protocol::stable_hash(message.topic));
  return key;
}

std::optional<IdDigest> id_digest(const protocol::MessageView& message) {
  const Bytes key = id_key(message);
  if (key.empty()) return std::nullopt;
  const std::uint64_t unowned = protocol::stable_hash(ByteView(key).substr(id_hash_size));
  return IdDigest(protocol::stable_hash(key), protocol::load<std::uint64_t>(key) + unowned);
}

}  // namespace plait::broker::store

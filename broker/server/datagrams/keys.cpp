#include "broker/server/datagrams/keys.hpp"

#include <openssl/hmac.h>

#include "broker/server/security/openssl.hpp"

namespace plait::broker::server {

Key keyed_hash(ByteView key, ByteView text) {
  Key hash{};
  openssl::must(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                     reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                     reinterpret_cast<unsigned char*>(hash.data()), nullptr));
  return hash;
}

ChannelKeys::ChannelKeys(ByteView secret)
    : id(protocol::load<ChannelId>({keyed_hash(secret, "plait id\1").data(), sizeof(ChannelId)})),
      records(keyed_hash(secret, "plait records\1")),
      flights(keyed_hash(secret, "plait flights\1")) {}

}  // namespace plait::broker::server

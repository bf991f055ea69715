#include "broker/server/datagrams/flight.hpp"

#include <algorithm>

#include <openssl/crypto.h>

namespace plait::broker::server {
namespace {

constexpr std::size_t envelope_header_size = 3;
constexpr std::size_t envelope_tag_size = 16;
constexpr std::size_t padded_size = 144;

}  // namespace

Bytes wrap_flight(const Key& key, Flight flight) {
  Bytes envelope;
  protocol::store(envelope, flight.number);
  protocol::store(envelope, static_cast<std::uint16_t>(flight.records.size()));
  envelope += flight.records;
  if (flight.number % 2 == 1) envelope.resize(std::max(envelope.size(), padded_size));
  envelope.append(keyed_hash({key.data(), key.size()}, envelope).data(), envelope_tag_size);
  return envelope;
}

std::optional<Flight> unwrap_flight(const Key& key, ByteView envelope) {
  if (envelope.size() < envelope_header_size + envelope_tag_size) return std::nullopt;
  const ByteView text = envelope.substr(0, envelope.size() - envelope_tag_size);
  const Key tag = keyed_hash({key.data(), key.size()}, text);
  if (CRYPTO_memcmp(tag.data(), &envelope[text.size()], envelope_tag_size) != 0)
    return std::nullopt;
  return Flight{protocol::load<std::uint8_t>(text),
                text.substr(envelope_header_size, protocol::load<std::uint16_t>(text.substr(1)))};
}

}  // namespace plait::broker::server

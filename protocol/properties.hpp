// What a publisher says about a message besides its attributes: the PUBLISH properties of MQTT 5.0
// (section 3.3.2.3). Each is encoded as a tag, a 16-bit size and its bytes, and a reader skips the
// tags that it does not know.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "protocol/base/bytes.hpp"

namespace plait::protocol {

struct Properties {
  std::optional<std::string_view> content_type;
  std::optional<std::string_view> response_topic;
  std::optional<ByteView> correlation_data;
  /// From when the first broker took the message.
  std::optional<std::chrono::duration<std::uint32_t>> expiry;
  std::optional<bool> payload_is_utf8;
  /// Plait's own. An origin takes one message for each id.
  std::optional<ByteView> id;
  /// Plait's own. An origin refuses it if no subscription wants it.
  bool needs_listener = false;
  /// Stands for the user whose id it is. The origin sets it, unless the user is anonymous.
  std::optional<std::uint64_t> id_owner;
  /// The ids of the groups whose members did this job at an edge that was alone. Its hub sets it.
  std::optional<ByteView> done_by;
};

/// Nothing if there are none. Throws InputError for a bad topic or text, or a part over 65,535
/// bytes.
Bytes encode_properties(const Properties& properties);

/// The result borrows from `encoded`. Throws WireError on a bad encoding, which a Batch never
/// holds.
Properties decode_properties(ByteView encoded);

/// Throws WireError unless encode_properties would take what they decode to.
void check_properties(ByteView encoded);

}  // namespace plait::protocol

#include "protocol/properties.hpp"

#include <doctest/doctest.h>

#include "protocol/batch.hpp"

namespace plait::protocol {

TEST_CASE("a record keeps its properties and flags, and empty differs from absent") {
  const Bytes encoded = encode_properties({.content_type = "",
                                           .response_topic = "replies/1",
                                           .correlation_data = ByteView("\0\xFF", 2),
                                           .payload_is_utf8 = false});
  Bytes record;
  append_record(record, {"t", {}, "payload", encoded, Qos::at_least_once, true});
  const Batch batch({}, Selection(run_of(0)), record);
  const MessageView message = batch.message(0);
  CHECK(batch.retains());
  CHECK(message.payload == "payload");
  CHECK(message.qos == Qos::at_least_once);

  const Properties properties = decode_properties(message.properties);
  CHECK((properties.content_type == ""));
  CHECK((properties.response_topic == "replies/1"));
  CHECK((properties.correlation_data == ByteView("\0\xFF", 2)));
  CHECK((properties.payload_is_utf8 == false));
  CHECK(!properties.expiry);
}

TEST_CASE("properties that an MQTT client would take for a protocol error are refused") {
  CHECK_THROWS_AS(encode_properties({.response_topic = "replies/#"}), InputError);
  CHECK_THROWS_AS(encode_properties({.content_type = "\xFF"}), InputError);
  CHECK_THROWS_AS(encode_properties({.correlation_data = Bytes(65'536, 'x')}), InputError);
  CHECK_THROWS_AS(check_properties(ByteView("\2\1\0#", 4)), WireError);
  CHECK_THROWS_AS(check_properties(ByteView("\4\1\0x", 4)), WireError);
  CHECK_THROWS_AS(check_properties(ByteView("\1\2\0x", 4)), WireError);
  CHECK_NOTHROW(check_properties(ByteView("\x63\1\0x", 4)));
}

}  // namespace plait::protocol

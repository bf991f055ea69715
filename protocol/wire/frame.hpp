// Framing. A frame is two 32-bit sizes, a FlatBuffers header and a body. The body lies outside the
// FlatBuffer so that messages are copied to the wire as they are.
#pragma once

#include <optional>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::protocol {

inline constexpr std::size_t frame_prefix_size = 8;
inline constexpr std::size_t max_frame_size = frame_prefix_size + max_header_size + max_body_size;

/// A verified frame. A kind from a newer release has the type NONE, and is to be ignored.
struct Frame {
  wire::ContentUnion content;
  ByteView body;
  /// The whole frame, for passing it on.
  ByteView encoded;
};

/// Appends all of a frame but its body, which the caller appends next. `header` points to the
/// wire::...T object of that type.
void begin_frame(Bytes& out, wire::Content type, const void* header, std::size_t body_size);

template <class Header>
void begin_frame(Bytes& out, const Header& header, std::size_t body_size) {
  static_assert(wire::ContentUnionTraits<Header>::enum_value != wire::Content::NONE);
  begin_frame(out, wire::ContentUnionTraits<Header>::enum_value, &header, body_size);
}

template <class Header>
void append_frame(Bytes& out, const Header& header, ByteView body = {}) {
  begin_frame(out, header, body.size());
  out += body;
}

template <class Header>
Bytes encode_frame(const Header& header, ByteView body = {}) {
  Bytes out;
  append_frame(out, header, body);
  return out;
}

/// The size of the frame that begins at `start`, which holds at least its prefix.
inline std::size_t size_of_frame(ByteView start) {
  return frame_prefix_size + load<std::uint32_t>(start) + load<std::uint32_t>(start.substr(4));
}

/// Throws WireError unless `encoded` is exactly one valid frame. The result borrows from it.
Frame decode_frame(ByteView encoded);

/// Cuts a byte stream into frames, copying only those that span reads. After each `feed`, call
/// `next` until it gives nothing; the fed bytes have to stay valid until then.
class FrameReader {
 public:
  explicit FrameReader(std::size_t limit = max_frame_size) : limit_(limit) {}

  void set_limit(std::size_t limit) { limit_ = limit; }
  void feed(ByteView bytes) { input_ = bytes; }
  /// What it has been fed and has not looked at, which has to be fed again.
  ByteView take_rest() { return std::exchange(input_, {}); }

  /// The frame is valid until the next call. Throws WireError for a malformed or oversized one.
  std::optional<Frame> next();
  /// The bytes that it holds of a frame which is not whole yet.
  [[nodiscard]] std::size_t unfinished() const { return partial_.size(); }

 private:
  [[nodiscard]] std::size_t size_needed(ByteView start) const;

  std::size_t limit_;
  ByteView input_;
  Bytes partial_;
  bool partial_lent_ = false;
};

}  // namespace plait::protocol

// Shrinks frames for a link's stream. Small ones go together in a Packed frame, with compressed
// headers. On a link that asks for it, all do, and zstd compresses each Packed frame by itself.
#pragma once

#include <wire_generated.h>

#include "overlay/transport/header_compression.hpp"

namespace plait::overlay {

/// What the frames in one Packed frame may add up to, and one frame more.
inline constexpr std::size_t full_pack_size = 64 * KiB;

class StreamPacker {
 public:
  /// A `bare` one leaves the header out of a Packed frame that is not compressed.
  explicit StreamPacker(bool compress, bool bare = false) : compress_(compress), bare_(bare) {}

  /// Otherwise the frame gains nothing here, and goes straight into the stream after a flush().
  [[nodiscard]] bool wants(std::size_t size, std::uint64_t series) const {
    return compress_ ? size <= 2 * full_pack_size : series != 0 && size <= 4 * KiB;
  }
  /// Takes a frame that it wants. It is in `out` after the next flush().
  void add(Bytes& out, ByteView frame, std::uint64_t series, Instant now);
  void flush(Bytes& out);
  /// The bytes that wait for a flush().
  [[nodiscard]] std::size_t size() const { return pack_.size(); }

 private:
  bool compress_;
  bool bare_;
  HeaderCompressor headers_;
  Bytes pack_;
  std::size_t expanded_ = 0;
};

class StreamUnpacker {
 public:
  /// Gives the encoded frames. Throws WireError.
  Bytes unpack(const wire::PackedT& header, ByteView body);

 private:
  HeaderDecompressor headers_;
};

}  // namespace plait::overlay

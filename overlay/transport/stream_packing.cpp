#include "overlay/transport/stream_packing.hpp"

#include <zstd.h>

#include "protocol/base/errors.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::overlay {
namespace {

constexpr std::size_t least_to_compress = 256;
/// The fastest of the ordinary levels, since it runs in the broker's loop.
constexpr int zstd_level = 1;

}  // namespace

void StreamPacker::add(Bytes& out, ByteView frame, std::uint64_t series, Instant now) {
  headers_.append(pack_, frame, series, now);
  // The stream loses nothing and keeps its order.
  headers_.confirm(headers_.take_defined());
  expanded_ += frame.size();
  if (expanded_ >= full_pack_size) flush(out);
}

void StreamPacker::flush(Bytes& out) {
  if (pack_.empty()) return;
  Bytes smaller;
  if (compress_ && pack_.size() >= least_to_compress) {
    // It fails if the result would be no smaller.
    smaller.resize(pack_.size() - 1);
    const std::size_t size =
        ZSTD_compress(smaller.data(), smaller.size(), pack_.data(), pack_.size(), zstd_level);
    smaller.resize(ZSTD_isError(size) != 0 ? 0 : size);
  }
  if (smaller.empty() && bare_) {
    protocol::store(out, std::uint32_t{0});
    protocol::store(out, static_cast<std::uint32_t>(pack_.size()));
    out += pack_;
  } else if (smaller.empty()) {
    protocol::append_frame(out, wire::PackedT{}, pack_);
  } else {
    protocol::append_frame(
        out, wire::PackedT{.plain_size = static_cast<std::uint32_t>(pack_.size())}, smaller);
  }
  pack_.clear();
  expanded_ = 0;
}

Bytes StreamUnpacker::unpack(const wire::PackedT& header, ByteView body) {
  Bytes plain;
  if (header.plain_size > 0) {
    if (header.plain_size > max_expanded_size)
      throw protocol::WireError("packed frames expand past their limit");
    plain.resize(header.plain_size);
    if (ZSTD_decompress(plain.data(), plain.size(), body.data(), body.size()) != plain.size())
      throw protocol::WireError("packed frames are not valid zstd of their stated size");
    body = plain;
  }
  Bytes frames;
  headers_.expand(body, frames);
  return frames;
}

}  // namespace plait::overlay

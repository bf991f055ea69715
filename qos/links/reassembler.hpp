// Puts the fragments that arrive on one link together again.
#pragma once

#include <map>
#include <optional>

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::qos {

class Reassembler {
 public:
  static constexpr std::size_t max_frames = 65'536;

  explicit Reassembler(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Gives the encoded frame that this piece completes. Throws WireError past a limit.
  std::optional<Bytes> add(const wire::FragmentT& fragment, ByteView piece) {
    Bytes& frame = partial_[fragment.frame];
    frame += piece;
    bytes_ += piece.size();
    if (frame.size() > protocol::max_frame_size) {
      throw protocol::WireError(fmt::format("the fragments of a frame are over its limit of {} MiB",
                                            protocol::max_frame_size / MiB));
    }
    if (bytes_ > max_bytes_ || partial_.size() > max_frames) {
      throw protocol::WireError(
          fmt::format("unfinished frames are over their limit of {}, or of {} MiB", max_frames,
                      max_bytes_ / MiB));
    }
    if (!fragment.last) return std::nullopt;
    bytes_ -= frame.size();
    return std::move(partial_.extract(fragment.frame).mapped());
  }

 private:
  std::size_t max_bytes_;
  std::map<std::uint32_t, Bytes> partial_;
  std::size_t bytes_ = 0;
};

}  // namespace plait::qos

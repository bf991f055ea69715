// Says once a link what a series of frames repeats. A header is sent whole as a numbered template,
// and later ones as the bytes in which they differ from it, as in ROHC (RFC 5795). It treats a
// header as plain bytes, so it serves every kind of frame and every field that is added later.
//
// A template is used only once it is known to have arrived, as in QPACK (RFC 9204), so frames may
// be lost or reordered.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::overlay {

/// Each end remembers this many templates, none larger than this.
inline constexpr std::size_t max_templates = 512;
inline constexpr std::size_t max_template_size = 8 * KiB;
/// What one run of compressed frames may grow to.
inline constexpr std::size_t max_expanded_size = 4 * MiB;

/// The templates from `first` up to `end`.
struct Templates {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool empty() const { return first == end; }
};

class HeaderCompressor {
 public:
  /// Appends an encoded frame. Frames of one `series` are expected to be alike; 0 is no series.
  void append(Bytes& out, ByteView frame, std::uint64_t series, Instant now);
  /// Those that append() has defined since the last call.
  Templates take_defined() { return {std::exchange(taken_, next_id_), next_id_}; }
  /// The other end has read their definitions.
  void confirm(Templates templates);

 private:
  struct Series {
    std::uint64_t confirmed = 0;
    /// The bytes of differences that have been sent against it.
    std::size_t spent = 0;
    std::uint64_t newest = 0;
    Instant defined_at = Instant::min();
  };
  struct Template {
    std::uint64_t key;
    Bytes header;
  };

  void append_header(Bytes& out, ByteView header, std::uint64_t key, Instant now);
  std::uint64_t define(ByteView header, std::uint64_t key);

  boost::unordered_flat_map<std::uint64_t, Series> series_;
  /// By id, modulo max_templates.
  std::vector<Template> templates_;
  std::uint64_t next_id_ = 1;
  std::uint64_t taken_ = 1;
};

class HeaderDecompressor {
 public:
  /// Appends the encoded frames. One whose template has been forgotten is left out, as if it were
  /// lost. Throws WireError.
  void expand(ByteView compressed, Bytes& frames);

 private:
  struct Template {
    std::uint64_t id = 0;
    Bytes header;
  };

  std::vector<Template> templates_;
};

}  // namespace plait::overlay

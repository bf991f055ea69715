#include "protocol/wire/frame.hpp"

#include <memory>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/wire/header_check.hpp"

namespace plait::protocol {

void begin_frame(Bytes& out, wire::Content type, const void* header, std::size_t body_size) {
  // The union only borrows the header, to pack it.
  wire::ContentUnion content;
  content.type = type;
  content.value = const_cast<void*>(header);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  const auto give_back = [](wire::ContentUnion* borrower) { borrower->value = nullptr; };
  const std::unique_ptr<wire::ContentUnion, decltype(give_back)> loan(&content, give_back);
  flatbuffers::FlatBufferBuilder builder(512);
  builder.Finish(wire::CreateHeader(builder, type, content.Pack(builder)));
  store(out, std::uint32_t{builder.GetSize()});
  store(out, static_cast<std::uint32_t>(body_size));
  out.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

Frame decode_frame(ByteView encoded) {
  if (encoded.size() < frame_prefix_size) throw WireError("a frame is cut short");
  const std::size_t header_size = load<std::uint32_t>(encoded);
  const std::size_t body_size = load<std::uint32_t>(encoded.substr(4));
  if (header_size + body_size == 0 || header_size > max_header_size || body_size > max_body_size ||
      frame_prefix_size + header_size + body_size != encoded.size()) {
    throw WireError("a frame has impossible sizes");
  }

  if (header_size == 0) {
    Frame bare{.body = encoded.substr(frame_prefix_size), .encoded = encoded};
    bare.content.Set(wire::PackedT{});
    return bare;
  }

  // FlatBuffers reads in place and needs an alignment that a stream does not give.
  boost::container::small_vector<std::uint64_t, 64> aligned((header_size + 7) / 8,
                                                            boost::container::default_init);
  std::memcpy(aligned.data(), encoded.data() + frame_prefix_size, header_size);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(aligned.data()), header_size,
                                 /*max_depth=*/8,
                                 static_cast<flatbuffers::uoffset_t>(header_size / 8 + 2));
  if (!wire::VerifyHeaderBuffer(verifier)) throw WireError("a frame's header is malformed");
  const wire::Header& header = *wire::GetHeader(aligned.data());
  if (!safe_to_unpack(header, header_size)) throw WireError("a frame's header is malformed");

  Frame frame{.body = encoded.substr(frame_prefix_size + header_size), .encoded = encoded};
  frame.content.value =
      wire::ContentUnion::UnPack(header.content(), header.content_type(), nullptr);
  if (frame.content.value != nullptr) frame.content.type = header.content_type();
  return frame;
}

std::size_t FrameReader::size_needed(ByteView start) const {
  if (start.size() < frame_prefix_size) return frame_prefix_size;
  const std::size_t size = size_of_frame(start);
  if (size > limit_) {
    throw WireError(fmt::format("a frame of {} bytes is over the limit of {}", size, limit_));
  }
  if (load<std::uint32_t>(start) > max_header_size ||
      load<std::uint32_t>(start.substr(4)) > max_body_size) {
    throw WireError(fmt::format("a frame is over the limit of {} MiB of header or {} MiB of body",
                                max_header_size / MiB, max_body_size / MiB));
  }
  return size;
}

std::optional<Frame> FrameReader::next() {
  if (partial_lent_) {
    Bytes().swap(partial_);
    partial_lent_ = false;
  }
  if (partial_.empty()) {
    if (const std::size_t size = size_needed(input_); size <= input_.size()) {
      const ByteView encoded = input_.substr(0, size);
      input_.remove_prefix(size);
      return decode_frame(encoded);
    }
  }
  while (!input_.empty()) {
    const ByteView piece = input_.substr(0, size_needed(partial_) - partial_.size());
    partial_ += piece;
    input_.remove_prefix(piece.size());
    if (partial_.size() == size_needed(partial_)) {
      partial_lent_ = true;
      return decode_frame(partial_);
    }
  }
  return std::nullopt;
}

}  // namespace plait::protocol

#include "protocol/frame.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include "protocol/errors.hpp"

namespace plait::protocol {
namespace {

template <class T>
std::size_t bytes_in(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size() * flatbuffers::IndirectHelper<T>::element_stride;
}

template <class T, class Weigh>
std::size_t sum_over(const flatbuffers::Vector<flatbuffers::Offset<T>>* vector, Weigh weigh) {
  std::size_t total = 0;
  if (vector != nullptr) {
    for (const T* item : *vector) total += weigh(*item);
  }
  return total;
}

/// A valid FlatBuffer may point at one long string many times over, and unpack to gigabytes. This
/// is what the lists of a header unpack to; it is no more than the header's size if nothing is
/// shared.
std::size_t unpacked_size(const wire::Header& header) {
  const auto text = [](const flatbuffers::String& string) { return std::size_t{string.size()}; };
  const auto interest = [](const wire::Interest& item) {
    return bytes_in(item.pattern()) + bytes_in(item.filter());
  };
  if (const auto* lanes = header.content_as_Lanes()) return sum_over(lanes->patterns(), text);
  if (const auto* done = header.content_as_Subscribed()) return sum_over(done->unreachable(), text);
  if (const auto* deliver = header.content_as_Deliver()) return sum_over(deliver->path(), text);
  if (const auto* request = header.content_as_Request())
    return sum_over(request->arguments(), text);
  if (const auto* summary = header.content_as_Summary()) {
    return sum_over(summary->added(), interest) + sum_over(summary->removed(), interest);
  }
  if (const auto* update = header.content_as_RegistryUpdate()) {
    return sum_over(update->entries(), [](const wire::RegistryEntry& entry) {
      return bytes_in(entry.key()) + bytes_in(entry.value());
    });
  }
  if (const auto* data = header.content_as_Data()) {
    return sum_over(data->destinations(), [](const wire::Destination& to) {
      return bytes_in(to.path()) + bytes_in(to.wanted()) + bytes_in(to.barriers()) +
             bytes_in(to.shares_us()) + bytes_in(to.claims());
    });
  }
  if (const auto* update = header.content_as_RetainedUpdate()) {
    return sum_over(update->entries(), [](const wire::RetainedEntry& entry) {
      return bytes_in(entry.origin()) + bytes_in(entry.audience());
    });
  }
  return 0;
}

/// The verifier checks that a list's length is aligned, but not that its 8-byte items are, and
/// lets a union name a kind while it holds nothing.
bool safe_to_unpack(const wire::Header& header) {
  const auto aligned = [](const auto* list) {
    return list == nullptr || list->size() == 0 ||
           reinterpret_cast<std::uintptr_t>(list->Data()) % alignof(std::uint64_t) == 0;
  };
  if (const auto* published = header.content_as_Published()) {
    return aligned(published->first_sequences());
  }
  if (const auto* record = header.content_as_LinkState()) {
    return aligned(record->links()) && aligned(record->given_up());
  }
  if (const auto* digest = header.content_as_SummaryDigest()) return aligned(digest->versions());
  if (const auto* page = header.content_as_Page()) return aligned(page->path());
  if (const auto* post = header.content_as_Post()) return aligned(post->path());
  if (const auto* routed = header.content_as_Routed()) {
    return aligned(routed->path()) &&
           (routed->note() == nullptr) == (routed->note_type() == wire::Note::NONE);
  }
  if (const auto* data = header.content_as_Data()) {
    return sum_over(data->destinations(), [&](const wire::Destination& to) {
             return aligned(to.path()) && aligned(to.barriers()) && aligned(to.claims()) ? 0U : 1U;
           }) == 0;
  }
  if (const auto* digest = header.content_as_RetainedDigest()) return aligned(digest->buckets());
  if (const auto* update = header.content_as_RetainedUpdate()) {
    return sum_over(update->entries(), [&](const wire::RetainedEntry& entry) {
             return aligned(entry.audience()) ? 0U : 1U;
           }) == 0;
  }
  return true;
}

}  // namespace

template <class Header>
void begin_frame(Bytes& out, const Header& header, std::size_t body_size) {
  using Table = typename Header::TableType;
  flatbuffers::FlatBufferBuilder builder(512);
  const auto content = Table::Pack(builder, &header).Union();
  builder.Finish(wire::CreateHeader(builder, wire::ContentTraits<Table>::enum_value, content));
  store(out, std::uint32_t{builder.GetSize()});
  store(out, static_cast<std::uint32_t>(body_size));
  out.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

template void begin_frame(Bytes&, const wire::CloseT&, std::size_t);
template void begin_frame(Bytes&, const wire::ClientHelloT&, std::size_t);
template void begin_frame(Bytes&, const wire::WelcomeT&, std::size_t);
template void begin_frame(Bytes&, const wire::LanesT&, std::size_t);
template void begin_frame(Bytes&, const wire::PublishT&, std::size_t);
template void begin_frame(Bytes&, const wire::PublishedT&, std::size_t);
template void begin_frame(Bytes&, const wire::SubscribeT&, std::size_t);
template void begin_frame(Bytes&, const wire::SubscribedT&, std::size_t);
template void begin_frame(Bytes&, const wire::UnsubscribeT&, std::size_t);
template void begin_frame(Bytes&, const wire::DeliverT&, std::size_t);
template void begin_frame(Bytes&, const wire::GapT&, std::size_t);
template void begin_frame(Bytes&, const wire::BudgetNoticeT&, std::size_t);
template void begin_frame(Bytes&, const wire::ConsumedT&, std::size_t);
template void begin_frame(Bytes&, const wire::HeartbeatT&, std::size_t);
template void begin_frame(Bytes&, const wire::RequestT&, std::size_t);
template void begin_frame(Bytes&, const wire::ReplyT&, std::size_t);
template void begin_frame(Bytes&, const wire::InviteT&, std::size_t);
template void begin_frame(Bytes&, const wire::TransferT&, std::size_t);
template void begin_frame(Bytes&, const wire::PeerHelloT&, std::size_t);
template void begin_frame(Bytes&, const wire::JoinT&, std::size_t);
template void begin_frame(Bytes&, const wire::ProbeT&, std::size_t);
template void begin_frame(Bytes&, const wire::FragmentT&, std::size_t);
template void begin_frame(Bytes&, const wire::LinkStateT&, std::size_t);
template void begin_frame(Bytes&, const wire::SummaryT&, std::size_t);
template void begin_frame(Bytes&, const wire::SummaryDigestT&, std::size_t);
template void begin_frame(Bytes&, const wire::SummaryRequestT&, std::size_t);
template void begin_frame(Bytes&, const wire::RegistryUpdateT&, std::size_t);
template void begin_frame(Bytes&, const wire::DataT&, std::size_t);
template void begin_frame(Bytes&, const wire::RoutedT&, std::size_t);
template void begin_frame(Bytes&, const wire::RefusedT&, std::size_t);
template void begin_frame(Bytes&, const wire::RetainedDigestT&, std::size_t);
template void begin_frame(Bytes&, const wire::RetainedUpdateT&, std::size_t);
template void begin_frame(Bytes&, const wire::PauseT&, std::size_t);
template void begin_frame(Bytes&, const wire::EndedT&, std::size_t);
template void begin_frame(Bytes&, const wire::LogEntryT&, std::size_t);
template void begin_frame(Bytes&, const wire::PageT&, std::size_t);
template void begin_frame(Bytes&, const wire::PostT&, std::size_t);

Frame decode_frame(ByteView encoded) {
  if (encoded.size() < frame_prefix_size) throw WireError("a frame is cut short");
  const std::size_t header_size = load<std::uint32_t>(encoded);
  const std::size_t body_size = load<std::uint32_t>(encoded.substr(4));
  if (header_size == 0 || header_size > max_header_size || body_size > max_body_size ||
      frame_prefix_size + header_size + body_size != encoded.size()) {
    throw WireError("a frame has impossible sizes");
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
  if (header.content() == nullptr || unpacked_size(header) > header_size ||
      !safe_to_unpack(header)) {
    throw WireError("a frame's header is malformed");
  }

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

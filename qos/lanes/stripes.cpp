#include "qos/lanes/stripes.hpp"

#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"

namespace plait::qos {
namespace {

/// What holding a stripe costs besides its bytes.
constexpr std::size_t stripe_footprint = 256;

std::size_t width_of(const wire::Stripe& stripe) {
  return (std::size_t{stripe.size()} + stripe.count() - 1) / stripe.count();
}

void add_parity(Bytes& parity, ByteView bytes) {
  std::ranges::transform(bytes, parity, parity.begin(), std::bit_xor<char>());
}

}  // namespace

Bytes cut_stripe(ByteView records, const wire::Stripe& stripe) {
  Bytes cut(width_of(stripe), '\0');
  for (std::size_t index = 0; index * cut.size() < records.size(); ++index) {
    if (index == stripe.index() || stripe.index() == stripe.count())
      add_parity(cut, records.substr(index * cut.size(), cut.size()));
  }
  return cut;
}

std::optional<Bytes> StripeAssembler::add(std::uint64_t sequence, const wire::Stripe& stripe,
                                          Bytes bytes) {
  if (stripe.index() > stripe.count() || stripe.size() > protocol::max_body_size ||
      bytes.size() != width_of(stripe))
    throw protocol::WireError("a stripe has an impossible size");
  auto found = frames_.find(sequence);
  if (found != frames_.end() &&
      (found->second.size != stripe.size() || found->second.count != stripe.count()))
    erase(found);
  found = frames_.try_emplace(sequence, Unfinished{stripe.size(), stripe.count()}).first;
  Unfinished& frame = found->second;
  const std::size_t width = bytes.size();
  if (!frame.stripes.try_emplace(stripe.index(), std::move(bytes)).second) return std::nullopt;
  frame.bytes += width + stripe_footprint;
  bytes_ += width + stripe_footprint;
  if (frame.stripes.size() < frame.count) {
    while (bytes_ > limit_ && frames_.size() > 1) erase(std::prev(frames_.end()));
    return std::nullopt;
  }

  Bytes records;
  for (std::uint8_t index = 0; index < frame.count; ++index) {
    if (const auto present = frame.stripes.find(index); present != frame.stripes.end()) {
      records += present->second;
    } else {
      Bytes missing(width, '\0');
      for (const auto& [other, each] : frame.stripes) add_parity(missing, each);
      records += missing;
    }
  }
  records.resize(frame.size);
  erase(found);
  return records;
}

void StripeAssembler::forget_below(std::uint64_t sequence) {
  while (!frames_.empty() && frames_.begin()->first < sequence) erase(frames_.begin());
}

void StripeAssembler::erase(Frames::iterator frame) {
  bytes_ -= frame->second.bytes;
  frames_.erase(frame);
}

}  // namespace plait::qos

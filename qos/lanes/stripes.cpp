#include "qos/lanes/stripes.hpp"

#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"

namespace plait::qos {
namespace {

/// What holding a stripe costs besides its bytes.
constexpr std::size_t stripe_footprint = 256;
constexpr std::uint8_t described_stripes = 2;

std::size_t width_of(const wire::Stripe& stripe) {
  return (std::size_t{stripe.size()} + stripe.count() - 1) / stripe.count();
}

void add_parity(Bytes& parity, ByteView bytes) {
  std::ranges::transform(bytes, parity, parity.begin(), std::bit_xor<char>());
}

}  // namespace

Bytes cut_stripe(const protocol::Batch& batch, const protocol::Selection& wanted,
                 std::uint8_t count, std::uint8_t index, wire::DataT& header) {
  Bytes records;
  batch.append_records(records, wanted);
  header.stripe = {static_cast<std::uint32_t>(records.size()), count, index};
  const wire::Provenance& whole = batch.provenance();
  header.provenance = index < described_stripes
                          ? whole
                          : wire::Provenance({}, 0, whole.origin(), whole.incarnation(), 0, 0);
  header.place = index < described_stripes ? batch.place() : wire::Place(batch.place().log(), 0);
  Bytes cut(width_of(header.stripe), '\0');
  for (std::size_t each = 0; each * cut.size() < records.size(); ++each) {
    if (each == index || index == count)
      add_parity(cut, ByteView(records).substr(each * cut.size(), cut.size()));
  }
  return cut;
}

protocol::BatchPtr StripeAssembler::add(std::uint64_t sequence, const wire::DataT& header,
                                        const protocol::Selection& wanted, Bytes bytes) {
  const wire::Stripe& stripe = header.stripe;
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
  if (!frame.stripes.try_emplace(stripe.index(), std::move(bytes)).second) return nullptr;
  if (stripe.index() < described_stripes) {
    frame.provenance = header.provenance;
    frame.place = header.place;
    frame.via = header.via;
  }
  frame.bytes += width + stripe_footprint;
  bytes_ += width + stripe_footprint;
  if (frame.stripes.size() < frame.count) {
    while (bytes_ > limit_ && frames_.size() > 1) erase(std::prev(frames_.end()));
    return nullptr;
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
  auto batch = std::make_shared<const protocol::Batch>(frame.provenance, wanted, records,
                                                       frame.place, frame.via);
  erase(found);
  return batch;
}

void StripeAssembler::forget_below(std::uint64_t sequence) {
  while (!frames_.empty() && frames_.begin()->first < sequence) erase(frames_.begin());
}

void StripeAssembler::erase(Frames::iterator frame) {
  bytes_ -= frame->second.bytes;
  frames_.erase(frame);
}

}  // namespace plait::qos

#include "qos/lanes/shared_buffer.hpp"

namespace plait::qos {

LaneSender& longest_of(std::span<LaneSender* const> senders) {
  return *std::ranges::max(senders, {}, [](const LaneSender* sender) { return sender->bytes(); });
}

void SharedBuffer::enforce(std::span<LaneSender* const> senders, Instant now) {
  std::map<const protocol::Batch*, std::size_t> references;
  at_most_ = 0;
  for (const LaneSender* sender : senders) {
    for (const Parcel& parcel : sender->parcels()) {
      if (parcel.batch && references[parcel.batch.get()]++ == 0) add(*parcel.batch);
    }
  }
  if (!may_overflow()) return;
  while (at_most_ > limit_ - limit_ / 16) {
    LaneSender& longest = longest_of(senders);
    const protocol::Batch* oldest = longest.parcels().front().batch.get();
    if (oldest != nullptr && --references[oldest] == 0) at_most_ -= oldest->footprint();
    longest.drop_oldest(now);
  }
}

}  // namespace plait::qos

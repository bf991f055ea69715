#include "broker/core/publish/site_spill.hpp"

#include "broker/store/batch_record.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker {

void SiteSpill::advance(Instant now) {
  if (!pages_.present()) return;
  watched_.merge(outbound_.take_large());
  std::erase_if(watched_, [&](BrokerId broker) {
    qos::Backlog* backlog = outbound_.backlog_of(broker);
    if (backlog == nullptr) return true;
    const std::vector<qos::LaneSender*> senders = outbound_.senders_to(broker);
    for (qos::LaneSender* sender : senders) {
      // The page outlives neither its parcels nor, therefore, their sender.
      if (const qos::PagePtr* due = sender->page_due())
        pages_.read(*due, std::bind_front(&SiteSpill::give_back, this, broker, std::ref(*sender)),
                    now);
    }
    if (!outbound_.wants_to_spill(broker)) return backlog->spilled() == 0;
    if (pages_.busy()) return false;
    const bool done = pages_.has_room() && page_out(senders);
    backlog->set_spilling(done);
    return !done && backlog->spilled() == 0;
  });
}

bool SiteSpill::page_out(std::span<qos::LaneSender* const> senders) {
  const auto write = [&](std::span<const protocol::BatchPtr> batches) {
    stored::PageT record;
    for (const protocol::BatchPtr& batch : batches)
      record.batches.push_back(store::to_record(*batch, batch->present()));
    return pages_.write(protocol::pack(record));
  };
  return std::ranges::any_of(senders, [&](qos::LaneSender* sender) {
    const std::size_t messages = sender->page_out(write);
    counters_.spilled += messages;
    return messages > 0;
  });
}

void SiteSpill::give_back(BrokerId destination, qos::LaneSender& sender, const qos::Page& page,
                          const Bytes& content, Instant now) {
  std::optional<stored::PageT> record;
  const auto restore = [&](const qos::PagedBatch& paged) -> protocol::BatchPtr {
    try {
      if (!record) record = protocol::unpack<stored::PageT>(content);
      if (paged.index >= record->batches.size()) return nullptr;
      stored::BatchT& batch = record->batches[paged.index];
      batch.origin = self_.id;
      batch.incarnation = self_.incarnation;
      batch.first_offset = paged.first_offset;
      return store::from_record(batch);
    } catch (const protocol::WireError&) {
      record.emplace();
      return nullptr;
    }
  };
  sender.page_in(page, restore, now);
  outbound_.wake(destination);
}

Instant SiteSpill::next_deadline() const {
  for (const BrokerId broker : watched_) {
    for (const qos::LaneSender* sender : outbound_.senders_to(broker)) {
      const qos::PagePtr* due = sender->page_due();
      if (due != nullptr && pages_.can_read(**due)) return {};
    }
  }
  return never;
}

}  // namespace plait::broker

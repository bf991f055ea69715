// A lane's batches in the store. Each parcel stays in its place, so only its bytes have to come
// back.
#include "qos/lanes/lane_sender.hpp"

namespace plait::qos {

std::size_t LaneSender::page_out(
    const std::function<PagePtr(std::span<const protocol::BatchPtr>)>& write) {
  if (kept_.empty()) return 0;
  // Only memory can hand a group's messages back.
  const auto can_go = [](const Kept& kept) {
    return kept.parcel.batch && kept.counted &&
           (!kept.parcel.claims || kept.parcel.claims->served) && !kept.parcel.emptied &&
           kept.transmission == 0 && !kept.parcel.batch->durable();
  };
  const std::uint64_t soon = window_start() + full_window_ + full_window_ / 4;
  auto first = std::max(std::ranges::lower_bound(kept_, paged_until_, {}, &Kept::sequence),
                        std::ranges::lower_bound(kept_, soon, {}, &Kept::offset));
  first = std::find_if(first, kept_.end(), can_go);
  paged_until_ = first != kept_.end() ? first->sequence : paged_until_;

  const std::size_t enough = std::min(Page::full_size, full_window_ / 4);
  std::vector<protocol::BatchPtr> batches;
  std::size_t bytes = 0;
  auto last = first;
  for (; last != kept_.end() && bytes < enough && can_go(*last); ++last) {
    batches.push_back(last->parcel.batch);
    bytes += last->bytes;
  }
  if (last == kept_.end() && bytes < (memory_.tight() ? enough / 8 : enough)) return 0;

  const PagePtr page = write(batches);
  std::uint32_t index = 0;
  std::size_t messages = 0;
  for (Kept& kept : std::ranges::subrange(first, last)) {
    kept.parcel.paged = {page, index++, kept.bytes, kept.parcel.batch->provenance().first_offset()};
    kept.parcel.batch = nullptr;
    kept.charge = Memory::Charge(memory_, nullptr, sizeof(Kept));
    site_.count_spilled(kept.spilled(), 1);
    messages += kept.parcel.wanted.size();
    paged_until_ = kept.end();
  }
  return messages;
}

const PagePtr* LaneSender::page_due() const {
  constexpr std::size_t read_ahead_parcels = 64;
  if (plan_.routes.empty()) return nullptr;
  for (std::size_t at = unsent_; at < std::min(kept_.size(), unsent_ + read_ahead_parcels); ++at) {
    if (kept_[at].offset - window_start() >= window_ + full_window_ / 4) break;
    if (!kept_[at].parcel.batch) return &kept_[at].parcel.paged.page;
  }
  return nullptr;
}

void LaneSender::page_in(const Page& page,
                         const std::function<protocol::BatchPtr(const PagedBatch&)>& restore,
                         Instant now) {
  const auto is_paged = [](const Kept& kept) { return !kept.parcel.batch; };
  std::uint64_t lost_until = 0;
  // The first of its parcels may have been dropped meanwhile, or all.
  for (auto at = std::find_if(kept_.begin() + static_cast<std::ptrdiff_t>(unsent_), kept_.end(),
                              is_paged);
       at != kept_.end() && at->parcel.paged.page.get() == &page; ++at) {
    protocol::BatchPtr batch = restore(at->parcel.paged);
    if (!batch || !batch->present().contains(at->parcel.wanted)) {
      lost_until = at->end();
      continue;
    }
    site_.count_spilled(at->spilled(), -1);
    at->charge = Memory::Charge(memory_, batch, sizeof(Kept));
    at->parcel.batch = std::move(batch);
    at->parcel.paged = {};
    paged_until_ = std::max(paged_until_, at->end());
  }
  while (floor() < lost_until) drop_oldest(now);
}

}  // namespace plait::qos

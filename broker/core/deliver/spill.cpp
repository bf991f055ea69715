#include "broker/core/deliver/spill.hpp"

#include "broker/store/batch_record.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker {
namespace {

/// A page that is for more subscriptions gives all of them a gap, if it is lost.
constexpr std::size_t max_page_gaps = 16;

std::vector<wire::GapT> gaps_for_page(std::span<const Outbox::Slot> slots) {
  std::map<SubscriptionId, std::uint64_t> counts;
  for (const Outbox::Slot& slot : slots) {
    for (const wire::Target& target : std::get<QueuedDelivery>(slot.item).targets)
      counts[target.subscription()] += target.run().count();
    if (counts.size() > max_page_gaps) return {{.cause = wire::GapCause::session_lost}};
  }
  std::vector<wire::GapT> gaps;
  gaps.reserve(counts.size());
  for (const auto& [subscription, count] : counts)
    gaps.push_back(
        {.subscription = subscription, .cause = wire::GapCause::session_lost, .count = count});
  return gaps;
}

}  // namespace

void Spill::watch(Session& session) {
  if (!pages_.present() || session.internal) return;
  Outbox& outbox = session.outbox;
  const qos::Backlog& backlog = outbox.backlog();
  if (outbox.wants_to_spill() || backlog.spilled() > 0) watched_.insert(session.publisher);
  // What is in flight may fill a small buffer before there is anything to spill, and a busy store
  // may not come to a backlog before memory runs out.
  if (backlog.spilled() == 0 &&
      (outbox.wants_to_spill() ? pages_.busy() : 2 * backlog.resident() >= backlog.buffer()))
    outbox.set_spilling(pages_.has_room());
}

bool Spill::page_out(Session& session) {
  if (pages_.busy()) return false;
  const bool done = !session.internal && pages_.has_room() &&
                    session.outbox.page_out(std::bind_front(&Spill::write, this));
  session.outbox.set_spilling(done);
  if (done) watched_.insert(session.publisher);
  return done;
}

Spilled Spill::write(const std::vector<Outbox::Slot>& slots) {
  stored::PageT record;
  for (const Outbox::Slot& slot : slots) {
    const auto& queued = std::get<QueuedDelivery>(slot.item);
    stored::SpilledItemT& item = record.items.emplace_back();
    item.number = slot.number;
    item.messages =
        std::make_unique<stored::QueuedBatchT>(store::to_record(queued.arrival, pages_.clock()));
    item.targets = store::to_record(queued.targets);
    item.lane = queued.lane;
    item.fleeting = queued.fleeting;
    counters_.spilled += queued.arrival.wanted.size();
  }
  return {pages_.write(protocol::pack(record)), 0, gaps_for_page(slots)};
}

std::vector<Outbox::Slot> Spill::decode(const Bytes& content) const {
  std::vector<Outbox::Slot> slots;
  if (content.empty()) return slots;
  try {
    for (const stored::SpilledItemT& item : protocol::unpack<stored::PageT>(content).items) {
      if (!item.messages || item.targets.empty()) return {};
      slots.push_back({QueuedDelivery{.arrival = store::from_record(*item.messages, pages_.clock()),
                                      .targets = store::from_record(item.targets),
                                      .lane = item.lane,
                                      .fleeting = item.fleeting},
                       item.number});
    }
  } catch (const protocol::WireError&) {
    return {};
  }
  return slots;
}

void Spill::give_back(PublisherId owner, const qos::Page& page, const Bytes& content, Instant now) {
  Session* session = subscriptions_.session(owner);
  if (session == nullptr) return;
  std::vector<Outbox::Slot> slots = decode(content);
  if (slots.empty()) ++counters_.dropped_for_client;
  session->outbox.page_in(page, std::move(slots), now);
  session->censor(now);
  session->wake(connections_);
}

std::unique_ptr<stored::SpilledT> Spill::to_record(const Spilled& spilled) {
  auto record = std::make_unique<stored::SpilledT>();
  record->page = spilled.page->key;
  record->bytes = spilled.bytes;
  for (const wire::GapT& gap : spilled.gaps) record->gaps.push_back(store::to_record(gap));
  return record;
}

Spilled Spill::adopt(const stored::SpilledT& record) {
  Spilled spilled{pages_.adopt(record.page, record.bytes), record.bytes, {}};
  for (const stored::GapT& gap : record.gaps) spilled.gaps.push_back(store::from_record(gap));
  return spilled;
}

void Spill::advance(Instant now) {
  std::erase_if(watched_, [&](PublisherId id) {
    Session* session = subscriptions_.session(id);
    if (session == nullptr) return true;
    Outbox& outbox = session->outbox;
    const bool here = session->presence != Presence::away;
    if (const Spilled* due = here ? outbox.page_due() : nullptr)
      pages_.read(due->page, std::bind_front(&Spill::give_back, this, id), now);
    if (outbox.wants_to_spill() && (page_out(*session) || pages_.busy())) return false;
    return !here || outbox.backlog().spilled() == 0;
  });
}

Instant Spill::next_deadline() const {
  const auto is_due = [&](PublisherId id) {
    const Session* session = subscriptions_.session(id);
    if (session == nullptr || session->presence == Presence::away) return false;
    const Spilled* due = session->outbox.page_due();
    return due != nullptr && pages_.can_read(*due->page);
  };
  return std::ranges::any_of(watched_, is_due) ? Instant() : never;
}

}  // namespace plait::broker

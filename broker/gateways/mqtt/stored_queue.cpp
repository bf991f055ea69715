#include "broker/gateways/mqtt/stored_queue.hpp"

#include "broker/store/batch_record.hpp"
#include "broker/store/session_keys.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::mqtt {

std::vector<Outbox::Slot> StoredQueue::restore(const std::map<std::uint64_t, Bytes>& rows,
                                               bool grouped, Spill& spill) {
  std::vector<Outbox::Slot> slots;
  for (const auto& [number, value] : rows) {
    const auto record = protocol::unpack<stored::QueueItemT>(value);
    rows_.push_back({number, QueuedBatches::Key{record.batch}});
    saved_before_ = saved_through_ = number;
    if (record.gap) {
      slots.push_back({store::from_record(*record.gap), number});
    } else if (record.spilled) {
      slots.push_back({spill.adopt(*record.spilled), number});
    } else if (const auto& budget = record.budget) {
      slots.push_back({wire::BudgetNoticeT{.subscription = budget->subscription,
                                           .origin = budget->origin,
                                           .met = budget->met,
                                           .budget_us = budget->budget_us,
                                           .fastest_us = budget->fastest_us},
                       number});
    } else {
      QueuedDelivery queued{.targets = store::from_record(record.targets),
                            .retained = record.retained,
                            .latest = record.latest};
      queued.grouped = grouped;
      protocol::Selection wanted;
      for (const wire::Target& target : queued.targets) {
        const wire::Run run = target.run();
        if (wanted.empty() || run.first() >= wanted.runs().back().first()) {
          wanted.add(run);
        } else {
          wanted = wanted.united(protocol::Selection(run));
        }
      }
      if (std::optional<qos::Arrival> arrival = batches_.hold(rows_.back().batch, wanted)) {
        queued.arrival = std::move(*arrival);
        slots.push_back({std::move(queued), number});
      } else {
        rows_.pop_back();
        storage_.put(store::key_of(store::queue_prefix, session_, number), std::nullopt);
      }
    }
  }
  return slots;
}

StoredQueue::Row StoredQueue::put(const Outbox::Slot& slot) {
  stored::QueueItemT record;
  if (const auto* queued = std::get_if<QueuedDelivery>(&slot.item)) {
    record.batch = static_cast<std::uint64_t>(batches_.hold(queued->arrival));
    record.retained = queued->retained;
    record.latest = queued->latest;
    record.targets = store::to_record(queued->targets);
  } else if (const auto* spilled = std::get_if<Spilled>(&slot.item)) {
    record.spilled = Spill::to_record(*spilled);
  } else if (const auto* gap = std::get_if<wire::GapT>(&slot.item)) {
    record.gap = std::make_unique<stored::GapT>(store::to_record(*gap));
  } else {
    const auto& budget = std::get<wire::BudgetNoticeT>(slot.item);
    record.budget = std::make_unique<stored::BudgetNoticeT>(
        stored::BudgetNoticeT{.subscription = budget.subscription,
                              .origin = budget.origin,
                              .met = budget.met,
                              .budget_us = budget.budget_us,
                              .fastest_us = budget.fastest_us});
  }
  storage_.put(store::key_of(store::queue_prefix, session_, slot.number), protocol::pack(record));
  return {slot.number, QueuedBatches::Key{record.batch}};
}

void StoredQueue::erase(const Row& row) {
  batches_.release(row.batch);
  storage_.put(store::key_of(store::queue_prefix, session_, row.number), std::nullopt);
}

void StoredQueue::revise(Outbox& outbox) {
  std::vector<std::uint64_t> numbers = outbox.take_revised();
  std::erase_if(numbers, [&](std::uint64_t number) { return number > saved_through_; });
  if (numbers.empty()) return;
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());

  const Outbox::Slots& slots = outbox.slots();
  const auto first = std::ranges::lower_bound(rows_, numbers.front(), {}, &Row::number);
  const auto last = std::ranges::upper_bound(rows_, numbers.back(), {}, &Row::number);
  std::vector<Row> revised;
  auto row = first;
  for (const std::uint64_t number : numbers) {
    for (; row != last && row->number < number; ++row) revised.push_back(*row);
    if (row != last && row->number == number) erase(*row++);
    const auto slot = std::ranges::lower_bound(slots, number, {}, &Outbox::Slot::number);
    if (slot != slots.end() && slot->number == number && Outbox::lasts(slot->item))
      revised.push_back(put(*slot));
  }
  rows_.insert(rows_.erase(first, last), revised.begin(), revised.end());
}

std::vector<const Outbox::Item*> StoredQueue::save(
    Outbox& outbox, const std::function<bool(const Outbox::Slot&)>& fits) {
  const Outbox::Slots& slots = outbox.slots();
  for (; !rows_.empty() && (slots.empty() || rows_.front().number < slots.front().number);
       rows_.pop_front())
    erase(rows_.front());

  revise(outbox);

  std::vector<const Outbox::Item*> added;
  saved_before_ = saved_through_;
  for (auto slot = std::ranges::upper_bound(slots, saved_through_, {}, &Outbox::Slot::number);
       slot != slots.end(); ++slot) {
    if (Outbox::lasts(slot->item)) {
      if (!fits(*slot)) break;
      rows_.push_back(put(*slot));
      added.push_back(&slot->item);
    }
    saved_through_ = slot->number;
  }
  return added;
}

void StoredQueue::undo() {
  for (; !rows_.empty() && rows_.back().number > saved_before_; rows_.pop_back())
    erase(rows_.back());
  saved_through_ = saved_before_;
}

std::vector<std::string> StoredQueue::abandon() {
  std::vector<std::string> keys;
  for (const Row& row : std::exchange(rows_, {})) {
    batches_.release(row.batch);
    keys.push_back(store::key_of(store::queue_prefix, session_, row.number));
  }
  return keys;
}

}  // namespace plait::broker::mqtt

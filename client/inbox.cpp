#include "client/inbox.hpp"

#include <ranges>

#include "client/gaps.hpp"
#include "client/waiting.hpp"

namespace plait::client {

namespace {

/// A `latest` subscriber is behind once a message has waited this long.
constexpr Duration behind_after = 100ms;
/// Jobs go back if the application takes nothing for the first of these, or is too slow to reach
/// them within the second. Their time at the broker is running meanwhile.
constexpr Duration job_idle_limit = 1s;
constexpr Duration job_wait_limit = 3s;

}  // namespace

MessageCursor* Inbox::Item::fresh_messages() {
  auto* messages = std::get_if<MessageCursor>(&content);
  if (messages == nullptr || !messages->timely()) return messages;
  std::optional<Gap> gap = messages->expire(steady_now());
  if (!gap) return messages;
  content = std::move(*gap);
  return nullptr;
}

bool Inbox::Item::has_jobs() const {
  const auto* messages = std::get_if<MessageCursor>(&content);
  return messages != nullptr && messages->jobs() != nullptr;
}

bool Inbox::push(Delivered delivered, Instant now) {
  if (delivered.delivery->jobs) {
    items_.push_back({delivered.messages(), 0, delivered.receipt, now});
    ++job_items_;
    return true;
  }
  if (weight_ == 0) active_at_ = now;
  if (latest_ && stalled_ && 2 * backlog_ >= max_backlog + compacted_) compact();
  if (full() && delivered.delivery->batch.durable() && !in_group_) {
    // The log keeps the rest, and the broker's window bounds what is already on its way.
    session_.pause(paused_ = delivered.subscription, true);
  } else if (backlog_ >= 2 * max_backlog || (full() && abandoned(now))) {
    // Only a lost session releases credit beyond the limit.
    session_.consume(delivered.receipt);
    return push(make_gap(wire::GapCause::slow_consumer, delivered.wanted.size()));
  }
  const std::size_t weight = delivered.frame_size + sizeof(Delivery) + sizeof(Item);
  items_.push_back({MessageCursor(std::move(delivered.delivery), std::move(delivered.wanted)),
                    weight, delivered.receipt, now});
  grown_ = true;
  if (held_.empty()) progress_at_ = now;
  held_.push_back({delivered.receipt, weight});
  weight_ += weight;
  held_weight_ += weight;
  if (stalled_) stall(now);
  return true;
}

bool Inbox::push(Gap gap) {
  Gap* last = empty() ? nullptr : std::get_if<Gap>(&items_.back().content);
  if (last != nullptr && (notices_ >= max_waiting_notices ||
                          (last->reason == gap.reason && last->origin == gap.origin))) {
    widen(*last, gap);
    return false;
  }
  items_.push_back({std::move(gap)});
  ++notices_;
  return true;
}

bool Inbox::push(BudgetNotice notice) {
  if (notices_ >= max_waiting_notices) return false;
  items_.push_back({std::move(notice)});
  ++notices_;
  return true;
}

std::optional<Position> Inbox::first_unread() const {
  for (const Item& item : items_) {
    const auto* messages = std::get_if<MessageCursor>(&item.content);
    if (messages != nullptr && session_.current(item.receipt))
      return Position{item.receipt, messages->taken()};
  }
  return std::nullopt;
}

Inbox::Item Inbox::pop() {
  Item item = std::move(items_.front());
  items_.pop_front();
  note_removal(item);
  return item;
}

void Inbox::note_removal(const Item& item) {
  if (item.has_jobs()) {
    --job_items_;
    session_.consume(item.receipt);
  } else if (item.weight == 0) {
    --notices_;
  }
}

Instant Inbox::return_jobs_at() const {
  if (job_items_ == 0) return never;
  const Instant arrived = std::ranges::find_if(items_, &Item::has_jobs)->arrived;
  return std::min(std::max(arrived, active_at_) + job_idle_limit, arrived + job_wait_limit);
}

void Inbox::return_jobs() {
  for (Item& item : items_) {
    if (!item.has_jobs()) continue;
    for (auto& jobs = std::get<MessageCursor>(item.content); !jobs.done();)
      session_.settle(jobs.next(), {wire::Verdict::returned});
  }
  std::erase_if(items_, [&](const Item& item) {
    const bool goes = item.has_jobs() || std::holds_alternative<Returned>(item.content);
    if (goes) note_removal(item);
    return goes;
  });
  items_.push_back({Returned{}});
  ++notices_;
}

bool Inbox::drop_lost_jobs() {
  return job_items_ > 0 && std::erase_if(items_, [&](const Item& item) {
                             const bool lost = item.has_jobs() && !session_.current(item.receipt);
                             if (lost) note_removal(item);
                             return lost;
                           }) > 0;
}

void Inbox::finish(std::size_t weight, Instant now) {
  weight_ -= weight;
  progress_at_ = active_at_ = now;
  stalled_ = false;
  // Work on a backlog returns credit for as many bytes of newer frames, or the broker would take a
  // subscriber that is catching up for one that is stuck.
  const std::size_t earned = in_group_ ? 0 : backlog_;
  while (!held_.empty() && weight_ + held_.front().weight <= earned + held_weight_) {
    release_oldest();
  }
  if (held_.empty() || in_group_) set_backlog(weight_ - held_weight_);
}

void Inbox::release_credit() {
  while (!held_.empty()) release_oldest();
  set_backlog(weight_);
}

void Inbox::stall(Instant now) {
  stalled_ = true;
  if (!full() || paused_ != SubscriptionId::none || abandoned(now)) release_credit();
}

void Inbox::thin_out() {
  if (latest_ && grown_ && steady_now() >= items_.front().arrived + behind_after) keep_newest();
}

void Inbox::compact() {
  keep_newest();
  std::erase_if(items_, [&](const Item& item) {
    const auto* messages = std::get_if<MessageCursor>(&item.content);
    const bool empty = messages != nullptr && messages->done();
    weight_ -= empty ? item.weight : 0;
    return empty;
  });
  release_credit();
  compacted_ = 2 * backlog_;
}

void Inbox::keep_newest() {
  grown_ = false;
  std::unordered_set<std::string_view> later;
  for (Item& item : std::views::reverse(items_)) {
    if (auto* messages = std::get_if<MessageCursor>(&item.content)) messages->keep_newest(later);
  }
}

void Inbox::clear() {
  for (const Item& item : items_) note_removal(item);
  items_.clear();
  weight_ = 0;
  release_credit();
}

void Inbox::release_oldest() {
  session_.consume(held_.front().receipt);
  held_weight_ -= held_.front().weight;
  held_.pop_front();
}

void Inbox::set_backlog(std::size_t backlog) {
  total_backlog_ = total_backlog_ - backlog_ + backlog;
  backlog_ = backlog;
  if (backlog == 0 && paused_ != SubscriptionId::none)
    session_.pause(std::exchange(paused_, SubscriptionId::none), false);
}

}  // namespace plait::client

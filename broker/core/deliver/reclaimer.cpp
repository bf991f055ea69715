#include "broker/core/deliver/reclaimer.hpp"

namespace plait::broker {
namespace {

constexpr Duration rank_interval = 100ms;
constexpr Duration warning_interval = 1min;
/// Time for a failed query's memory to show in a measurement.
constexpr Duration fail_interval = 200ms;
constexpr std::size_t evictions_per_turn = 3;
constexpr std::size_t site_eviction = 512 * KiB;
constexpr std::size_t ranked_per_turn = 4096;
constexpr std::size_t least_ranked = 4 * KiB;

}  // namespace

void Reclaimer::advance(Instant now) {
  if (!memory_.tight()) return;
  // Sessions may have grown since they were ranked.
  if (idle_.empty() && memory_.full()) rank_at_ = std::min(rank_at_, now + 10ms);
  rank(now);
  due_at_ = next_ ? now : rank_at_;
  if (next_ && !memory_.full()) return;
  while (!all_.empty() && spill_.can_write())
    reduce_largest(all_, std::bind_front(&Spill::page_out, &spill_));

  for (std::size_t step = 0; spill_.at_work() ? memory_.full() : memory_.crowded(); ++step) {
    if (step >= evictions_per_turn && !memory_.full()) {
      due_at_ = now;
      return;
    }
    if (!evict(now)) break;
    if (now < quiet_until_) continue;
    quiet_until_ = now + warning_interval;
    overlay_.effects().log(
        overlay::Severity::warning,
        "memory is nearly at its limit of {} MiB, so the largest idle backlogs become gaps",
        memory_.limit() / MiB);
  }
  if (memory_.full() && !next_ && now >= fail_at_ && fail_query_(memory_.limit() / 64))
    fail_at_ = now + fail_interval;
}

void Reclaimer::rank(Instant now) {
  if (!next_) {
    if (now < rank_at_) return;
    all_.clear();
    idle_.clear();
  }
  const auto add = [](Ranking& ranking, const Ranking::value_type& entry) {
    ranking.push_back(entry);
    std::ranges::push_heap(ranking);
  };
  const auto& sessions = subscriptions_.sessions();
  auto at = sessions.lower_bound(next_.value_or(PublisherId::none));
  for (std::size_t count = 0; at != sessions.end() && count < ranked_per_turn; ++at, ++count) {
    Outbox& outbox = at->second->outbox;
    const std::size_t bytes = outbox.backlog().resident();
    if (bytes < least_ranked) continue;
    outbox.advance(now);
    // Otherwise its publishers would wait for a store that takes no more.
    if (!spill_.has_room()) outbox.set_spilling(false);
    add(all_, {bytes, at->first});
    if (outbox.idle()) add(idle_, {bytes, at->first});
  }
  next_ = at != sessions.end() ? std::optional(at->first) : std::nullopt;
  rank_at_ = now + rank_interval;
}

void Reclaimer::reduce_largest(Ranking& ranking, const std::function<bool(Session&)>& reduce) {
  std::ranges::pop_heap(ranking);
  Session* session = subscriptions_.session(ranking.back().second);
  if (session == nullptr || !reduce(*session)) return ranking.pop_back();
  ranking.back().first = session->outbox.backlog().resident();
  std::ranges::push_heap(ranking);
}

bool Reclaimer::evict(Instant now) {
  const auto [site, bytes] = outbound_.largest_stuck();
  if (bytes > (idle_.empty() ? 0 : idle_.front().first)) {
    outbound_.trim(site, site_eviction, now);
  } else if (idle_.empty()) {
    return false;
  } else {
    reduce_largest(idle_, [&](Session& session) {
      // It may have grown since the store last came to it.
      if (spill_.page_out(session)) return true;
      if (!session.outbox.idle() || !session.outbox.evict(now)) return false;
      session.wake(overlay_.connections());
      return true;
    });
  }
  return true;
}

}  // namespace plait::broker

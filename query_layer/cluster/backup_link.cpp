#include "query_layer/cluster/backup_link.hpp"

namespace plait::query_layer {
namespace {

/// Blocks of a checkpoint wait while this much is on its way to the broker.
constexpr std::size_t block_backlog = 1 * MiB;
constexpr std::size_t blocks_per_turn = 512 * KiB;
constexpr Duration answer_timeout = 10s;
constexpr Duration backup_step = 10ms;

}  // namespace

BackupLink::BackupLink(BackupPool& pool, const Assignment& assignment, const Instance& instance,
                       std::uint64_t first, Instant now)
    : pool_(pool),
      peer_{instance, assignment.key, assignment.term, pool.random_.next()},
      replicator_(first),
      silent_since_(now) {
  set_counted(true);
}

BackupLink::~BackupLink() {
  set_counted(false);
  if (!keeps_replica_) peer_.send(pool_.stream_, control::DetachT());
}

void BackupLink::set_counted(bool counted) {
  if (std::exchange(counted_, counted) == counted) return;
  std::size_t& count = pool_.backups_[peer_.instance.broker()];
  count = counted ? count + 1 : count - 1;
}

void BackupLink::handle(const ReplicaAddress& from, control::ProgressT progress, Instant now) {
  if (from != peer_) return;
  silent_since_ = now;
  if (progress.round > round_) {
    round_ = progress.round;
    barrier_ = pool_.barriers_.ask(peer_.instance, progress.summary_version);
    unconfirmed_ = pool_.membership_.incarnations();
    report_due_ = true;
    serials_.clear();
  }
  replicator_.handle(std::move(progress), now);
}

bool BackupLink::awaits_answers() const {
  return std::ranges::any_of(unconfirmed_, [&](const Instance& origin) {
    return pool_.membership_.link_state().reachable(origin.broker());
  });
}

bool BackupLink::do_round(const Runner& runner) {
  const std::size_t cleared = std::erase_if(unconfirmed_, [&](const Instance& origin) {
    // If a forgotten origin returns, every subscription is told of the loss.
    const wire::LinkStateT* record = pool_.membership_.link_state().find(origin.broker());
    return record == nullptr || record->forgotten || pool_.membership_.ended(origin) ||
           pool_.barriers_.answered(origin, peer_.instance, barrier_);
  });
  if (cleared > 0) {
    report_due_ = true;
    serials_.clear();
  }
  if (awaits_answers()) return true;
  if (!report_due_) return false;
  const std::span<Feed* const> feeds = runner.feeds();
  for (std::size_t at = serials_.size(); at < feeds.size(); ++at)
    serials_.push_back(feeds[at]->reader().status().queued);
  for (std::size_t at = 0; at < feeds.size(); ++at) {
    if (feeds[at]->has_read(serials_[at])) continue;
    feeds[at]->hurry(serials_[at]);
    return true;
  }
  replicator_.offer(control::InSyncT{.round = round_, .unconfirmed = unconfirmed_});
  report_due_ = false;
  return false;
}

Instant BackupLink::advance(const Runner& runner, const Replicator::Pace& pace, Instant now) {
  const bool waits = do_round(runner);
  const auto has_room = [&] { return pool_.stream_.backlog(peer_.instance) < block_backlog; };
  const bool owed = round_ == 0 || replicator_.logged() < runner.entries();
  if (!owed || !has_room()) silent_since_ = now;
  const std::size_t slice_end = pool_.stream_.backlog(peer_.instance) + blocks_per_turn;
  const auto in_slice = [&] { return pool_.stream_.backlog(peer_.instance) < slice_end; };
  while (auto message = replicator_.poll(pace, has_room() && in_slice(), now))
    peer_.send(pool_.stream_, std::move(*message));
  if (has_room() && !in_slice()) return now;
  const bool polls = waits || (replicator_.sealing() && !has_room());
  return std::min(replicator_.next_deadline(), polls ? now + backup_step : never);
}

bool BackupLink::ready() const {
  const control::ProgressT& progress = replicator_.progress();
  return progress.whole && progress.synced == progress.round && progress.refusal.empty() &&
         progress.unconfirmed == unconfirmed_.size() && !awaits_answers();
}

bool BackupLink::certain() const {
  return ready() && std::ranges::none_of(unconfirmed_, [&](const Instance& origin) {
           const wire::LinkStateT* record = pool_.membership_.link_state().find(origin.broker());
           return record != nullptr && record->published;
         });
}

bool BackupLink::broken(Instant now) const {
  return !replicator_.progress().refusal.empty() || pool_.membership_.lost(peer_.instance, now) ||
         now - silent_since_ > answer_timeout;
}

}  // namespace plait::query_layer

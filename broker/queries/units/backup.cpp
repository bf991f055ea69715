#include "broker/queries/units/backup.hpp"

namespace plait::broker::queries {
namespace {

/// Blocks of a checkpoint wait while this much is on its way to the broker.
constexpr std::size_t block_backlog = 1 * MiB;
constexpr Duration answer_patience = 10s;
constexpr Duration backup_step = 10ms;

}  // namespace

Backup::Backup(Context& context, const Seat& seat, const Holder& holder, std::uint64_t first,
               Instant now)
    : context_(context),
      peer_{holder, seat.key, seat.tenure, context.services.random.next()},
      replicator_(first),
      silent_since_(now) {
  set_counted(true);
}

Backup::~Backup() {
  set_counted(false);
  if (!bequeathed_) peer_.send(context_.post, letters::DetachT());
}

void Backup::set_counted(bool counted) {
  if (std::exchange(counted_, counted) == counted) return;
  std::size_t& count = context_.backups[peer_.holder.broker()];
  count = counted ? count + 1 : count - 1;
}

void Backup::handle(const Correspondent& from, letters::ProgressT progress, Instant now) {
  if (from != peer_) return;
  silent_since_ = now;
  if (progress.round > round_) {
    round_ = progress.round;
    ticket_ = context_.flushes.ask(peer_.holder, progress.summary_version);
    doubts_ = context_.liveness.runs();
    untold_ = true;
    serials_.clear();
  }
  replicator_.handle(std::move(progress), now);
}

bool Backup::awaits_answers() const {
  return std::ranges::any_of(doubts_, [&](const Holder& run) {
    return context_.services.overlay.roster().reachable(run.broker());
  });
}

bool Backup::do_round(const Runner& runner) {
  const Liveness& liveness = context_.liveness;
  const std::size_t cleared = std::erase_if(doubts_, [&](const Holder& run) {
    // If one that was given up returns, every subscription is told.
    const wire::LinkStateT* record = context_.services.overlay.roster().find(run.broker());
    return record == nullptr || record->forgotten || liveness.ended(run) ||
           context_.flushes.answered(run, peer_.holder, ticket_);
  });
  if (cleared > 0) {
    untold_ = true;
    serials_.clear();
  }
  if (awaits_answers()) return true;
  if (!untold_) return false;
  const std::span<Feed* const> feeds = runner.feeds();
  for (std::size_t at = serials_.size(); at < feeds.size(); ++at)
    serials_.push_back(feeds[at]->tap().outbox().added());
  for (std::size_t at = 0; at < feeds.size(); ++at) {
    if (feeds[at]->has_read(serials_[at])) continue;
    feeds[at]->hurry(serials_[at]);
    return true;
  }
  replicator_.offer(letters::CoverT{.round = round_, .doubts = doubts_});
  untold_ = false;
  return false;
}

Instant Backup::advance(const Runner& runner, const query_layer::Replicator::Pace& pace,
                        Instant now) {
  const bool waits = do_round(runner);
  const auto has_room = [&] { return context_.post.backlog(peer_.holder) < block_backlog; };
  const bool owed = round_ == 0 || replicator_.logged() < runner.entries();
  if (!owed || !has_room()) silent_since_ = now;
  while (auto letter = replicator_.poll(pace, has_room(), now))
    peer_.send(context_.post, std::move(*letter));
  const bool polls = waits || (replicator_.sealing() && !has_room());
  return std::min(replicator_.next_deadline(), polls ? now + backup_step : never);
}

bool Backup::ready() const {
  const letters::ProgressT& progress = replicator_.progress();
  return progress.whole && progress.covered == progress.round && progress.refusal.empty() &&
         progress.doubts == doubts_.size() && !awaits_answers();
}

bool Backup::certain() const {
  return ready() && std::ranges::none_of(doubts_, [&](const Holder& run) {
           const wire::LinkStateT* record = context_.services.overlay.roster().find(run.broker());
           return record != nullptr && record->published;
         });
}

bool Backup::broken(Instant now) const {
  return !replicator_.progress().refusal.empty() || context_.liveness.lost(peer_.holder, now) ||
         now - silent_since_ > answer_patience;
}

}  // namespace plait::broker::queries

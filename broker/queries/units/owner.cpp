#include "broker/queries/units/owner.hpp"

#include "query_layer/sql/parts.hpp"

namespace plait::broker::queries {
namespace {

constexpr Duration review_interval = 1s;
constexpr Duration watch_interval = 50ms;
constexpr Duration change_patience = 2min;
/// Results wait from the checkpoint of a split on.
constexpr Duration split_patience = 15s;
/// A split that came to nothing is put off for this much longer than another change.
constexpr Duration split_rest = 1min;
/// After this long without a new backup, `query create` returns and an heir lets its results go.
constexpr Duration backup_patience = 3s;
/// A unit that takes more of one worker is split in two, where that can be done.
constexpr double heavy_load = 0.6;
/// Moving it may be enough, so placement has its say first.
constexpr Duration placing_time = 2s;
/// Input waits while a replica lacks this much.
constexpr std::size_t max_unlogged = 32 * MiB;

std::uint64_t lost_by(Host& host, const Runner& runner) {
  return runner.failure().empty() ? host.dataflow().figures(runner.id()).tally.lost : 0;
}

}  // namespace

Owner::Owner(Context& context, Seat seat, std::unique_ptr<Runner> runner, bool lossy, Duration calm,
             Now now)
    : context_(context),
      seat_(std::move(seat)),
      runner_(std::move(runner)),
      checkpointer_(context, *runner_, seat_.key),
      partners_(context),
      began_(now.steady),
      calm_until_(began_ + calm),
      reason_(seat_.reason),
      losses_(seat_.losses + (lossy ? 1 : 0)),
      lost_(lost_by(context.host, *runner_)),
      told_until_(lossy ? began_ + 2 * review_interval : began_) {
  if (!failed()) guard(now);
}

Owner::~Owner() {
  for (auto& [holder, replica] : replicas_) replica.bequeath();
}

const Backup* Owner::backup() const {
  const auto found = replicas_.find(seat_.backup);
  return found == replicas_.end() ? nullptr : &found->second;
}

void Owner::handle_seat(const Seat& seat) {
  if (seat.epoch == seat_.epoch) return;
  const Holder old = std::exchange(seat_, seat).backup;
  review_at_ = {};
  if (change_) change_->proposed = false;
  if (change_ && change_->kind == Change::Kind::backup && change_->heir == seat.backup)
    change_.reset();
  if (old == seat.backup) return;
  if (change_ && change_->involves(old)) {
    change_->deadline = {};
  } else {
    replicas_.erase(old);
  }
}

void Owner::handle(const Correspondent& from, letters::ProgressT progress, Instant now) {
  if (const auto found = replicas_.find(from.holder); found != replicas_.end())
    found->second.handle(from, std::move(progress), now);
}

BrokerId Owner::home() const {
  const bool away = seat_.home != seat_.owner.broker() &&
                    context_.services.overlay.roster().reachable(seat_.home);
  return away ? seat_.home : BrokerId::none;
}

bool Owner::movable(Instant now) const {
  return !failed() && !seat_.pinned && !change_ && now >= calm_until_ && home() == BrokerId::none;
}

void Owner::follow(const query_layer::placement::Advice& advice, Instant now) {
  const wire::LinkStateT* record = context_.services.overlay.roster().find(advice.to);
  if (!movable(now) || record == nullptr) return;
  if (advice.to == seat_.owner.broker()) {
    if (seat_.tenure == 1) reason_ = advice.reason;
    review_at_ = {};
  } else if (!record->load.overloaded()) {
    begin_move(advice.to, advice.reason, now);
  }
}

bool Owner::evict(BrokerId to, BrokerId home, const std::string& reason, Instant now) {
  if (failed() || change_ || (to == home && now < calm_until_) || partners_.shuns(to, now) ||
      !begin_move(to, reason, now))
    return false;
  change_.value().home = home;
  return true;
}

bool Owner::begin_move(BrokerId to, const std::string& reason, Instant now) {
  const Holder heir(to, context_.services.overlay.roster().find(to)->incarnation);
  if (!context_.liveness.up(heir) || !context_.liveness.hosting(to) ||
      (heir == seat_.backup && has_inherited_backup()))
    return false;
  begin(Change::Kind::move, heir, reason, now);
  return true;
}

void Owner::begin(Change::Kind kind, const Holder& heir, std::string reason, Instant now) {
  Holder second = heir;
  if (kind != Change::Kind::backup && backup() != nullptr && !backup()->broken(now))
    second = seat_.backup;
  if (kind == Change::Kind::move && second == heir && !context_.closing) second = seat_.owner;
  change_ = {kind, heir, second, std::move(reason), now + change_patience};
  if (kind == Change::Kind::backup && backup() != nullptr)
    replicas_.at(seat_.backup).set_counted(false);
  for (const Holder& holder : {heir, second})
    replicas_.try_emplace(holder, context_, seat_, holder, runner_->entries(), now);
  if (kind != Change::Kind::split) return;
  change_->at = runner_->entries();
  runner_->begin_checkpoint(true, now);
}

void Owner::abandon(Instant now) {
  partners_.shun(std::exchange(change_, {}).value().heir.broker(), now);
  std::erase_if(replicas_, [&](const auto& entry) { return entry.first != seat_.backup; });
  if (backup() != nullptr) replicas_.at(seat_.backup).set_counted(true);
  runner_->reopen();
  review_at_ = {};
}

bool Owner::is_broken(const Change& change, Instant now) const {
  return failed() || now >= change.deadline || replicas_.at(change.heir).broken(now) ||
         replicas_.at(change.second).broken(now);
}

bool Owner::backup_is_useless(Instant now) const {
  const Liveness& liveness = context_.liveness;
  if (seat_.backup == Holder()) return false;
  if (backup() != nullptr)
    return failed() || backup()->broken(now) ||
           (!liveness.hosting(seat_.backup.broker()) && !change_);
  // It is the last owner's, and results wait until another has taken its place.
  return failed() || liveness.lost(seat_.backup, now) || now >= began_ + backup_patience ||
         (runner_->receiving() && !change_);
}

bool Owner::is_heavy(Instant now) const {
  return context_.services.options.queries.rebalance > 0s && movable(now - placing_time) &&
         seat_.key.of() < protocol::partitions &&
         context_.host.load(runner_->id(), now) > heavy_load &&
         !partners_.shuns(seat_.owner.broker(), now - split_rest) &&
         query_layer::can_split(runner_->plan()) &&
         // To a query that reads its results, the second half would be a source that starts late.
         !context_.catalog.is_read(runner_->definition());
}

void Owner::plan(Instant now) {
  using enum Change::Kind;
  const Liveness& liveness = context_.liveness;
  const bool urgent = std::exchange(splits_next_, false);
  if (change_ || failed() || !runner_->receiving() || !liveness.can_decide(seat_)) return;
  const Backup* current = this->backup();
  const bool sound =
      current != nullptr && !current->broken(now) && liveness.hosting(seat_.backup.broker());
  if (sound && !urgent && now < review_at_ && liveness.hosting(seat_.owner.broker())) return;
  const std::optional<Holder> other = partners_.choose_backup(seat_, has_inherited_backup(), now);
  const bool fresh = other && other->broker() != seat_.backup.broker();
  if (!liveness.hosting(seat_.owner.broker())) {
    const std::string reason = fmt::format("{} {}", context_.name_of(seat_.owner),
                                           context_.closing ? "shut down" : "was drained");
    if (sound || fresh) return begin(move, sound ? seat_.backup : other.value(), reason, now);
  }
  if (fresh && (!sound || partners_.is_better_backup(other->broker(), seat_.backup.broker()))) {
    begin(Change::Kind::backup, *other, {}, now);
  } else if ((splits_next_ = sound && current->certain() && is_heavy(now)) &&
             !current->replicator().sealing() && !runner_->checkpointing()) {
    begin(split, seat_.owner,
          fmt::format("the query took {:.0f}% of a worker at {}, and was split",
                      100 * context_.host.load(runner_->id(), now), context_.name_of(seat_.owner)),
          now);
  }
}

Instant Owner::replicate(Instant now) {
  const bool splitting = change_ && change_->kind == Change::Kind::split;
  const auto any = [&](auto test) {
    return std::ranges::any_of(replicas_,
                               [&](const auto& entry) { return test(entry.second.replicator()); });
  };
  using query_layer::Replicator;
  if (splitting && !runner_->checkpointing())
    change_->deadline = std::min(change_->deadline, now + split_patience);
  const bool sealing = any([](const Replicator& each) { return each.sealing(); });
  if (!splitting && !splits_next_ && !sealing) {
    checkpointer_.begin_if_due(!replicas_.empty(),
                               any([](const Replicator& each) { return !each.founded(); }), now);
  }
  const query_layer::CheckpointPtr checkpoint = checkpointer_.take(now);
  runner_->outlet().sweep();
  // A replica keeps every entry until a later checkpoint has reached it.
  const bool outrun = !replicas_.empty() && checkpointer_.is_outrun() &&
                      (sealing || checkpoint || runner_->checkpointing());
  runner_->thirsty =
      !outrun && !any([](const Replicator& each) { return each.unlogged_bytes() > max_unlogged; });

  // A backup that ran ahead of a change would publish results that the heir knows nothing of.
  const bool races = context_.services.options.queries.speculate && !change_ &&
                     backup() != nullptr && backup()->certain();
  const Duration lag = runner_->lag(now);
  const Replicator::Pace pace{runner_->done(), races ? lag : 0s,
                              change_ || runner_->awaits_backup()};
  Instant deadline =
      std::min(checkpointer_.next_deadline(now), lag > 0s ? now + watch_interval : never);
  for (auto& [holder, replica] : replicas_) {
    if (checkpoint) replica.replicator().offer(checkpoint);
    deadline = std::min(deadline, replica.advance(*runner_, pace, now));
    if (!context_.liveness.up(holder)) deadline = std::min(deadline, now + watch_interval);
  }
  return deadline;
}

void Owner::guard(Now clocks) {
  if (change_ && !change_->from && replicas_.at(change_->heir).ready() &&
      replicas_.at(change_->second).ready())
    change_->from = runner_->entries();
  std::optional<std::uint64_t> safe;
  for (const auto& [holder, replica] : replicas_) {
    if (holder == seat_.backup || (change_ && change_->from))
      safe = std::min(safe.value_or(UINT64_MAX), replica.replicator().logged());
  }
  runner_->release(safe, has_inherited_backup() || !context_.liveness.in_majority(seat_), clocks);
  runner_->on_entry = nullptr;
  if (replicas_.empty()) return;
  runner_->on_entry = [this](const query_layer::EntryPtr& entry, Instant now) {
    for (auto& [holder, replica] : replicas_) replica.replicator().add(entry, now);
  };
}

bool Owner::is_ripe(const Change& change) const {
  const auto is_ripe_at = [&](const Holder& holder) {
    const auto found = replicas_.find(holder);
    if (found == replicas_.end() || !found->second.ready() || !change.from) return false;
    // A move that could cause a gap is made only if the unit cannot stay.
    if (change.kind != Change::Kind::backup && context_.liveness.hosting(seat_.owner.broker()) &&
        !found->second.certain())
      return false;
    const query_layer::Replicator& replicator = found->second.replicator();
    return replicator.logged() >= *change.from &&
           (!change.at ||
            (!runner_->checkpointing() && replicator.progress().sealed == *change.at));
  };
  return is_ripe_at(change.heir) && is_ripe_at(change.second);
}

void Owner::propose(Instant now) {
  const Liveness& liveness = context_.liveness;
  const bool drops_backup = backup_is_useless(now);
  const bool ripe = change_ && is_ripe(*change_) && !is_broken(*change_, now);
  const bool pledged = ripe || (change_ && change_->proposed);
  if (!drops_backup && !pledged && now < review_at_) return;

  Seat wish = query_layer::next_seat(seat_);
  wish.voters = liveness.voters_for(seat_, seat_.owner.broker(), now);
  wish.owner_name = context_.services.overlay.self().name;
  wish.reason = reason_;
  if (drops_backup) wish.backup = {};
  if (ripe && change_->kind == Change::Kind::backup) wish.backup = change_->heir;
  if (ripe && change_->kind == Change::Kind::move) {
    wish = context_.seat_for(seat_, change_->heir, seat_.tenure, change_->reason, now);
    if (change_->second != change_->heir) wish.backup = change_->second;
    const bool comes_home = change_->home == change_->heir.broker();
    wish.home = comes_home ? BrokerId::none : change_->home;
    if (comes_home) wish.pinned = runner_->definition().on == wish.owner_name;
  }
  if (ripe && change_->kind == Change::Kind::split) {
    wish.split = true;
    wish.reason = change_->reason;
  }
  wish.losses = losses_;
  wish.sources = runner_->sources(now);
  if (ripe) change_->proposed = true;
  const auto details = [](const Seat& of) {
    return std::tie(of.voters, of.reason, of.losses, of.owner_name, of.sources);
  };
  if (pledged ||
      (liveness.can_decide(seat_) && (drops_backup || details(wish) != details(seat_)))) {
    context_.seats.propose(std::move(wish), now);
  } else {
    context_.seats.withdraw(seat_.key);
  }
}

void Owner::count_losses(Instant now) {
  const std::uint64_t lost = lost_by(context_.host, *runner_);
  if (std::exchange(lost_, lost) == lost || now < told_until_) return;
  losses_ = seat_.losses + 1;
}

Instant Owner::advance(Now clocks) {
  const Instant now = clocks.steady;
  if (change_ && !change_->proposed && is_broken(*change_, now)) abandon(now);
  plan(now);
  Instant deadline = never;
  if (!failed()) {
    guard(clocks);
    deadline = replicate(now);
    if (now >= review_at_) count_losses(now);
  }
  propose(now);
  if (now >= review_at_) review_at_ = now + review_interval;
  was_protected_ = was_protected_ || (backup() != nullptr && backup()->ready());
  if (has_inherited_backup()) deadline = std::min(deadline, now + watch_interval);
  return std::min(deadline, review_at_);
}

bool Owner::saved() const {
  return failed() || (checkpointer_.current() && !change_ &&
                      (seat_.backup == Holder() || !context_.liveness.can_decide(seat_)));
}

boost::json::object Owner::report(Instant now) const {
  boost::json::object report = runner_->report(now);
  const bool awaits_backup =
      seat_.tenure == 1 && !was_protected_ && change_ && now < began_ + backup_patience;
  std::string_view state = seat_.tenure == 1 ? "starting" : "recovering";
  if (runner_->receiving() && !awaits_backup) state = "running";
  if (!context_.liveness.in_majority(seat_)) {
    state = "waiting";
    report["error"] = "its broker cannot reach a majority of its voters";
  }
  report["state"] = failed() ? "failed" : state;
  if (failed()) report["error"] = runner_->failure();
  report["protected"] = backup() != nullptr && backup()->certain() && !backup()->broken(now) &&
                        !context_.seats.is_dropping_backup(seat_.key);
  return report;
}

}  // namespace plait::broker::queries

#include "query_layer/cluster/owner.hpp"

#include "query_layer/sql/parts.hpp"

namespace plait::query_layer {
namespace {

constexpr protocol::Damper::Policy shunning{{250ms, 1min}};
constexpr Duration review_interval = 1s;
constexpr Duration watch_interval = 50ms;
constexpr Duration change_timeout = 2min;
/// Results wait from the checkpoint of a split on.
constexpr Duration split_timeout = 15s;
/// A split that came to nothing is put off for this much longer than another change.
constexpr Duration split_rest = 1min;
/// After this long without a new backup, `query create` returns and a successor lets its results
/// go.
constexpr Duration backup_timeout = 3s;
/// A unit that takes more of one worker is split in two, where that can be done.
constexpr double heavy_load = 0.6;
/// A move may be enough for a heavy unit, so placement gets this long before a split.
constexpr Duration placing_time = 2s;
/// Input waits while a replica lacks this much.
constexpr std::size_t max_unlogged = 32 * MiB;

std::uint64_t lost_by(Host& host, const Runner& runner) {
  return runner.failure().empty() ? host.dataflow().figures(runner.id()).tally.missed() : 0;
}

}  // namespace

Owner::Owner(Host& host, Catalog& catalog, const qos::Membership& membership,
             qos::Ownership& ownership, BackupPool& pool, CheckpointStore& checkpoints,
             Assignment assignment, std::unique_ptr<Runner> runner, bool lossy, Duration calm,
             Now now)
    : host_(host),
      catalog_(catalog),
      membership_(membership),
      ownership_(ownership),
      pool_(pool),
      assignment_(std::move(assignment)),
      runner_(std::move(runner)),
      checkpointer_(host, membership.link_state(), checkpoints, *runner_, assignment_.key),
      began_(now.steady),
      calm_until_(began_ + calm),
      reason_(assignment_.reason),
      losses_(assignment_.losses + (lossy ? 1 : 0)),
      lost_(lost_by(host, *runner_)),
      told_until_(lossy ? began_ + 2 * review_interval : began_) {
  if (!failed()) guard(now);
}

Owner::~Owner() {
  for (auto& [instance, replica] : replicas_) replica.keep_replica();
}

const BackupLink* Owner::backup() const {
  const auto found = replicas_.find(assignment_.backup);
  return found == replicas_.end() ? nullptr : &found->second;
}

void Owner::handle_assignment(const Assignment& assignment) {
  if (assignment.epoch == assignment_.epoch) return;
  const Instance old = std::exchange(assignment_, assignment).backup;
  review_at_ = {};
  if (change_) change_->proposed = false;
  if (change_ && change_->kind == Change::Kind::backup && change_->successor == assignment.backup)
    change_.reset();
  if (old == assignment.backup) return;
  if (change_ && change_->involves(old)) {
    change_->deadline = {};
  } else {
    replicas_.erase(old);
  }
}

void Owner::handle(const ReplicaAddress& from, control::ProgressT progress, Instant now) {
  if (const auto found = replicas_.find(from.instance); found != replicas_.end())
    found->second.handle(from, std::move(progress), now);
}

BrokerId Owner::home() const {
  const bool away = assignment_.home != assignment_.owner.broker() &&
                    membership_.link_state().reachable(assignment_.home);
  return away ? assignment_.home : BrokerId::none;
}

bool Owner::movable(Instant now) const {
  return !failed() && !assignment_.pinned && !change_ && now >= calm_until_ &&
         home() == BrokerId::none;
}

void Owner::follow(const placement::Advice& advice, Instant now) {
  const wire::LinkStateT* record = membership_.link_state().find(advice.to);
  if (!movable(now) || record == nullptr) return;
  if (advice.to == assignment_.owner.broker()) {
    if (assignment_.term == 1) reason_ = advice.reason;
    review_at_ = {};
  } else if (!record->load.overloaded()) {
    begin_move(advice.to, advice.reason, now);
  }
}

bool Owner::evict(BrokerId to, BrokerId home, const std::string& reason, Instant now) {
  if (failed() || change_ || (to == home && now < calm_until_) || shuns(to, now) ||
      !begin_move(to, reason, now))
    return false;
  change_.value().home = home;
  return true;
}

bool Owner::begin_move(BrokerId to, const std::string& reason, Instant now) {
  const Instance successor(to, membership_.link_state().find(to)->incarnation);
  if (!membership_.up(successor) || !membership_.hosting(to) ||
      (successor == assignment_.backup && has_inherited_backup()))
    return false;
  begin(Change::Kind::move, successor, reason, now);
  return true;
}

void Owner::begin(Change::Kind kind, const Instance& successor, std::string reason, Instant now) {
  Instance second = successor;
  if (kind != Change::Kind::backup && backup() != nullptr && !backup()->broken(now))
    second = assignment_.backup;
  if (kind == Change::Kind::move && second == successor && !host_.closing())
    second = assignment_.owner;
  change_ = {kind, successor, second, std::move(reason), now + change_timeout};
  if (kind == Change::Kind::backup && backup() != nullptr)
    replicas_.at(assignment_.backup).set_counted(false);
  for (const Instance& instance : {successor, second})
    replicas_.try_emplace(instance, pool_, assignment_, instance, runner_->entries(), now);
  if (kind != Change::Kind::split) return;
  change_->at = runner_->entries();
  runner_->begin_checkpoint(true, now);
}

void Owner::abandon(Instant now) {
  const BrokerId successor = std::exchange(change_, {}).value().successor.broker();
  shunned_.try_emplace(successor, shunning).first->second.trip(now);
  std::erase_if(replicas_, [&](const auto& entry) { return entry.first != assignment_.backup; });
  if (backup() != nullptr) replicas_.at(assignment_.backup).set_counted(true);
  runner_->reopen();
  review_at_ = {};
}

bool Owner::shuns(BrokerId broker, Instant now) const {
  const auto found = shunned_.find(broker);
  return found != shunned_.end() && found->second.holds(now);
}

bool Owner::is_broken(const Change& change, Instant now) const {
  return failed() || now >= change.deadline || replicas_.at(change.successor).broken(now) ||
         replicas_.at(change.second).broken(now);
}

bool Owner::backup_is_useless(Instant now) const {
  if (assignment_.backup == Instance()) return false;
  if (backup() != nullptr)
    return failed() || backup()->broken(now) ||
           (!membership_.hosting(assignment_.backup.broker()) && !change_);
  // The backup is the last owner's, and results wait until another has taken its place.
  return failed() || membership_.lost(assignment_.backup, now) || now >= began_ + backup_timeout ||
         (runner_->receiving() && !change_);
}

bool Owner::is_heavy(Instant now) const {
  return host_.options().rebalance > 0s && movable(now - placing_time) &&
         assignment_.key.of() < protocol::partitions &&
         host_.load(runner_->id(), now) > heavy_load &&
         !shuns(assignment_.owner.broker(), now - split_rest) && can_split(runner_->plan()) &&
         // To a query that reads its results, the second half would be a source that starts late.
         !catalog_.is_read(runner_->definition());
}

void Owner::plan(Instant now) {
  using enum Change::Kind;
  const bool urgent = std::exchange(splits_next_, false);
  if (change_ || failed() || !runner_->receiving() || !membership_.can_decide(assignment_)) return;
  const BackupLink* current = this->backup();
  const bool sound = current != nullptr && !current->broken(now) &&
                     membership_.hosting(assignment_.backup.broker());
  if (sound && !urgent && now < review_at_ && membership_.hosting(assignment_.owner.broker()))
    return;
  // A new replica at an inherited backup would take the place of the one that the assignment names.
  const std::optional<Instance> other =
      pool_.choose(ownership_.of(assignment_.key.resource()), [&](const Instance& each) {
        return shuns(each.broker(), now) || (has_inherited_backup() && each == assignment_.backup);
      });
  const bool fresh = other && other->broker() != assignment_.backup.broker();
  if (!membership_.hosting(assignment_.owner.broker())) {
    const std::string reason = fmt::format("{} {}", membership_.name_of(assignment_.owner),
                                           host_.closing() ? "shut down" : "was drained");
    if (sound || fresh) return begin(move, sound ? assignment_.backup : other.value(), reason, now);
  }
  if (fresh && (!sound || pool_.is_better(other->broker(), assignment_.backup.broker()))) {
    begin(Change::Kind::backup, *other, {}, now);
  } else if ((splits_next_ = sound && current->certain() && is_heavy(now)) &&
             !current->replicator().sealing() && !runner_->checkpointing()) {
    begin(split, assignment_.owner,
          fmt::format("the query took {:.0f}% of a worker at {}, and was split",
                      100 * host_.load(runner_->id(), now), membership_.name_of(assignment_.owner)),
          now);
  }
}

Instant Owner::replicate(Instant now) {
  const bool splitting = change_ && change_->kind == Change::Kind::split;
  const auto any = [&](auto test) {
    return std::ranges::any_of(replicas_,
                               [&](const auto& entry) { return test(entry.second.replicator()); });
  };
  if (splitting && !runner_->checkpointing())
    change_->deadline = std::min(change_->deadline, now + split_timeout);
  const bool sealing = any([](const Replicator& each) { return each.sealing(); });
  if (!splitting && !splits_next_ && !sealing) {
    checkpointer_.begin_if_due(!replicas_.empty(),
                               any([](const Replicator& each) { return !each.founded(); }), now);
  }
  const CheckpointPtr checkpoint = checkpointer_.take(now);
  runner_->output().sweep();
  // A replica keeps every entry until a later checkpoint has reached it.
  const bool outrun = !replicas_.empty() && checkpointer_.is_outrun() &&
                      (sealing || checkpoint || runner_->checkpointing());
  runner_->accepts_input =
      !outrun && !any([](const Replicator& each) { return each.unlogged_bytes() > max_unlogged; });

  // A backup that ran ahead of a change would publish results that the successor knows nothing of.

  const bool races =
      host_.options().speculate && !change_ && backup() != nullptr && backup()->certain();
  const Duration lag = runner_->lag(now);
  // A backup's results would wait for the same subscribers.
  if (!runner_->output().has_room()) blocked_at_ = now;
  const Replicator::Pace pace{runner_->done(), races ? std::min(lag, now - blocked_at_) : 0s,
                              change_ || runner_->awaits_backup()};
  Instant deadline =
      std::min(checkpointer_.next_deadline(now), lag > 0s ? now + watch_interval : never);
  for (auto& [instance, replica] : replicas_) {
    if (checkpoint) replica.replicator().offer(checkpoint);
    deadline = std::min(deadline, replica.advance(*runner_, pace, now));
    if (!membership_.up(instance)) deadline = std::min(deadline, now + watch_interval);
  }
  return deadline;
}

void Owner::guard(Now clocks) {
  if (change_ && !change_->from && replicas_.at(change_->successor).ready() &&
      replicas_.at(change_->second).ready())
    change_->from = runner_->entries();
  std::optional<std::uint64_t> safe;
  for (const auto& [instance, replica] : replicas_) {
    if (instance == assignment_.backup || (change_ && change_->from))
      safe = std::min(safe.value_or(UINT64_MAX), replica.replicator().logged());
  }
  runner_->release(safe, has_inherited_backup() || !membership_.in_majority(assignment_), clocks);
  runner_->on_entry = nullptr;
  if (replicas_.empty()) return;
  runner_->on_entry = [this](const EntryPtr& entry, Instant now) {
    for (auto& [instance, replica] : replicas_) replica.replicator().add(entry, now);
  };
}

bool Owner::is_ripe(const Change& change) const {
  const auto is_ripe_at = [&](const Instance& instance) {
    const auto found = replicas_.find(instance);
    if (found == replicas_.end() || !found->second.ready() || !change.from) return false;
    // A move that could cause a gap is made only if the unit cannot stay.
    if (change.kind != Change::Kind::backup && membership_.hosting(assignment_.owner.broker()) &&
        !found->second.certain())
      return false;
    const Replicator& replicator = found->second.replicator();
    return replicator.logged() >= *change.from &&
           (!change.at ||
            (!runner_->checkpointing() && replicator.progress().sealed == *change.at));
  };
  return is_ripe_at(change.successor) && is_ripe_at(change.second);
}

void Owner::propose(Instant now) {
  const bool drops_backup = backup_is_useless(now);
  const bool ripe = change_ && is_ripe(*change_) && !is_broken(*change_, now);
  const bool pledged = ripe || (change_ && change_->proposed);
  if (!drops_backup && !pledged && now < review_at_) return;

  Assignment wanted = qos::next_assignment(assignment_);
  wanted.voters = membership_.voters_for(assignment_, assignment_.owner.broker(), now);
  wanted.owner_name = membership_.name_of(membership_.self());
  wanted.reason = reason_;
  if (drops_backup) wanted.backup = {};
  if (ripe && change_->kind == Change::Kind::backup) wanted.backup = change_->successor;
  if (ripe && change_->kind == Change::Kind::move) {
    wanted = membership_.hand_over(assignment_, change_->successor, assignment_.term,
                                   change_->reason, now);
    if (change_->second != change_->successor) wanted.backup = change_->second;
    const bool comes_home = change_->home == change_->successor.broker();
    wanted.home = comes_home ? BrokerId::none : change_->home;
    if (comes_home) wanted.pinned = runner_->definition().on == wanted.owner_name;
  }
  if (ripe && change_->kind == Change::Kind::split) {
    wanted.split = true;
    wanted.reason = change_->reason;
  }
  wanted.losses = losses_;
  wanted.sources = runner_->sources(now);
  if (ripe) change_->proposed = true;
  const auto details = [](const Assignment& of) {
    return std::tie(of.voters, of.reason, of.losses, of.owner_name, of.sources);
  };
  if (pledged || (membership_.can_decide(assignment_) &&
                  (drops_backup || details(wanted) != details(assignment_)))) {
    ownership_.propose(std::move(wanted), now);
  } else {
    ownership_.withdraw(assignment_.key);
  }
}

void Owner::count_losses(Instant now) {
  const std::uint64_t lost = lost_by(host_, *runner_);
  if (std::exchange(lost_, lost) == lost || now < told_until_) return;
  losses_ = assignment_.losses + 1;
}

Instant Owner::advance(Now clocks) {
  const Instant now = clocks.steady;
  if (change_ && !change_->proposed && is_broken(*change_, now)) abandon(now);
  plan(now);
  Instant deadline = never;
  if (!failed()) {
    guard(clocks);
    deadline = replicate(now);
    deadline = std::min(deadline, runner_->publish_watermark(now));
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
                      (assignment_.backup == Instance() || !membership_.can_decide(assignment_)));
}

boost::json::object Owner::report(Instant now) const {
  boost::json::object report = runner_->report(now);
  const bool awaits_backup =
      assignment_.term == 1 && !was_protected_ && change_ && now < began_ + backup_timeout;
  std::string_view state = assignment_.term == 1 ? "starting" : "recovering";
  if (runner_->receiving() && !awaits_backup) state = "running";
  if (!membership_.in_majority(assignment_)) {
    state = "waiting";
    report["error"] = "its broker cannot reach a majority of its voters";
  }
  report["state"] = failed() ? "failed" : state;
  if (failed()) report["error"] = runner_->failure();
  report["protected"] = backup() != nullptr && backup()->certain() && !backup()->broken(now) &&
                        !ownership_.is_dropping_backup(assignment_.key);
  return report;
}

}  // namespace plait::query_layer

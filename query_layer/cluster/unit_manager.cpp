#include "query_layer/cluster/unit_manager.hpp"

#include <fmt/ranges.h>

#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "protocol/topic.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration sweep_interval = 1min;
/// Placement leaves a unit alone until its rates have been measured...
constexpr Duration measuring_time = 4s;
/// ...and much longer if it has left a slow broker, which would now look idle.
constexpr Duration straggler_memory = 10min;

}  // namespace

UnitManager::UnitManager(overlay::Overlay& overlay, Host& host, Catalog& catalog,
                         qos::ControlStream& stream, qos::Barriers& barriers,
                         qos::Membership& membership, qos::Ownership& ownership,
                         qos::LaneTable& lanes, qos::StableStorage& storage,
                         qos::Succession& succession)
    : overlay_(overlay),
      host_(host),
      catalog_(catalog),
      stream_(stream),
      barriers_(barriers),
      membership_(membership),
      ownership_(ownership),
      succession_(succession),
      checkpoints_(storage),
      pool_(stream, barriers, membership, host.random()),
      restarts_(host, membership, checkpoints_, overlay.self().started.steady),
      placer_(host, membership, stream, lanes,
              [this](const Placer::Visit& visit) { for_each_owner(visit); }) {
  const Instant now = overlay.self().started.steady;
  host.stalled = [this] { return stalled_origins(); };
  host.has_results = [&catalog](std::string_view pattern) {
    return std::ranges::any_of(catalog.all(), [&](const auto& each) {
      return protocol::matches(pattern, each.second.into);
    });
  };
  ownership.add_kind([this](std::uint64_t query) { return names_.contains(query); });
  sweep_at_ = now + sweep_interval;
  announce(now);
}

std::set<BrokerId> UnitManager::stalled_origins() const {
  std::set<BrokerId> origins;
  for (const auto& [key, unit] : units_) {
    const Assignment* assignment = ownership_.find(key);
    if (assignment != nullptr &&
        (!membership_.up(assignment->owner) || !membership_.in_majority(*assignment)))
      origins.insert(origin_of_results(key.resource()));
  }
  return origins;
}

void UnitManager::announce(Instant now) {
  const RuntimeOptions& options = host_.options();
  const double capacity = options.capacity.value_or(static_cast<double>(options.workers));
  wire::LinkStateT& record = overlay_.announcer().record();
  record.capacity = static_cast<float>(drained_ || host_.closing() ? 0 : capacity);
  record.memory = ownership_.memory();
  overlay_.announcer().announce(now);
}

void UnitManager::set_drained(bool drained, Instant now) {
  membership_.advance(now);
  if (drained && owned() > 0 && membership_.candidates().empty()) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            "no other broker that takes queries can be reached");
  }
  if (std::exchange(drained_, drained) != drained) announce(now);
}

void UnitManager::handle_shutdown(Instant now) {
  if (host_.closing()) return;
  ownership_.handle_shutdown();
  host_.handle_shutdown();
  announce(now);
  for (const auto& [key, unit] : units_) schedule(key, {});
}

bool UnitManager::saved() const {
  return !ownership_.deciding() && std::ranges::all_of(units_, [](const auto& entry) {
    return !entry.second.owner || entry.second.owner->saved();
  });
}

std::size_t UnitManager::owned() const {
  return std::ranges::count_if(units_, [](const auto& entry) {
    return entry.second.owner && entry.second.owner->runner().failure().empty();
  });
}

void UnitManager::for_each_owner(const Placer::Visit& visit) {
  for (auto& [key, unit] : units_) {
    if (unit.owner) visit(key, *unit.owner);
  }
}

bool UnitManager::evict(const Key& key, BrokerId to, BrokerId home, const std::string& reason,
                        Instant now) {
  schedule(key, {});
  return units_.at(key).owner->evict(to, home, reason, now);
}

void UnitManager::schedule(const Key& key, Instant at) {
  if (units_.contains(key)) agenda_.bring_forward(key, at);
}

std::function<void()> UnitManager::stirrer(const Key& key) {
  return [this, key] { schedule(key, {}); };
}

void UnitManager::follow(Now now) {
  follow_catalog(now.wall);
  ownership_.follow_registry(now.wall);
  if (!ownership_.empty()) membership_.advance(now.steady);
  if (std::exchange(membership_version_, membership_.version()) != membership_.version()) {
    brokers_changed_ = true;
    barriers_.sweep();
    for (const auto& [key, unit] : units_) schedule(key, {});
  }
  std::set<Key> changed = ownership_.take_changed();
  changed.merge(unseen_);
  for (const Key& key : changed) follow_assignment(key, now);
  for (const std::string& name : std::exchange(unchecked_, {})) {
    stop_loop_through(name, now.steady);
    if (name.starts_with(guest_prefix)) admit_guest(*catalog_.find(name), now);
  }
}

void UnitManager::admit_guest(const Definition& definition, Now now) {
  if (!ownership_.of(definition.id).empty()) return;
  membership_.advance(now.steady);
  try {
    ownership_.found(membership_.hand_over(definition.before_its_first(), membership_.self(), 0,
                                           "the core has placed it here", now.steady),
                     now.wall);
  } catch (const protocol::InputError& error) {
    overlay_.effects().log(overlay::Severity::warning, "query {} cannot start: {}",
                           protocol::quote(definition.name), error.what());
  }
}

void UnitManager::follow_catalog(WallTime now) {
  for (const std::string& name : catalog_.take_changed()) {
    const Definition* definition = catalog_.find(name);
    if (const auto old = ids_.extract(name);
        old && (definition == nullptr || definition->id != old.mapped())) {
      names_.erase(old.mapped());
      ownership_.erase(old.mapped(), now);
    }
    if (definition == nullptr) continue;
    ids_[name] = definition->id;
    names_[definition->id] = name;
    host_.expect_results(definition->into);
    unchecked_.insert(name);
    for (const Assignment* assignment : ownership_.of(definition->id))
      unseen_.insert(assignment->key);
  }
}

/// Two brokers may each have taken one part of a loop before hearing of the other.
void UnitManager::stop_loop_through(const std::string& name, Instant now) {
  const Definition* definition = catalog_.find(name);
  std::vector<std::string> loop = catalog_.loop_through(*definition);
  if (loop.empty()) return;
  loop.push_back(name);
  const std::string reason = protocol::printable(
      fmt::format("these queries feed each other in a loop: {}", fmt::join(loop, ", ")));
  for (const auto& [key, unit] : units_) {
    if (unit.owner && std::ranges::count(loop, name_of(key)) > 0)
      unit.owner->runner().handle_failure(reason, now);
  }
}

void UnitManager::follow_assignment(const Key& key, Now now) {
  const Assignment* assignment = ownership_.find(key);
  const Instance self = membership_.self();
  Unit& unit = units_[key];
  const bool over = assignment == nullptr || !names_.contains(key.resource()) || assignment->split;
  if (over || assignment->owner.broker() != self.broker()) {
    if (unit.owner || restarts_.forget(key)) checkpoints_.erase(key);
    unit.owner.reset();
  }
  if (over) {
    if (assignment != nullptr && assignment->split) pass_backup_unit_to_half(unit, *assignment);
    set_backup_unit(unit, nullptr);
    agenda_.set(key, never);
    units_.erase(key);
    return;
  }
  if (std::exchange(unit.losses, assignment->losses).value_or(assignment->losses) <
      assignment->losses) {
    host_.pub_sub().report_loss(definition_of(key).into, assignment->owner_name, now.steady);
  }
  if (unit.owner && unit.owner->term() == assignment->term) {
    unit.owner->handle_assignment(*assignment);
  } else if (assignment->owner == self) {
    start(*assignment, unit, now);
  }
  if (unit.backup_unit && unit.backup_unit->term() < assignment->term &&
      !unit.backup_unit->backs(*assignment))
    set_backup_unit(unit, nullptr);
  schedule(key, {});
}

void UnitManager::pass_backup_unit_to_half(Unit& unit, const Assignment& split) {
  for (const Assignment& half : qos::halves_of(split)) {
    if (half.owner != membership_.self() || !unit.backup_unit) continue;
    Unit& successor = units_[half.key];
    if (!successor.owner && !successor.backup_unit)
      successor.backup_unit = std::move(unit.backup_unit);
  }
}

void UnitManager::start(const Assignment& assignment, Unit& unit, Now now) {
  const std::string& name = name_of(assignment.key);
  const Definition& definition = *catalog_.find(name);
  const BackupUnit* backup_unit = unit.backup_unit.get();
  unit.owner.reset();
  std::unique_ptr<Runner> runner;
  bool lossy = false;
  Duration calm = measuring_time;
  if (assignment.term == 1) {
    runner = std::make_unique<Runner>(host_, definition, assignment.key, Runner::Start::first,
                                      nullptr, stirrer(assignment.key), now);
    runner->connect({}, now.steady);
    if (!assignment.pinned) placer_.expect(assignment.key);
  } else if (backup_unit != nullptr && backup_unit->term() == assignment.predecessor &&
             backup_unit->whole()) {
    lossy = backup_unit->lossy();
    if (backup_unit->faster()) calm = straggler_memory;
    if (backup_unit->owner().key != assignment.key) placer_.expect(assignment.key);
    runner = unit.backup_unit->take_over(assignment, stirrer(assignment.key), now);
  } else {
    lossy = !restarts_.is_seamless(assignment.key);
    runner = restarts_.start(assignment, definition, stirrer(assignment.key), now);
  }
  if (assignment.term > 1) {
    overlay_.effects().log(overlay::Severity::info, "query {} runs here now, because {}",
                           protocol::quote(name), protocol::printable(assignment.reason));
    if (accessions_.size() == max_accessions) accessions_.pop_front();
    accessions_.push_back({name, protocol::printable(assignment.reason), now.steady});
  }
  unit.owner =
      std::make_unique<Owner>(host_, catalog_, membership_, ownership_, pool_, checkpoints_,
                              assignment, std::move(runner), lossy, calm, now);
  unit.failure_logged = false;
  unchecked_.insert(name);
}

void UnitManager::set_backup_unit(Unit& unit, std::unique_ptr<BackupUnit> backup_unit) {
  backup_units_ = backup_units_ + (backup_unit ? 1 : 0) - (unit.backup_unit ? 1 : 0);
  unit.backup_unit = std::move(backup_unit);
}

void UnitManager::dismiss(Unit& unit, const std::string& reason) {
  unit.backup_unit->owner().send(stream_, control::ProgressT{.refusal = reason});
  set_backup_unit(unit, nullptr);
}

void UnitManager::attach(const ReplicaAddress& owner, std::uint64_t first, Instant now) {
  try {
    const auto unit = units_.find(owner.key);
    if (unit == units_.end()) throw protocol::InputError("it does not know the query");
    const BackupUnit* old = unit->second.backup_unit.get();
    if (owner.term < std::max(ownership_.find(owner.key)->term, old != nullptr ? old->term() : 0))
      throw protocol::InputError("the query has another owner");
    if (old == nullptr && backup_units_ >= max_queries)
      throw protocol::InputError(fmt::format("it has its limit of {} replicas", max_queries));
    set_backup_unit(unit->second, std::make_unique<BackupUnit>(host_, stream_, membership_,
                                                               definition_of(owner.key), owner,
                                                               first, stirrer(owner.key), now));
  } catch (const protocol::InputError& error) {
    owner.send(stream_, control::ProgressT{.refusal = error.what()});
  }
}

void UnitManager::handle(const Instance& from, control::AboutT& about, Now now) {
  if (about.content.value == nullptr) return;
  const ReplicaAddress peer = {from, about.key, about.term, about.replica};
  schedule(about.key, {});
  if (const control::AttachT* start = about.content.AsAttach())
    return attach(peer, start->first, now.steady);
  const auto found = units_.find(about.key);
  if (found == units_.end()) return;
  Unit& unit = found->second;
  if (control::ProgressT* progress = about.content.AsProgress()) {
    if (unit.owner) unit.owner->handle(peer, std::move(*progress), now.steady);
    return;
  }
  if (!unit.backup_unit || unit.backup_unit->owner() != peer) return;
  if (about.content.AsDetach() != nullptr) return set_backup_unit(unit, nullptr);
  try {
    unit.backup_unit->handle(about.content, now);
  } catch (const protocol::WireError& error) {
    dismiss(unit, error.what());
  }
}

void UnitManager::handle_reload() {
  for (auto& [key, unit] : units_) {
    try {
      if (unit.backup_unit) unit.backup_unit->check_rights();
    } catch (const protocol::InputError& error) {
      dismiss(unit, error.what());
    }
  }
}

bool UnitManager::may_adopt(const Definition& definition) const {
  try {
    const AccountPtr account = host_.log_in(definition);
    for (const std::string& pattern : definition.sources) account->require_subscribe(pattern);
  } catch (const protocol::Refusal&) {
    return false;
  }
  return host_.size() < max_queries && membership_.hosting(membership_.self().broker());
}

Instant UnitManager::attend(const Key& key, Unit& unit, Now now) {
  Instant deadline = never;
  try {
    if (unit.backup_unit)
      deadline = unit.backup_unit->advance(ownership_.find(unit.backup_unit->owner().key),
                                           barriers_.own_summary_version(), now);
  } catch (const protocol::WireError& error) {
    dismiss(unit, error.what());
  }
  if (!unit.owner) {
    const Assignment& assignment = *ownership_.find(key);
    const BackupUnit* backup = unit.backup_unit.get();
    const bool inherits = backup != nullptr && backup->backs(assignment) && backup->whole();
    const qos::Succession::Standing standing{
        .inherits = inherits ? std::optional(backup->term()) : std::nullopt,
        .faster = inherits && backup->faster(),
        .closing = host_.closing(),
        .may_adopt = [&] { return may_adopt(definition_of(key)); }};
    return std::min(deadline,
                    succession_.advance(assignment, standing, unit.orphaned_since, now.steady));
  }
  const std::string& failure = unit.owner->runner().failure();
  if (!failure.empty() && !std::exchange(unit.failure_logged, true)) {
    overlay_.effects().log(overlay::Severity::warning, "query {} has stopped: {}",
                           protocol::quote(name_of(key)), protocol::printable(failure));
  }
  return std::min(deadline, unit.owner->advance(now));
}

void UnitManager::advance(Now now) {
  const bool active = !units_.empty() && succession_.ready();
  for (const Key& key : placer_.advance(active, std::exchange(brokers_changed_, false), now.steady))
    schedule(key, {});
  std::vector<Key> due;
  while (const std::optional<Key> key = agenda_.pop(now.steady)) due.push_back(*key);
  for (const Key& key : due) schedule(key, attend(key, units_.at(key), now));

  restarts_.advance(now.steady);
  if (now.steady < sweep_at_) return;
  sweep_at_ = now.steady + sweep_interval;
  barriers_.sweep();
  ownership_.sweep(now.wall);
}

Instant UnitManager::next_deadline() const {
  return std::min({agenda_.next_deadline(), placer_.next_deadline(), restarts_.next_deadline(),
                   ownership_.empty() ? never : sweep_at_});
}

boost::json::object UnitManager::reports(std::string_view name, Instant now) const {
  boost::json::object reports;
  auto at = units_.begin();
  auto end = units_.end();
  if (!name.empty()) {
    const auto id = ids_.find(name);
    if (id == ids_.end()) return reports;
    reports[std::to_string(id->second)] = boost::json::object();
    at = units_.lower_bound({id->second, 0, 0});
    end = units_.lower_bound({id->second + 1, 0, 0});
  }
  for (; at != end; ++at) {
    if (at->second.owner) reports[qos::text_of(at->first)] = at->second.owner->report(now);
  }
  return reports;
}

}  // namespace plait::query_layer

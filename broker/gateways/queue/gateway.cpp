#include "broker/gateways/queue/gateway.hpp"

#include "broker/core/queues/serving.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::queue {
namespace {

constexpr std::string_view state_prefix = "work/";
constexpr Duration save_interval = 100ms;
/// Every broker stores the registry, so the position there is renewed seldom.
constexpr Duration outline_interval = 30s;
constexpr Duration staffing_interval = 10s;
/// How often an owner or a backup is looked at while it is not up.
constexpr Duration doubt_interval = 250ms;
/// A copy waits while this much is on its way to the backup.
constexpr std::size_t copy_backlog = 16 * MiB;

std::string store_key(queues::QueueId id) {
  return std::string(state_prefix) + text_of(id);
}

stored::QueueStateT state_in(const Bytes& packed) {
  return packed.empty() ? stored::QueueStateT() : protocol::unpack<stored::QueueStateT>(packed);
}

}  // namespace

Gateway::Gateway(overlay::Overlay& overlay, routing::Router& router, Control control,
                 queues::Catalog& catalog, queues::Members& members, durable::LogDirectory& logs,
                 qos::StableStorage& storage, Queue::Services services)
    : overlay_(overlay),
      router_(router),
      membership_(control.membership),
      ownership_(control.ownership),
      succession_(control.succession),
      catalog_(catalog),
      members_(members),
      logs_(logs),
      storage_(storage),
      services_(std::move(services)) {
  services_.distance = std::bind_front(&Gateway::distance, this);
  ownership_.add_kind(
      [&catalog](std::uint64_t id) { return catalog.find(QueueId{id}) != nullptr; });
  for (auto& [name, state] : storage.take_saved(state_prefix))
    entries_[queues::queue_named(name)].copy = std::move(state);
}

Duration Gateway::distance(BrokerId from, BrokerId to) {
  if (from == to) return 0s;
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  const overlay::Graph& graph = link_state.graph();
  if (std::exchange(distances_version_, link_state.version()) != link_state.version() ||
      !distances_)
    distances_.emplace(graph);
  // The jobs of an origin that is out of reach come from here.
  const std::optional<overlay::Vertex> end = graph.find(to);
  return end ? distances_->between(graph.find(from).value_or(0), *end) : Duration::max();
}

void Gateway::handle(const qos::Instance& from, control::AboutQueueT& about, Now now) {
  using enum control::QueueNews;
  const control::QueueNews type = about.content.type;
  if (about.content.value == nullptr) return;
  if (type != Enrol && type != MemberReport && type != Leave && type != QueueCopy)
    return members_.handle(from, about, now.steady);
  const QueueId id{about.queue};
  if (catalog_.find(id) == nullptr) return;
  Entry& entry = entries_[id];
  agenda_.bring_forward(id, {});
  // An enrolment may come in the same turn as the assignment.
  if (!entry.queue && type != QueueCopy && succession_.ready()) attend(id, entry, now);
  if (type != QueueCopy) {
    if (entry.queue && entry.queue->term() == about.term)
      entry.queue->handle(from, about, now.steady);
    return;
  }
  Bytes& packed = about.content.AsQueueCopy()->state;
  const stored::QueueStateT state = state_in(packed);
  const qos::Assignment* assignment = ownership_.find(queues::key_of(id));
  if (entry.queue) {
    entry.queue->merge(state);
  } else if (assignment != nullptr && about.term >= assignment->term) {
    keep(id, entry, std::move(packed));
    entry.copy_term = about.term;
  }
}

void Gateway::keep(QueueId id, Entry& entry, Bytes state) {
  storage_.put(store_key(id), state.empty() ? std::nullopt : std::optional(state));
  entry.copy = std::move(state);
}

std::uint64_t Gateway::basis() const {
  if (entries_.empty()) return catalog_.version();
  return catalog_.version() + logs_.basis() + ownership_.version() + membership_.version();
}

void Gateway::follow(Now now) {
  for (const auto& [id, definition] : catalog_.all()) {
    entries_[id].staff_at = {};
    agenda_.set(id, {});
  }
  std::erase_if(entries_, [&](const auto& entry) {
    const QueueId id = entry.first;
    if (catalog_.find(id) != nullptr) return false;
    storage_.put(store_key(id), std::nullopt);
    ownership_.erase(static_cast<std::uint64_t>(id), now.wall);
    return true;
  });
}

void Gateway::advance(Now now) {
  if (!entries_.empty()) {
    membership_.advance(now.steady);
    catalog_.sweep(now.wall);
  }
  if (const std::uint64_t now_basis = basis(); std::exchange(followed_, now_basis) != now_basis)
    follow(now);
  std::vector<QueueId> due;
  while (const std::optional<QueueId> id = agenda_.pop(now.steady)) due.push_back(*id);
  for (const QueueId id : due) {
    if (const auto entry = entries_.find(id); entry != entries_.end())
      agenda_.bring_forward(id, attend(id, entry->second, now));
  }
}

Instant Gateway::next_deadline() const {
  return followed_ != basis() ? Instant() : agenda_.next_deadline();
}

Instant Gateway::attend(QueueId id, Entry& entry, Now now) {
  const qos::Assignment* assignment = ownership_.find(queues::key_of(id));
  if (assignment == nullptr) return never;
  const bool owns = assignment->owner == membership_.self();
  const bool serves = catalog_.serves(id);
  const bool runs = serves && queues::server_of(*assignment, membership_, logs_, now.steady) ==
                                  membership_.self();
  if (entry.queue && (!runs || entry.queue->term() != assignment->term)) {
    keep(id, entry, protocol::pack(entry.queue->state()));
    entry.queue.reset();
  }
  if (!serves) {
    // It has lost a race to an older queue before it had any job.
    if (owns && catalog_.find(id) != nullptr && catalog_.position(id) == nullptr)
      catalog_.erase(id, now.wall);
    return never;
  }
  const Instant again =
      owns ? staff(entry, *assignment, now.steady) : stand_by(id, entry, *assignment, now.steady);
  if (!runs || (!entry.queue && owns && entry.yields)) return again;
  try {
    if (!entry.queue) start(id, entry, *assignment, now.steady);
    const Instant served = entry.queue->advance(now);
    const qos::Instance backup = owns ? assignment->backup : qos::Instance();
    return std::min({again, served, save(id, entry, backup, now)});
  } catch (const protocol::InputError& error) {
    overlay_.effects().log(overlay::Severity::warning, "the work queue {} has to wait: {}",
                           protocol::quote(catalog_.find(id)->group), error.what());
    return now.steady + staffing_interval;
  }
}

Instant Gateway::stand_by(QueueId id, Entry& entry, const qos::Assignment& assignment,
                          Instant now) {
  const BrokerId self = membership_.self().broker();
  const bool inherits = assignment.owner.broker() == self || assignment.backup.broker() == self;
  if (!entry.copy.empty() && membership_.up(assignment.owner)) {
    if (entry.copy_term < assignment.term) {
      services_.stream.send(assignment.owner,
                            queues::about_queue(id, std::exchange(entry.copy_term, assignment.term),
                                                0, 0, control::QueueCopyT{.state = entry.copy}));
    }
    if (!inherits && assignment.backup != qos::Instance()) keep(id, entry, {});
  }
  const auto may_adopt = [&] {
    return storage_.present() || logs_.nearest_stores(router_).empty();
  };
  const Instant again =
      succession_.advance(assignment,
                          {.inherits = inherits ? std::optional(assignment.term) : std::nullopt,
                           .closing = closing_,
                           .may_adopt = may_adopt},
                          entry.orphaned_since, now);
  return membership_.up(assignment.owner) ? again : std::min(again, now + doubt_interval);
}

bool Gateway::is_leaving(const qos::Instance& broker) const {
  const wire::LinkStateT* record = overlay_.link_state().find(broker.broker());
  return record != nullptr &&
         ((record->capacity == 0 && record->load.closed()) || logs_.leaving(record->name));
}

Instant Gateway::staff(Entry& entry, const qos::Assignment& assignment, Instant now) {
  if (now < entry.staff_at) return entry.staff_at;
  if (entry.queue) entry.queue->forget_logs([&](LogId log) { return logs_.find(log) != nullptr; });
  qos::Assignment next = qos::next_assignment(assignment);
  next.voters = membership_.voters_for(assignment, assignment.owner.broker(), now);
  if (membership_.lost(assignment.backup, now) || is_leaving(assignment.backup)) next.backup = {};
  for (const std::string& name : logs_.nearest_stores(router_)) {
    const BrokerId broker = protocol::broker_id(name);
    const qos::Instance store(broker, overlay_.link_state().incarnation_of(broker));
    if (next.backup == qos::Instance() && membership_.up(store) && !is_leaving(store))
      next.backup = store;
  }
  const bool able = !closing_ && membership_.can_decide(assignment);
  // An owner needs a store for its state and its dead letters.
  entry.yields = able && next.backup != qos::Instance() &&
                 (!storage_.present() || is_leaving(membership_.self()));
  if (entry.yields) {
    ownership_.propose(
        membership_.hand_over(assignment, next.backup, 0, "the owner gave it up", now), now);
  } else if (able && (next.backup != assignment.backup || next.voters != assignment.voters)) {
    ownership_.propose(std::move(next), now);
  } else {
    ownership_.withdraw(assignment.key);
  }
  const bool doubts = assignment.backup != qos::Instance() && !membership_.up(assignment.backup);
  return entry.staff_at = now + (doubts ? doubt_interval : staffing_interval);
}

/// Its own copy is usually the newer, and the registry's may know of more that is done.
void Gateway::start(QueueId id, Entry& entry, const qos::Assignment& assignment, Instant now) {
  const Bytes* position = catalog_.position(id);
  const stored::QueueStateT outline = state_in(position != nullptr ? *position : Bytes());
  stored::QueueStateT state = state_in(entry.copy);
  if (state.start.empty()) state.start = outline.start;
  for (const stored::QueuePartT& part : outline.parts) {
    if (std::ranges::count(state.parts, part.filter, &stored::QueuePartT::filter) == 0)
      state.parts.push_back(part);
  }
  entry = {.queue = std::make_unique<Queue>(
               services_, id, *catalog_.find(id), assignment.term, state,
               [this, id] { agenda_.bring_forward(id, {}); }, now),
           .orphaned_since = entry.orphaned_since};
  entry.queue->merge(outline);
  if (closing_) entry.queue->close();
}

Instant Gateway::save(QueueId id, Entry& entry, const qos::Instance& backup, Now now) {
  Queue& queue = *entry.queue;
  if (!queue.started()) return never;
  const bool founds = !queue.saved() && !entry.founding && now.steady >= entry.save_at;
  const bool unsaved = queue.changed() || entry.copied_to != backup;
  if (founds || (unsaved && (now.steady >= entry.save_at || closing_))) {
    Bytes state = protocol::pack(queue.state());
    storage_.put(store_key(id), state);
    const bool congested = services_.stream.backlog(backup) >= copy_backlog;
    entry.copied_to = congested ? qos::Instance() : backup;
    if (entry.copied_to != qos::Instance()) {
      services_.stream.send(entry.copied_to,
                            queues::about_queue(id, queue.term(), 0, 0,
                                                control::QueueCopyT{.state = std::move(state)}));
    }
    entry.save_at = now.steady + save_interval;
    entry.outline_stale = true;
  }
  if (founds || (entry.outline_stale && (now.steady >= entry.outline_at || closing_))) {
    catalog_.set_position(id, protocol::pack(queue.outline()), now.wall);
    entry.outline_stale = false;
    entry.outline_at = now.steady + outline_interval;
  }
  if (founds) {
    entry.founding = true;
    storage_.when_saved([this, id](const std::string& failure) {
      const auto found = entries_.find(id);
      if (found == entries_.end() || !std::exchange(found->second.founding, false)) return;
      if (found->second.queue && failure.empty()) found->second.queue->handle_saved();
      agenda_.bring_forward(id, {});
    });
  }
  const bool waits =
      queue.changed() || entry.copied_to != backup || (!queue.saved() && !entry.founding);
  return std::min(waits ? entry.save_at : never, entry.outline_stale ? entry.outline_at : never);
}

void Gateway::handle_shutdown(Now /*now*/) {
  closing_ = true;
  followed_.reset();
  members_.handle_shutdown();
  for (auto& [id, entry] : entries_) {
    if (entry.queue) entry.queue->close();
  }
}

bool Gateway::flushed() const {
  return members_.flushed() && std::ranges::all_of(entries_, [&](const auto& each) {
           const Entry& entry = each.second;
           return !entry.queue || !entry.queue->started() ||
                  (entry.queue->out() == 0 && !entry.queue->changed() &&
                   (!membership_.up(entry.copied_to) ||
                    services_.stream.backlog(entry.copied_to) == 0));
         });
}

void Gateway::say_farewell() {
  for (auto& [id, entry] : entries_) {
    if (entry.queue && entry.queue->started())
      storage_.put(store_key(id), protocol::pack(entry.queue->state()));
  }
}

boost::json::object Gateway::reports(Instant now) const {
  boost::json::object reports;
  for (const auto& [id, entry] : entries_) {
    if (entry.queue) reports[text_of(id)] = entry.queue->report(now);
  }
  return reports;
}

}  // namespace plait::broker::queue

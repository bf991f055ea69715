#include "broker/core/retained/exchange.hpp"

namespace plait::broker::retained {
namespace {

/// A link that has caught up is left alone this long, so a busy topic costs it a bounded rate.
constexpr Duration flood_rest = 20ms;

}  // namespace

void Exchange::handle_link_opened(BrokerId peer) {
  const overlay::Link* link = overlay_.links().find(peer);
  if (link == nullptr) return;
  wire::RetainedDigestT digest;
  if (store_.size() > 0) digest.buckets.assign(store_.digest().begin(), store_.digest().end());
  overlay_.connections().send(link->connection, digest);
  neighbours_.emplace(link->connection, Neighbour{std::move(digest.buckets), store_.changes()});
}

void Exchange::handle_digest(const overlay::Link& from, const wire::RetainedDigestT& theirs) {
  const auto found = neighbours_.find(from.connection);
  if (found == neighbours_.end()) return;
  Neighbour& neighbour = found->second;
  const std::vector<std::uint64_t> ours = std::exchange(neighbour.digest, {});
  auto& differing = neighbour.differing.emplace();
  for (std::size_t i = 0; i < differing.size(); ++i) {
    differing[i] =
        ours.empty() || ours.size() != theirs.buckets.size() || ours[i] != theirs.buckets[i];
  }
}

void Exchange::handle_update(const overlay::Link& from, const wire::RetainedUpdateT& update,
                             ByteView records, Instant now) {
  for (const wire::RetainedEntryT& head : update.entries) {
    Entry entry = Entry::from_wire(head, records, now);
    entry.source = from.peer;
    const protocol::BatchPtr batch = entry.batch;
    const std::string_view topic = batch->message(0).topic;
    const Store::Outcome outcome = store_.merge(std::move(entry), now);
    if (outcome == Store::Outcome::no_room) {
      ++counters_.retained_dropped;
    } else if (outcome != Store::Outcome::stale &&
               std::ranges::count(head.audience, overlay_.self().incarnation) == 0) {
      delivery_.deliver_missed(*store_.find(topic), outcome == Store::Outcome::replaced, now);
    }
  }
}

void Exchange::advance(Instant now) {
  if (now >= store_.next_overdue()) {
    std::vector<Incarnation> everybody;
    for (const auto& [broker, member] : overlay_.link_state().members()) {
      everybody.push_back(member.record.incarnation);
    }
    store_.flood_overdue(everybody);
  }
  for (auto& [connection, neighbour] : neighbours_) {
    if (now < due(connection, neighbour)) continue;
    if (const overlay::Link* link = overlay_.links().find(connection)) {
      send_piece(*link, neighbour, now);
    }
  }
}

Instant Exchange::due(ConnectionId connection, const Neighbour& neighbour) const {
  const bool behind = !store_.log().empty() && neighbour.cursor < store_.log().rbegin()->first;
  return behind && neighbour.differing && forwarder_.takes_bulk(connection)
             ? neighbour.resting_until
             : never;
}

void Exchange::send_piece(const overlay::Link& link, Neighbour& neighbour, Instant now) {
  wire::RetainedUpdateT update;
  Bytes records;
  std::size_t heads = 0;
  const bool transit = overlay_.announcer().record().transit;
  auto next = store_.log().upper_bound(neighbour.cursor);
  for (; next != store_.log().end() && heads + records.size() < protocol::full_batch_size; ++next) {
    const Entry& entry = *next->second;
    neighbour.cursor = entry.logged;
    const bool known =
        entry.logged <= neighbour.opened_at
            ? neighbour.differing && !neighbour.differing->test(bucket_of(entry.message().topic))
            : entry.source == link.peer;
    // Whoever can reach the origin of a new message has it by another way.
    const bool relayed = entry.logged > neighbour.opened_at &&
                         entry.batch->provenance().origin() != overlay_.self().id;
    if (known || (relayed && !transit)) continue;
    update.entries.emplace_back(entry.to_wire(records, now)).audience = entry.audience;
    heads += sizeof(wire::RetainedEntryT) + entry.audience.size() * sizeof(Incarnation);
  }
  if (update.entries.empty()) return;
  if (next == store_.log().end()) neighbour.resting_until = now + flood_rest;
  forwarder_.send_bulk(link, protocol::encode_frame(update, records), now);
}

Instant Exchange::next_deadline() const {
  Instant deadline = store_.next_overdue();
  for (const auto& [connection, neighbour] : neighbours_) {
    deadline = std::min(deadline, due(connection, neighbour));
  }
  return deadline;
}

}  // namespace plait::broker::retained

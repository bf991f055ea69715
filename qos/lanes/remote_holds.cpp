#include "qos/lanes/remote_holds.hpp"

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/topic.hpp"

namespace plait::qos {

void RemoteHolds::handle_note(BrokerId from, wire::HoldsT& note, Instant now) {
  if (note.holds.size() > max_holds)
    throw protocol::WireError(fmt::format("a note has over {} holds", max_holds));
  for (const wire::HoldT& hold : note.holds) {
    if (hold.share == 0) protocol::check_received([&] { protocol::check_pattern(hold.pattern); });
  }
  // Notes that took different paths may come in any order.
  if (const auto last = leases_.find(from);
      last != leases_.end() && note.number <= last->second.note)
    return;
  leases_[from] = {note.number, now + lease};
  for (wire::HoldT& each : note.holds) {
    const Key key(from, each.share != 0 ? each.share : protocol::stable_hash(each.pattern));
    Hold& hold = holds_[key];
    std::ranges::sort(each.publishers);
    hold = {std::move(each.publishers), each.credit, hold.indexed, note.number};
    if (each.share != 0 || hold.indexed) continue;
    const routing::MatchIndex::Id id = hold.indexed.emplace(index_.add(each.pattern, nullptr));
    if (id >= keys_.size()) keys_.resize(id + 1);
    keys_[id] = key;
  }
  drop(from, note.number);
}

void RemoteHolds::drop(BrokerId broker, std::optional<std::uint64_t> spared) {
  for (auto at = holds_.lower_bound({broker, 0});
       at != holds_.end() && at->first.first == broker;) {
    const Hold& hold = at->second;
    if (hold.note != spared && hold.indexed) index_.remove(*hold.indexed);
    at = hold.note != spared ? holds_.erase(at) : std::next(at);
  }
}

std::vector<RemoteHolds::Held> RemoteHolds::match(const protocol::Batch& batch,
                                                  const protocol::Selection& messages) {
  std::vector<Held> covered;
  if (index_.empty()) return covered;
  matcher_.match(batch, messages, {&matches_});
  for (const routing::Hit& hit : matches_.hits()) {
    const Key& key = keys_[hit.id];
    const std::vector<PublisherId>& publishers = holds_.at(key).publishers;
    if (!publishers.empty() &&
        !std::ranges::binary_search(publishers, batch.provenance().publisher()))
      continue;
    auto held = std::ranges::find(covered, key, &Held::key);
    if (held == covered.end()) held = covered.insert(held, {key, {}});
    held->messages.add(hit.run);
  }
  return covered;
}

std::optional<std::uint64_t> RemoteHolds::credit(const Key& key) const {
  const auto found = holds_.find(key);
  return found == holds_.end() ? std::nullopt : std::optional(found->second.credit);
}

void RemoteHolds::spend(const Key& key, std::size_t bytes) {
  if (const auto found = holds_.find(key); found != holds_.end())
    found->second.credit -= std::min<std::uint64_t>(found->second.credit, bytes);
}

void RemoteHolds::advance(Instant now) {
  std::erase_if(leases_, [&](const auto& entry) {
    if (now >= entry.second.ends) drop(entry.first, std::nullopt);
    return now >= entry.second.ends;
  });
}

Instant RemoteHolds::next_deadline() const {
  Instant deadline = never;
  for (const auto& [broker, held] : leases_) deadline = std::min(deadline, held.ends);
  return deadline;
}

}  // namespace plait::qos

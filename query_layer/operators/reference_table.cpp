#include "query_layer/operators/reference_table.hpp"

namespace plait::query_layer {
namespace {

std::size_t cost_of(ByteView key, const ReferenceTable::Version& version) {
  return version.row.bytes() + ((key.size() + entry_overhead) * (version.retained_on != 0 ? 2 : 1));
}

}  // namespace

ReferenceTable::Versions* ReferenceTable::find(ByteView key) {
  const auto found = versions_.find(key);
  return found == versions_.end() ? nullptr : &found->second;
}

ReferenceTable::Versions& ReferenceTable::insert(ByteView key, EventTime time, Version version) {
  bytes_ += cost_of(key, version);
  if (version.retained_on != 0) retained_.emplace(version.retained_on, key);
  Versions& versions = versions_[Bytes(key)];
  versions.emplace_hint(versions.end(), time, std::move(version));
  return versions;
}

void ReferenceTable::add(ByteView key, EventTime time, Version version) {
  const Versions& versions = insert(key, time, std::move(version));
  if (versions.size() > 1) note_change(key, std::max(time, std::next(versions.begin())->first));
}

void ReferenceTable::note_change(ByteView key, EventTime time) {
  bytes_ += key.size() + entry_overhead;
  changes_.emplace_hint(changes_.end(), time, key);
}

void ReferenceTable::erase(ByteView key, Versions::iterator version) {
  bytes_ -= cost_of(key, version->second);
  if (version->second.retained_on != 0)
    retained_.erase(retained_.find({version->second.retained_on, Bytes(key)}));
  const auto found = versions_.find(key);
  found->second.erase(version);
  if (found->second.empty()) versions_.erase(found);
}

void ReferenceTable::add_deletion(std::uint64_t topic, WallTime moment) {
  if (deletions_.emplace(topic, moment).second) bytes_ += entry_overhead;
  deletions_in_order_.emplace(moment, topic);
}

std::optional<WallTime> ReferenceTable::deletion_of(const Version& version) const {
  const auto next = deletions_.upper_bound({version.retained_on, version.row.moment});
  WallTime end = version.lifetime > 0s ? version.row.moment + version.lifetime : WallTime::max();
  if (next != deletions_.end() && next->first == version.retained_on)
    end = std::min(end, next->second);
  return end == WallTime::max() ? std::nullopt : std::optional(end);
}

std::vector<Bytes> ReferenceTable::keys_on(std::uint64_t topic) const {
  std::vector<Bytes> keys;
  for (auto at = retained_.lower_bound({topic, {}}); at != retained_.end() && at->first == topic;
       at = retained_.upper_bound(*at))
    keys.push_back(at->second);
  return keys;
}

std::optional<EventTime> ReferenceTable::oldest_change() const {
  return changes_.empty() ? std::nullopt : std::optional(changes_.begin()->first);
}

void ReferenceTable::prune_oldest() {
  const auto change = changes_.extract(changes_.begin());
  bytes_ -= change.mapped().size() + entry_overhead;
  Versions* versions = find(change.mapped());
  while (versions != nullptr && versions->size() > 1 &&
         std::next(versions->begin())->first <= change.key()) {
    erase(change.mapped(), versions->begin());
    versions->pruned = true;
  }
}

bool ReferenceTable::forget_deletion(WallTime before) {
  if (deletions_in_order_.empty() || deletions_in_order_.begin()->first >= before) return false;
  const auto [moment, topic] = deletions_in_order_.extract(deletions_in_order_.begin()).value();
  const auto is_deleted = [on = topic, at = moment](const auto& each) {
    return each.second.retained_on == on && each.second.row.moment < at;
  };
  for (const Bytes& key : keys_on(topic)) {
    // What came before a deleted version must not come back.
    Versions& versions = *find(key);
    for (auto left = std::distance(std::find_if(versions.rbegin(), versions.rend(), is_deleted),
                                   versions.rend());
         left > 0; --left)
      erase(key, versions.begin());
  }
  deletions_.erase({topic, moment});
  bytes_ -= entry_overhead;
  return true;
}

void ReferenceTable::save(CellWriter& out) const {
  out.count(versions_.size());
  for (const auto& [key, versions] : versions_) {
    out.text(key);
    out.count(versions.pruned ? 1 : 0);
    out.count(versions.size());
    for (const auto& [time, version] : versions) {
      out.time(time);
      version.row.save(out);
      out.count(version.retained_on);
      out.count(version.losses);
      out.flag(version.past_unknown);
      out.count(version.lifetime.count());
    }
  }
  out.count(changes_.size());
  for (const auto& [time, key] : changes_) {
    out.text(key);
    out.time(time);
  }
  out.count(deletions_.size());
  for (const auto& [topic, moment] : deletions_) {
    out.count(topic);
    out.moment(moment);
  }
}

void ReferenceTable::restore(CellReader& in) {
  for (std::uint64_t keys = in.count(); keys > 0; --keys) {
    const ByteView key = in.text();
    const bool pruned = in.count() != 0;
    for (std::uint64_t left = in.count(); left > 0; --left) {
      const EventTime time = in.time();
      if (in.format() == 1) {
        add(key, time, {HeldRow::restore(in)});
      } else {
        insert(key, time,
               {HeldRow::restore(in), in.count(), in.count(), in.flag(), Duration(in.count())});
      }
      find(key)->pruned = pruned;
    }
  }
  if (in.format() == 1) return;
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const ByteView key = in.text();
    note_change(key, in.time());
  }
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const std::uint64_t topic = in.count();
    add_deletion(topic, in.moment());
  }
}

}  // namespace plait::query_layer

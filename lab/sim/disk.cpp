#include "lab/sim/disk.hpp"

#include "broker/store/retries.hpp"

namespace plait::lab::sim {

namespace store = broker::store;

void Disk::finish_jobs(broker::Node& node, Instant now) {
  for (; next_deadline() <= now; jobs_.pop_front()) {
    jobs_.front().second->run(*this);
    node.handle_job(std::move(jobs_.front().second), now);
  }
}

void Disk::take_jobs(broker::Node& node, Instant now) {
  while (std::unique_ptr<store::Job> job = node.poll_job(now)) {
    const Duration time = std::holds_alternative<store::Commit>(job->work)
                              ? random_.between(500us, 5ms)
                              : random_.between(50us, 500us);
    jobs_.emplace_back((jobs_.empty() ? now : jobs_.back().first) + time, std::move(job));
  }
}

void Disk::lose_power() {
  if (!jobs_.empty() && random_.chance(0.5)) jobs_.front().second->run(*this);
  jobs_.clear();
}

std::unique_ptr<Disk> Disk::copy() {
  auto copy = std::make_unique<Disk>(random_.next());
  copy->contents_ = contents_;
  copy->logs_ = logs_;
  copy->used_ = used_;
  return copy;
}

store::Contents Disk::load() {
  store::Contents contents = contents_;
  for (auto& [key, value] : contents.values) {
    if (key.starts_with(store::spill_prefix)) value.clear();
  }
  return contents;
}

std::optional<Bytes> Disk::find(const std::string& key) {
  const auto found = contents_.values.find(key);
  return found == contents_.values.end() ? std::nullopt : std::optional(found->second);
}

std::size_t Disk::size_under(const std::string& key) const {
  const auto found = contents_.values.find(key);
  return found == contents_.values.end() ? 0 : key.size() + found->second.size();
}

void Disk::check_room(const store::Commit& commit) const {
  if (!commit.may_use_reserve()) {
    if (!fits(commit.size())) throw store::NoRoom();
    return;
  }
  std::size_t after = used_;
  for (const auto& [key, value] : commit.values)
    after = after - size_under(key) + (value ? key.size() + value->size() : 0);
  if (after > std::max(used_, capacity)) throw store::NoRoom();
}

bool Disk::trim(const store::Trim& trim, std::size_t& allowance) {
  auto& [entries, published, ids] = logs_[trim.log];
  store::Trimming trimming(trim, contents_.logs[trim.log], allowance);
  for (auto at = entries.begin();
       at != entries.end() && trimming.drops(at->first, at->second.time, at->second.frame.size());
       at = entries.erase(at)) {
    published.erase({at->second.publisher, at->second.sequence});
    for (const store::MessageId& id : at->second.ids) {
      if (const auto found = ids.find(id.key); found != ids.end() && found->second.end == at->first)
        ids.erase(found);
    }
    used_ -= at->second.frame.size();
  }
  return trimming.finish();
}

bool Disk::insert(const store::Entry& entry) {
  auto& [entries, published, ids] = logs_[entry.log];
  if (entries.contains(entry.end) ||
      !published.try_emplace({entry.publisher, entry.sequence}, entry.end).second)
    return false;
  entries.emplace(entry.end, entry);
  for (const auto& [index, key] : entry.ids)
    ids[key] = {entry.end, entry.publisher, entry.batch_first + index};
  used_ += entry.frame.size();
  contents_.logs[entry.log].add(entry.end, entry.time, entry.frame.size());
  return true;
}

void Disk::commit(store::Commit& commit) {
  if (broken) throw std::runtime_error("disk I/O error");
  check_room(commit);
  largest = {std::max(largest.bytes, commit.size()), std::max(largest.keys, commit.values.size())};
  std::size_t allowance = store::Trimming::largest_slice;
  for (const store::Trim& each : std::exchange(commit.trims, {})) {
    if (!trim(each, allowance)) commit.trims.push_back(each);
    commit.extents[each.log] = contents_.logs[each.log];
  }
  for (const store::Entry& entry : commit.entries) {
    commit.additions.push_back(
        store::add_what_is_new(*this, entry, std::bind_front(&Disk::insert, this)));
    if (commit.additions.back().added) commit.extents[entry.log] = contents_.logs[entry.log];
  }
  for (const store::Values* values : {&commit.deferred, &commit.values}) {
    for (const auto& [key, value] : *values) {
      used_ -= size_under(key);
      contents_.values.erase(key);
      if (value) contents_.values.emplace(key, *value);
      used_ += size_under(key);
    }
  }
}

std::uint64_t Disk::offset_at(LogId log, WallTime time) {
  std::uint64_t offset = 0;
  scan(log, 0, [&](std::uint64_t end, WallTime taken, ByteView /*frame*/) {
    if (taken < time) offset = end;
    return taken < time;
  });
  return offset;
}

void Disk::scan(LogId log, std::uint64_t offset, const Visit& visit) {
  const auto& entries = logs_[log].entries;
  if (const auto extent = contents_.logs.find(log); extent != contents_.logs.end())
    offset = std::max(offset, extent->second.trimmed);
  for (auto at = entries.upper_bound(offset); at != entries.end(); ++at) {
    if (!visit(at->first, at->second.time, at->second.frame)) return;
  }
}

bool Disk::scan_published(LogId log, PublisherId publisher, std::uint64_t first, std::uint64_t end,
                          const Visit& visit) {
  const auto& [entries, published, ids] = logs_[log];
  for (auto at = published.lower_bound({publisher, first});
       at != published.end() && at->first.first == publisher; ++at) {
    const store::Entry& entry = entries.at(at->second);
    if (entry.sequence >= end) return true;
    if (!visit(entry.end, entry.time, entry.frame)) break;
  }
  return false;
}

std::optional<store::FirstWithId> Disk::find_id(LogId log, ByteView key) {
  const auto& ids = logs_[log].ids;
  const auto found = ids.find(key);
  return found == ids.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace plait::lab::sim

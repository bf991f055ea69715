#include "overlay/registry.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "protocol/errors.hpp"

namespace plait::overlay {
namespace {

std::size_t weight(const wire::RegistryEntryT& entry) {
  return sizeof entry + 2 * entry.key.size() + entry.value.size();
}

}  // namespace

wire::RegistryUpdateT Registry::write(std::string key, std::optional<std::string> value,
                                      WallTime now) {
  const auto wall =
      static_cast<std::uint64_t>(std::max<std::int64_t>(0, now.time_since_epoch() / 1us));
  const bool erased = !value;
  const wire::RegistryEntryT entry{.key = std::move(key),
                                   .value = erased ? "" : std::move(*value),
                                   .erased = erased,
                                   .clock = std::max(clock_ + 1, wall),
                                   .writer = self_};
  if (!erased && size_ + weight(entry) > max_size) {
    drop_tombstones();
    if (size_ + weight(entry) > max_size) {
      throw protocol::InputError(
          fmt::format("the registry is full, at its limit of {} MiB", max_size / MiB));
    }
  }
  apply(entry);
  return {.entries = {entry}};
}

wire::RegistryUpdateT Registry::merge(const wire::RegistryUpdateT& update) {
  wire::RegistryUpdateT news;
  for (const wire::RegistryEntryT& entry : update.entries) {
    // Partitions that each filled up may merge to more than one broker would write.
    if (size_ > 4 * max_size) {
      throw protocol::WireError(
          fmt::format("the registry has grown past {} MiB", 4 * max_size / MiB));
    }
    if (apply(entry)) news.entries.push_back(entry);
  }
  return news;
}

bool Registry::apply(const wire::RegistryEntryT& entry) {
  const auto rank = [](const wire::RegistryEntryT& e) {
    return std::tie(e.clock, e.writer, e.erased, e.value);
  };
  const std::size_t prefix_size = entry.key.find('/') + 1;
  Folder& folder = folders_[entry.key.substr(0, prefix_size)];
  const auto [at, added] = entries_.try_emplace(entry.key, entry);
  if (!added) {
    if (rank(entry) <= rank(at->second)) return false;
    size_ -= weight(at->second);
    if (!at->second.erased) {
      --folder.extent.count;
      folder.extent.bytes -= entry.key.size() + at->second.value.size();
    }
    at->second = entry;
  }
  size_ += weight(entry);
  if (!entry.erased) {
    ++folder.extent.count;
    folder.extent.bytes += entry.key.size() + entry.value.size();
  }
  clock_ = std::max(clock_, entry.clock);
  ++folder.version;
  if (folder.changes) {
    (*folder.changes)[entry.key.substr(prefix_size)] =
        entry.erased ? std::nullopt : std::optional(entry.value);
  }
  touched_.insert(entry.key);
  return true;
}

void Registry::drop_tombstones() {
  std::vector<const wire::RegistryEntryT*> tombstones;
  for (const auto& [key, entry] : entries_) {
    if (entry.erased) tombstones.push_back(&entry);
  }
  std::ranges::sort(tombstones, {}, &wire::RegistryEntryT::clock);
  tombstones.resize((tombstones.size() + 1) / 2);
  for (const wire::RegistryEntryT* entry : tombstones) {
    size_ -= weight(*entry);
    touched_.insert(entry->key);
    entries_.erase(entries_.find(entry->key));
  }
}

std::vector<wire::RegistryUpdateT> Registry::contents() const {
  std::vector<wire::RegistryUpdateT> pieces;
  std::size_t filled = 0;
  for (const auto& [key, entry] : entries_) {
    if (pieces.empty() || filled > MiB) {
      pieces.emplace_back();
      filled = 0;
    }
    pieces.back().entries.push_back(entry);
    filled += weight(entry);
  }
  return pieces;
}

const wire::RegistryEntryT* Registry::find(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

std::uint64_t Registry::version(std::string_view prefix) const {
  const auto found = folders_.find(prefix);
  return found == folders_.end() ? 0 : found->second.version;
}

Registry::Extent Registry::extent(std::string_view prefix) const {
  const auto found = folders_.find(prefix);
  return found == folders_.end() ? Extent() : found->second.extent;
}

std::map<std::string, std::optional<std::string>> Registry::take_changes(std::string_view prefix) {
  auto& changes = folders_[std::string(prefix)].changes;
  if (!changes) {
    const std::map<std::string, std::string> all = under(prefix);
    changes.emplace(all.begin(), all.end());
  }
  return std::exchange(*changes, {});
}

std::map<std::string, std::string> Registry::under(std::string_view prefix) const {
  std::map<std::string, std::string> found;
  for (auto at = entries_.lower_bound(prefix);
       at != entries_.end() && at->first.starts_with(prefix); ++at) {
    if (!at->second.erased) found.emplace(at->first.substr(prefix.size()), at->second.value);
  }
  return found;
}

}  // namespace plait::overlay

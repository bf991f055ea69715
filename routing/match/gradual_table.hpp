// A hash table that never rehashes: each insertion splits at most one bucket, and each erasure
// joins at most two (linear hashing; Litwin, 1980). A flat table of a million entries would stop
// the broker for tens of milliseconds whenever it doubled. Entries never move.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "routing/match/prefetch.hpp"

namespace plait::routing {

template <class Entry>
class GradualTable {
 public:
  GradualTable() = default;
  GradualTable(const GradualTable&) = delete;
  GradualTable& operator=(const GradualTable&) = delete;
  /// Link by link, as a long chain would otherwise take a stack frame for each.
  ~GradualTable() {
    for (std::vector<Chain>& segment : segments_) {
      for (Chain& chain : segment) {
        while (chain) pop(chain);
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The entry with that hash which `is_it`, or null.
  template <class Test>
  [[nodiscard]] Entry* find(std::uint64_t hash, const Test& is_it) const {
    if (empty()) return nullptr;
    Link* link = chain_of(hash).get();
    while (link != nullptr && (link->hash != hash || !is_it(link->entry))) link = link->next.get();
    return link == nullptr ? nullptr : &link->entry;
  }
  /// Where the hash is the whole key.
  [[nodiscard]] Entry* find(std::uint64_t hash) const {
    return find(hash, [](const Entry&) { return true; });
  }

  /// Fetches what finding these will read. In a table that is larger than the CPU's cache, they
  /// then wait for memory together, and not one after the other. Each moves to the front of its
  /// chain, so that entries which nobody looks for stay out of the cache.
  void warm(std::span<const std::uint64_t> hashes) {
    if (empty()) return;
    for (const std::uint64_t hash : hashes) __builtin_prefetch(&chain_of(hash));
    for (const std::uint64_t hash : hashes) prefetch(chain_of(hash).get());
    for (const std::uint64_t hash : hashes) {
      Chain* chain = &bucket(bucket_of(hash));
      if (!*chain || (*chain)->hash == hash) continue;
      while (*chain && (*chain)->hash != hash) chain = &(*chain)->next;
      if (*chain) push(pop(*chain));
    }
  }

  Entry& insert(std::uint64_t hash, Entry entry = {}) {
    if (size_ % segment_size == 0) segments_.emplace_back();
    segments_.back().emplace_back();
    if (const std::size_t newest = size_++; newest > 0)
      spread(std::move(bucket(newest - std::bit_floor(newest))));
    return push(std::make_unique<Link>(Link{nullptr, hash, std::move(entry)}));
  }

  /// The entry is in the table, under that hash.
  void erase(std::uint64_t hash, const Entry& entry) {
    Chain* chain = &bucket(bucket_of(hash));
    while (&(*chain)->entry != &entry) chain = &(*chain)->next;
    pop(*chain);
    Chain last = std::move(bucket(--size_));
    segments_.back().pop_back();
    if (segments_.back().empty()) segments_.pop_back();
    spread(std::move(last));
  }

  /// In an order that follows from the hashes and the calls made.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const std::vector<Chain>& segment : segments_) {
      for (const Chain& chain : segment) {
        for (Link* link = chain.get(); link != nullptr; link = link->next.get()) visit(link->entry);
      }
    }
  }

 private:
  static constexpr std::size_t segment_size = 1024;

  struct Link;
  using Chain = std::unique_ptr<Link>;
  struct Link {
    Chain next;
    std::uint64_t hash;
    Entry entry;
  };

  /// There are as many buckets as entries. A bucket that does not exist yet is still part of the
  /// one that it will be split from.
  [[nodiscard]] std::size_t bucket_of(std::uint64_t hash) const {
    const std::uint64_t mixed = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15;
    const std::size_t span = std::bit_ceil(size_);
    const std::size_t at = (mixed >> 32) & (span - 1);
    return at < size_ ? at : at - span / 2;
  }

  [[nodiscard]] const Chain& chain_of(std::uint64_t hash) const {
    const std::size_t at = bucket_of(hash);
    return segments_[at / segment_size][at % segment_size];
  }
  Chain& bucket(std::size_t at) { return segments_[at / segment_size][at % segment_size]; }

  static Chain pop(Chain& chain) {
    Chain first = std::move(chain);
    chain = std::move(first->next);
    return first;
  }

  Entry& push(Chain link) {
    Chain& chain = bucket(bucket_of(link->hash));
    link->next = std::move(chain);
    chain = std::move(link);
    return chain->entry;
  }

  void spread(Chain chain) {
    while (chain) push(pop(chain));
  }

  std::vector<std::vector<Chain>> segments_;
  std::size_t size_ = 0;
};

}  // namespace plait::routing

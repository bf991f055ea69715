#include "broker/store/retries.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "broker/store/message_ids.hpp"

namespace plait::broker::store {
namespace {

/// By the log and end of their entries.
using FirstSequences = std::map<std::pair<LogId, std::uint64_t>, std::set<std::uint64_t>>;

void read_retained_firsts(Store& store, const FirstSequences& firsts, Addition& addition) {
  for (const auto& each : firsts) {
    const LogId log = each.first.first;
    store.scan(log, each.first.second - 1, [&](std::uint64_t end, WallTime, ByteView record) {
      if (end != each.first.second) return false;
      const protocol::BatchPtr batch = protocol::LogEntry::from_store(log, record).batch;
      protocol::Selection retained;
      batch->present().for_each([&](std::size_t index) {
        if (batch->message(index).retain &&
            each.second.contains(batch->provenance().first_sequence() + index))
          retained.add(protocol::run_of(index));
      });
      if (!retained.empty())
        addition.retained_firsts.push_back(batch->part(retained, batch->place()));
      return false;
    });
  }
}

/// A message that finds itself is a retry, and no duplicate. One that is overtaken takes no id.
void find_duplicates(Store& store, const Entry& entry, std::size_t overtaken_below,
                     Addition& addition) {
  boost::unordered_flat_set<ByteView> added;
  FirstSequences firsts;
  for (const auto& [index, key] : entry.ids) {
    const protocol::Selection message(protocol::run_of(index));
    if (addition.known.contains(message)) continue;
    std::optional<FirstWithId> first;
    auto log = entry.id_logs.begin();
    for (; log != entry.id_logs.end(); ++log) {
      first = store.find_id(*log, key);
      if (first) break;
    }
    if (first &&
        (first->publisher != entry.publisher || first->sequence != entry.batch_first + index)) {
      addition.duplicates.add(protocol::run_of(index));
      addition.logs.insert(*log);
      if (entry.retains) firsts[{*log, first->end}].insert(first->sequence);
    } else if (index >= overtaken_below && !added.insert(key).second) {
      addition.duplicates.add(protocol::run_of(index));
    }
  }
  read_retained_firsts(store, firsts, addition);
}

}  // namespace

Addition add_what_is_new(Store& store, const Entry& entry, const Insert& insert) {
  Addition addition;
  std::size_t overtaken_below = 0;
  for (const Suspect& suspect : entry.suspects) {
    const auto compare = [&](std::uint64_t /*end*/, WallTime time, ByteView record) {
      const protocol::Selection held =
          protocol::LogEntry::from_store(suspect.log, record).batch->present();
      if (suspect.ordered) overtaken_below = std::max(overtaken_below, held.end());
      const protocol::Selection known = held.shared_with(entry.messages);
      if (known.empty()) return true;
      addition.known = addition.known.united(known);
      addition.logs.insert(suspect.log);
      addition.time = std::min(addition.time, time);
      return true;
    };
    const bool has_later = store.scan_published(suspect.log, entry.publisher, entry.batch_first,
                                                entry.batch_first + entry.messages.end(), compare);
    if (has_later && suspect.ordered) overtaken_below = SIZE_MAX;
  }
  if (!entry.id_logs.empty()) find_duplicates(store, entry, overtaken_below, addition);
  if (addition.known.empty() && addition.duplicates.empty() && overtaken_below == 0) {
    addition.added = insert(entry);
    return addition;
  }
  const protocol::Selection unknown =
      entry.messages.without(addition.known).without(addition.duplicates);
  addition.overtaken = unknown.within(0, overtaken_below);
  if (const protocol::Selection rest = unknown.without(addition.overtaken); !rest.empty()) {
    protocol::LogEntry narrowed = protocol::LogEntry::from_store(entry.log, entry.frame);
    narrowed.batch = narrowed.batch->part(rest, narrowed.batch->place());
    addition.added = insert(entry_for(narrowed, entry.time));
  }
  return addition;
}

Entry entry_for(const protocol::LogEntry& logged, WallTime newest) {
  const protocol::BatchPtr& batch = logged.batch;
  const wire::Provenance& provenance = batch->provenance();
  // Results that come again may be cut differently, so it is readers who drop them.
  const std::uint64_t batch_first =
      batch->holds_results() ? batch->place().first_offset() : provenance.first_sequence();
  Entry entry{.log = batch->place().log(),
              .end = batch->place().first_offset() + batch->present().end(),
              .time = std::max(newest, batch->taken()),
              .publisher = provenance.publisher(),
              .sequence = batch_first + batch->present().first(),
              .frame = {},
              .batch_first = batch_first,
              .messages = batch->present(),
              .retains = batch->retains()};
  logged.append_record(entry.frame);
  if (!batch->has_properties() || batch->holds_results()) return entry;
  batch->present().for_each([&](std::size_t index) {
    if (Bytes key = id_key(batch->message(index)); !key.empty())
      entry.ids.push_back({index, std::move(key)});
  });
  return entry;
}

}  // namespace plait::broker::store

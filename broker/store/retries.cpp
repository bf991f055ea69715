#include "broker/store/retries.hpp"

#include "broker/store/log_entry.hpp"

namespace plait::broker::store {

Addition add_what_is_new(Store& store, const Entry& entry, const Insert& insert) {
  Addition addition;
  std::size_t overtaken_below = 0;
  for (const Suspect& suspect : entry.suspects) {
    const auto compare = [&](std::uint64_t /*end*/, WallTime time, ByteView record) {
      const protocol::Selection held = LogEntry::from_store(suspect.log, record).batch->present();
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
  if (addition.known.empty() && overtaken_below == 0) {
    addition.added = insert(entry);
    return addition;
  }
  const protocol::Selection unknown = entry.messages.without(addition.known);
  addition.overtaken = unknown.within(0, overtaken_below);
  if (const protocol::Selection rest = unknown.without(addition.overtaken); !rest.empty()) {
    LogEntry narrowed = LogEntry::from_store(entry.log, entry.frame);
    narrowed.batch = narrowed.batch->part(rest, narrowed.batch->place());
    addition.added = insert(narrowed.for_store(entry.time));
  }
  return addition;
}

}  // namespace plait::broker::store

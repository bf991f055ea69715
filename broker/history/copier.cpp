#include "broker/history/copier.hpp"

namespace plait::broker::history {
namespace {

constexpr Duration rest_after_failure = 500ms;

}  // namespace

void Copier::follow_directory() {
  if (!storage_.present() || std::exchange(followed_, directory_.version()) == directory_.version())
    return;
  const auto wanted = [&](const LogRecord* record) {
    return record != nullptr && record->open() && record->origin != self_.name &&
           record->is_kept_by(self_.name);
  };
  std::erase_if(copies_, [&](const auto& entry) {
    if (wanted(directory_.find(entry.first))) return false;
    courier_.withdraw(entry.second.ticket);
    return true;
  });
  for (const auto& [log, record] : directory_.logs()) {
    if (wanted(&record)) copies_.try_emplace(log, Copying{protocol::broker_id(record.origin)});
  }
}

void Copier::advance(Instant now) {
  follow_directory();
  for (auto& [log, copying] : copies_) {
    if (copying.ticket != Ticket::none || copying.unsynced > 0 || now < copying.resting_until)
      continue;
    const store::LogExtent extent = storage_.extent(log);
    copying.ticket = courier_.fetch(
        copying.origin, {.log = log, .offset = extent.end, .max_bytes = copying.page_size},
        [this, id = log](Courier::Page& page, Instant then) { handle_page(id, page, then); }, now);
  }
}

void Copier::handle_page(LogId log, Courier::Page& page, Instant now) {
  Copying& copying = copies_.at(log);
  copying.ticket = Ticket::none;
  copying.page_size = page.next_size;
  const store::LogExtent extent = storage_.extent(log);
  if (page.head.state == wire::PageEnd::unavailable ||
      (page.entries.empty() && page.head.end > extent.end))
    copying.resting_until = now + rest_after_failure;
  if (page.head.trimmed > extent.end) storage_.trim({.log = log, .floor = page.head.trimmed});
  WallTime newest = extent.newest;
  for (const store::LogEntry& each : page.entries) {
    store::Entry entry = each.for_store(newest);
    newest = entry.time;
    ++copying.unsynced;
    storage_.append(std::move(entry),
                    [this, log](const std::string& failure, bool /*repeated*/, Instant then) {
                      const auto found = copies_.find(log);
                      if (found == copies_.end() || found->second.unsynced == 0) return;
                      --found->second.unsynced;
                      // It does not fetch while its disk is full, so that its origin turns to
                      // another broker.
                      if (!failure.empty()) found->second.resting_until = then + 10s;
                    });
  }
}

Instant Copier::next_deadline() const {
  Instant deadline = never;
  for (const auto& [log, copying] : copies_) {
    if (copying.ticket == Ticket::none && copying.unsynced == 0)
      deadline = std::min(deadline, copying.resting_until);
  }
  return deadline;
}

}  // namespace plait::broker::history

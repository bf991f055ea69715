#include "broker/core/durable/log_server.hpp"

namespace plait::broker::durable {
namespace {

/// Queued reads, beyond which another broker's fetch is dropped, to be repeated later.
constexpr std::size_t max_reads = 1024;
/// Shorter than the Fetcher's timeout.
constexpr Duration parking_time = 1s;
/// For the time that a fetch was on its way, when its start is by the asker's clock.
constexpr Duration clock_slack = 2s;

/// Leaves out the entries from that offset on.
void cut_page(store::Read& read, LogId log, std::uint64_t limit) {
  if (read.page.next <= limit) return;
  Bytes frames;
  for (const protocol::LogEntry& entry : protocol::LogEntry::decode_all(log, read.frames)) {
    if (entry.batch->place().first_offset() < limit)
      entry.append_to(frames, entry.batch->present());
  }
  read.frames = std::move(frames);
  read.page.next = std::max(limit, read.page.first);
  read.page.state = wire::PageEnd::complete;
}

}  // namespace

void LogServer::advance(Now now) {
  for (Fetcher::Order& order : std::exchange(deferred_, {})) take(std::move(order), now);
  for (Fetcher::Order& order : fetcher_.take_orders()) take(std::move(order), now);
  std::erase_if(parked_, [&](const auto& entry) {
    const auto& [order, until] = entry.second;
    if (now.steady < until && storage_.extent(order.fetch.log).end <= order.fetch.offset)
      return false;
    serve(order, now);
    return true;
  });
}

void LogServer::take(Fetcher::Order order, Now now) {
  const wire::FetchT& fetch = order.fetch;
  // A reader that was given a premature end would go on to the next log.
  if (log_writer_.is_closing(fetch.log)) {
    if (deferred_.size() < max_reads || order.way_back.size() == 1)
      deferred_.push_back(std::move(order));
    return;
  }
  if (!fetch.pattern.empty()) return serve(std::move(order), now);
  const std::pair key(fetch.log, order.way_back.back());
  log_writer_.handle_copied(key.first, key.second, fetch.offset);
  if (storage_.logs().contains(fetch.log) || log_writer_.writes(fetch.log)) {
    parked_.insert_or_assign(key, Parked{std::move(order), now.steady + parking_time});
  } else {
    serve(std::move(order), now);
  }
}

void LogServer::serve(Fetcher::Order order, Now now) {
  wire::FetchT& fetch = order.fetch;
  const LogRecord* record = directory_.find(fetch.log);
  const store::LogExtent extent = storage_.extent(fetch.log);
  wire::PageT page{.state = ending_for(order, now.wall), .forked = start_at_fork(fetch, now.wall)};
  if (fetch.clock_ns != 0) start_by_age(fetch, now);
  const WallTime since{Duration(fetch.since_ns)};
  // An empty log leaves no trace in a store.
  const bool empty_copy = record != nullptr && !record->used && record->is_kept_by(self_.name);
  if (!storage_.logs().contains(fetch.log) && !log_writer_.writes(fetch.log) && !empty_copy) {
    page.state = wire::PageEnd::unavailable;
  } else if (since > std::max(now.wall, extent.newest) && !fetch.from_end) {
    page.state = wire::PageEnd::early;
  } else if (fetch.from_end || (fetch.since_ns != 0 ? since > extent.newest || extent.end == 0
                                                    : fetch.offset >= extent.end)) {
    page.first = page.next = std::max(extent.end, fetch.offset);
  } else {
    if ((storage_.reads_waiting() >= max_reads && order.way_back.size() > 1) ||
        !reading_.insert(fetch.request_id).second)
      return;
    const std::uint64_t limit = end_by_age(fetch, now);
    if (fetch.until_ns > 0 && record != nullptr && record->origin == self_.name) {
      const WallTime until{Duration(fetch.until_ns)};
      fetch.until_ns = storage_.message_clock().bound_for(until, now).time_since_epoch().count();
    }
    storage_.read(fetch, [this, order, page, limit](store::Read& read, bool failed, Instant then) {
      reading_.erase(order.fetch.request_id);
      if (!failed) cut_page(read, order.fetch.log, limit);
      read.page.forked = page.forked;
      if (read.page.state == wire::PageEnd::end) read.page.state = page.state;
      if (read.page.state != wire::PageEnd::more)
        read.page.next = std::max(read.page.next, storage_.extent(order.fetch.log).trimmed);
      if (failed) read.page.state = wire::PageEnd::unavailable;
      answer(order, std::move(read.page), failed ? ByteView() : read.frames, then);
    });
    return;
  }
  answer(order, std::move(page), {}, now.steady);
}

bool LogServer::start_at_fork(wire::FetchT& fetch, WallTime now) const {
  if (fetch.from_end || fetch.since_ns != 0) return false;
  const LeaderEpochs& epochs = states_.find(fetch.log).epochs;
  const std::uint64_t end = storage_.extent(fetch.log).end;
  // A copy may just be behind the asker.
  if (fetch.offset > end ? !log_writer_.writes(fetch.log) : !epochs.skipped(fetch.offset))
    return false;
  fetch.offset = epochs.resume_from(fetch.offset, end, now);
  return true;
}

void LogServer::start_by_age(wire::FetchT& fetch, Now now) const {
  constexpr Duration any_age = std::chrono::years(100);
  const Duration wall = now.wall.time_since_epoch();
  Duration age(fetch.clock_ns - fetch.since_ns);
  // Of two clocks either may be wrong, and a start in the future shows that a third was.
  if (!fetch.exact_age) age = age < 0s ? any_age : std::max(age, wall - Duration(fetch.since_ns));
  age = std::clamp(age, 0ns, any_age) + clock_slack;
  fetch.offset = states_.older_than(fetch.log, age, now.steady);
  fetch.since_ns = 0;
  if (states_.find(fetch.log).ages.undated(fetch.offset))
    fetch.since_ns = std::max(wall - age, 1ns).count();
}

std::uint64_t LogServer::end_by_age(wire::FetchT& fetch, Now now) const {
  const LogRecord* record = directory_.find(fetch.log);
  if (fetch.until_ns <= 0 || record == nullptr) return UINT64_MAX;
  const Duration lead = storage_.extent(fetch.log).newest - now.wall;
  const Duration age = now.wall - WallTime(Duration(fetch.until_ns));
  // At a copy, times in the future may only show that its own clock is slow. They do not if the
  // asker's end is recent by that clock.
  const bool clock_is_right = record->origin == self_.name || (age > -clock_slack && age < lead);
  if (lead <= clock_slack || !clock_is_right) return UINT64_MAX;
  fetch.until_ns = 0;
  // The newest messages may have no mark yet.
  if (age < 1s) return UINT64_MAX;
  return states_.find(fetch.log).ages.perhaps_taken_by(storage_.clock().presumed_at(now.steady) -
                                                       age);
}

void LogServer::answer(const Fetcher::Order& order, wire::PageT page, ByteView frames,
                       Instant now) {
  const store::LogExtent extent = storage_.extent(order.fetch.log);
  const LogState& state = states_.find(order.fetch.log);
  const store::StoreTime time = storage_.clock().at(now);
  page.trimmed = extent.trimmed;
  page.end = extent.end;
  const auto held = [&](std::uint64_t offset) {
    return std::clamp(offset, extent.trimmed, extent.end);
  };
  page.passed = state.epochs.count(held(page.first), held(page.next));
  page.left = state.epochs.count(held(page.next), extent.end);
  page.age_ns = (time - state.ages.time_of(page.next).value_or(time)).count();
  fetcher_.answer(order, std::move(page), frames, now);
}

wire::PageEnd LogServer::ending_for(const Fetcher::Order& order, WallTime now) const {
  const wire::FetchT& fetch = order.fetch;
  if (!log_writer_.writes(fetch.log)) return wire::PageEnd::end;
  if (fetch.until_ns != 0)
    return now >= WallTime(Duration(fetch.until_ns)) ? wire::PageEnd::complete : wire::PageEnd::end;
  const auto held = summaries_.all().find(order.way_back.back());
  const bool informed =
      order.way_back.size() == 1 ||
      (held != summaries_.all().end() && held->second.incarnation == fetch.incarnation &&
       held->second.version >= fetch.summary_version);
  return informed ? wire::PageEnd::live : wire::PageEnd::end;
}

Instant LogServer::next_deadline() const {
  Instant deadline = fetcher_.has_orders() ? Instant() : never;
  for (const auto& [key, parked] : parked_) deadline = std::min(deadline, parked.until);
  return deadline;
}

}  // namespace plait::broker::durable

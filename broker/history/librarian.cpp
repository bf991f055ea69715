#include "broker/history/librarian.hpp"

namespace plait::broker::history {
namespace {

/// Beyond it another broker's fetch is dropped, and repeated later.
constexpr std::size_t max_reads = 1024;
/// Shorter than the patience of the courier.
constexpr Duration parking_time = 1s;
constexpr Duration trim_interval = 250ms;
/// For the time that a fetch was on its way, when its start is by the asker's clock.
constexpr Duration clock_slack = 2s;

}  // namespace

void Librarian::advance(Now now) {
  for (Courier::Order& order : courier_.take_orders()) take(std::move(order), now);
  std::erase_if(parked_, [&](const auto& entry) {
    const auto& [order, until] = entry.second;
    if (now.steady < until && storage_.extent(order.fetch.log).end <= order.fetch.offset)
      return false;
    serve(order, now);
    return true;
  });
  if (now.steady < trim_at_) return;
  trim_at_ = now.steady + trim_interval;
  if (storage_.present()) trim(now.wall);
}

void Librarian::take(Courier::Order order, Now now) {
  const wire::FetchT& fetch = order.fetch;
  if (!fetch.pattern.empty()) return serve(std::move(order), now);
  const std::pair key(fetch.log, order.way_back.back());
  journal_.handle_copied(key.first, key.second, fetch.offset);
  if (storage_.logs().contains(fetch.log) || journal_.writes(fetch.log)) {
    parked_.insert_or_assign(key, Parked{std::move(order), now.steady + parking_time});
  } else {
    serve(std::move(order), now);
  }
}

void Librarian::serve(Courier::Order order, Now now) {
  wire::FetchT& fetch = order.fetch;
  const LogRecord* record = directory_.find(fetch.log);
  const store::LogExtent extent = storage_.extent(fetch.log);
  wire::PageT page{
      .state = ending_for(order, now.wall), .trimmed = extent.trimmed, .end = extent.end};
  if (fetch.clock_ns != 0) {
    const Duration age = Duration(fetch.clock_ns - fetch.since_ns) + clock_slack;
    fetch.since_ns =
        std::max(now.wall.time_since_epoch() - std::clamp(age, 0ns, now.wall.time_since_epoch()),
                 1ns)
            .count();
  }
  const WallTime since{Duration(fetch.since_ns)};
  // An empty log leaves no trace in a store.
  const bool empty_copy = record != nullptr && !record->used && record->is_kept_by(self_.name);
  if (!storage_.logs().contains(fetch.log) && !journal_.writes(fetch.log) && !empty_copy) {
    page.state = wire::PageEnd::unavailable;
  } else if (since > now.wall && !fetch.from_end) {
    page.state = wire::PageEnd::early;
  } else if (fetch.from_end || (fetch.since_ns != 0 ? since > extent.newest || extent.end == 0
                                                    : fetch.offset >= extent.end)) {
    page.first = page.next = std::max(extent.end, fetch.offset);
  } else {
    if ((storage_.reads_waiting() >= max_reads && order.way_back.size() > 1) ||
        !reading_.insert(fetch.ticket).second)
      return;
    storage_.read(
        fetch, [this, order, ending = page.state](store::Read& read, bool failed, Instant then) {
          reading_.erase(order.fetch.ticket);
          const store::LogExtent after = storage_.extent(order.fetch.log);
          read.page.trimmed = after.trimmed;
          read.page.end = after.end;
          if (read.page.state == wire::PageEnd::end) read.page.state = ending;
          if (read.page.state != wire::PageEnd::more)
            read.page.next = std::max(read.page.next, after.trimmed);
          if (failed) read.page.state = wire::PageEnd::unavailable;
          courier_.answer(order, std::move(read.page), failed ? ByteView() : read.frames, then);
        });
    return;
  }
  courier_.answer(order, std::move(page), {}, now.steady);
}

wire::PageEnd Librarian::ending_for(const Courier::Order& order, WallTime now) const {
  const wire::FetchT& fetch = order.fetch;
  if (!journal_.writes(fetch.log)) return wire::PageEnd::end;
  if (fetch.until_ns != 0)
    return now >= WallTime(Duration(fetch.until_ns)) ? wire::PageEnd::complete : wire::PageEnd::end;
  const auto held = summaries_.all().find(order.way_back.back());
  const bool informed =
      order.way_back.size() == 1 ||
      (held != summaries_.all().end() && held->second.incarnation == fetch.incarnation &&
       held->second.version >= fetch.summary_version);
  return informed ? wire::PageEnd::live : wire::PageEnd::end;
}

void Librarian::trim(WallTime now) {
  for (const auto& [log, extent] : storage_.logs()) {
    const LogRecord* record = directory_.find(log);
    if (extent.bytes == 0) continue;
    const auto [age, size] = record != nullptr ? record->retention : qos::Retention();
    store::Trim trim{log, age > 0s ? now - age : WallTime(), size > 0 ? size : UINT64_MAX};
    // A copy that has been replaced is not needed any more.
    if (record != nullptr && record->open() && record->origin != self_.name &&
        !record->is_kept_by(self_.name))
      trim = {.log = log, .size = 0, .forget = true};
    if (extent.oldest < trim.before || extent.bytes > trim.size) storage_.trim(trim);
  }
}

Instant Librarian::next_deadline() const {
  Instant deadline = storage_.logs().empty() ? never : trim_at_;
  for (const auto& [key, parked] : parked_) deadline = std::min(deadline, parked.until);
  return deadline;
}

}  // namespace plait::broker::history

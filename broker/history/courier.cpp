#include "broker/history/courier.hpp"

#include "protocol/topic.hpp"

namespace plait::broker::history {
namespace {

constexpr qos::LaneKey page_flow{{}, LaneId{1}};
constexpr std::uint32_t least_page = 32 * KiB;
constexpr std::uint32_t largest_page = 1 * MiB;
/// Besides the round trip. Pages grow while they take less.
constexpr Duration page_time = 250ms;

}  // namespace

Ticket Courier::fetch(BrokerId holder, wire::FetchT fetch, Receiver receiver, Instant now) {
  const Ticket ticket{fetch.ticket = random_.next()};
  fetch.max_bytes = std::max(fetch.max_bytes, least_page);
  send(awaited_.emplace(ticket, Awaited{holder, std::move(fetch), std::move(receiver), now})
           .first->second,
       now);
  return ticket;
}

void Courier::send(Awaited& awaited, Instant now) {
  const BrokerId self = overlay_.self().id;
  if (awaited.holder == self) {
    awaited.repeat_at = never;
    orders_.push_back({awaited.fetch, {self}});
    return;
  }
  awaited.path = router_.note_path(awaited.holder);
  awaited.round_trip = 2 * router_.latency_to(awaited.holder);
  awaited.repeat_at = now + 2 * awaited.round_trip + awaited.patience;
  wire::FetchT fetch = awaited.fetch;
  if (fetch.clock_ns != 0) fetch.clock_ns += (now - awaited.asked).count();
  overlay_.links().send_note(awaited.path, std::move(fetch));
}

void Courier::handle_fetch(const wire::RoutedT& routed) {
  const wire::FetchT& fetch = *routed.note.AsFetch();
  try {
    if (!fetch.pattern.empty()) protocol::check_pattern(fetch.pattern);
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  if (fetch.since_ns < 0 || fetch.clock_ns < 0)
    throw protocol::WireError("a fetch has an impossible time");
  orders_.push_back({fetch, overlay::way_back(routed)});
}

void Courier::answer(const Order& order, wire::PageT page, ByteView frames, Instant now) {
  page.path = order.way_back;
  page.ticket = order.fetch.ticket;
  page.incarnation = overlay_.self().incarnation;
  handle_page(page, frames, now);
}

void Courier::handle_page(wire::PageT& page, ByteView frames, Instant now) {
  if (forwarder_.carry(page, frames, page_flow, now)) return;
  const auto found = awaited_.find(Ticket{page.ticket});
  if (found == awaited_.end()) return;
  const Awaited& awaited = found->second;
  std::uint32_t size = awaited.fetch.max_bytes;
  if (page.state == wire::PageEnd::more)
    size = now - awaited.asked < awaited.round_trip + page_time ? 2 * size : size / 2;
  arrived_.push_back({std::move(page), store::LogEntry::decode_all(awaited.fetch.log, frames),
                      std::min(size, largest_page)});
}

void Courier::advance(Instant now) {
  for (Page& page : std::exchange(arrived_, {})) {
    if (const auto awaited = awaited_.extract(Ticket{page.head.ticket}))
      awaited.mapped().receiver(page, now);
  }
  const bool rerouted = std::exchange(routes_, router_.version()) != router_.version();
  for (auto& [ticket, awaited] : awaited_) {
    if (now >= awaited.repeat_at) {
      awaited.patience = std::min<Duration>(2 * awaited.patience, 30s);
      send(awaited, now);
    } else if (rerouted && awaited.repeat_at != never &&
               router_.note_path(awaited.holder) != awaited.path) {
      send(awaited, now);
    }
  }
}

Instant Courier::next_deadline() const {
  if (!arrived_.empty() || !orders_.empty()) return {};
  Instant deadline = never;
  for (const auto& [ticket, awaited] : awaited_) deadline = std::min(deadline, awaited.repeat_at);
  return deadline;
}

}  // namespace plait::broker::history

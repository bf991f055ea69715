#include "broker/core/durable/fetcher.hpp"

#include "protocol/topic.hpp"

namespace plait::broker::durable {
namespace {

constexpr qos::LaneKey page_flow{{}, LaneId{1}};
constexpr std::uint32_t least_page = 32 * KiB;
constexpr std::uint32_t largest_page = 1 * MiB;
/// Besides the round trip. Pages grow while they take less.
constexpr Duration page_time = 250ms;

}  // namespace

qos::RequestId Fetcher::fetch(BrokerId holder, wire::FetchT fetch, Receiver receiver, Instant now) {
  const qos::RequestId request_id{fetch.request_id = random_.next()};
  fetch.max_bytes = std::max(fetch.max_bytes, least_page);
  Awaited& awaited =
      awaited_.emplace(request_id, Awaited{holder, std::move(fetch), std::move(receiver), now})
          .first->second;
  if (holder == overlay_.self().id) {
    orders_.push_back({awaited.fetch, {holder}});
  } else {
    awaited.request.handle_sent(send(awaited, now), now);
  }
  return request_id;
}

Duration Fetcher::send(Awaited& awaited, Instant now) {
  awaited.path = router_.note_path(awaited.holder);
  awaited.latency = router_.latency_to(awaited.holder);
  wire::FetchT fetch = awaited.fetch;
  if (overlay_.is_edge()) fetch.holder = awaited.holder;
  if (fetch.clock_ns != 0) fetch.clock_ns += (now - awaited.asked).count();
  overlay_.links().send_note(awaited.path, std::move(fetch));
  return awaited.latency;
}

void Fetcher::handle_fetch(const wire::RoutedT& routed) {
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

void Fetcher::answer(const Order& order, wire::PageT page, ByteView frames, Instant now) {
  page.path = order.way_back;
  page.request_id = order.fetch.request_id;
  page.incarnation = overlay_.self().incarnation;
  if (page.path.back() == overlay_.self().id) return take_page(page, frames, now);
  forwarder_.carry(page.path, protocol::encode_frame(page, frames), page_flow, now);
}

void Fetcher::handle_page(protocol::Frame& frame, Instant now) {
  wire::PageT& page = *frame.content.AsPage();
  if (overlay_.links().ends_here(page.path)) return take_page(page, frame.body, now);
  forwarder_.carry(page.path, Bytes(frame.encoded), page_flow, now);
}

void Fetcher::take_page(wire::PageT& page, ByteView frames, Instant now) {
  const auto found = awaited_.find(qos::RequestId{page.request_id});
  if (found == awaited_.end()) return;
  const Awaited& awaited = found->second;
  std::uint32_t size = awaited.fetch.max_bytes;
  if (page.state == wire::PageEnd::more)
    size = now - awaited.asked < 2 * awaited.latency + page_time ? 2 * size : size / 2;
  arrived_.push_back({std::move(page), protocol::LogEntry::decode_all(awaited.fetch.log, frames),
                      std::min(size, largest_page)});
}

void Fetcher::advance(Instant now) {
  for (Page& page : std::exchange(arrived_, {})) {
    if (const auto awaited = awaited_.extract(qos::RequestId{page.head.request_id}))
      awaited.mapped().receiver(page, now);
  }
  const bool rerouted = std::exchange(routes_, router_.version()) != router_.version();
  for (auto& [request_id, awaited] : awaited_) {
    if (awaited.request.due(now)) {
      awaited.request.handle_sent(send(awaited, now), now);
    } else if (rerouted && !awaited.path.empty() &&
               router_.note_path(awaited.holder) != awaited.path) {
      awaited.request.handle_rerouted(send(awaited, now), now);
    }
  }
}

Instant Fetcher::next_deadline() const {
  if (!arrived_.empty()) return {};
  Instant deadline = never;
  for (const auto& [request_id, awaited] : awaited_)
    deadline = std::min(deadline, awaited.request.next_deadline());
  return deadline;
}

}  // namespace plait::broker::durable

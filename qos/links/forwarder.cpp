#include "qos/links/forwarder.hpp"

#include <iterator>

#include <boost/container_hash/hash.hpp>

namespace plait::qos {
namespace {

using protocol::Selection;

/// A frame that comes to a link already stale still goes if it need not queue, so that a
/// destination beyond its budget learns why it gets nothing.
constexpr Duration queue_grace = 5ms;
/// While memory is short, a lane whose turn has not come for this long gives its frames up.
constexpr Duration stalled_after = 500ms;
constexpr LaneKey bulk_lane{};
/// Each datagram costs both brokers time, so an overloaded one gets larger frames by the stream.
constexpr std::size_t largest_for_overloaded = 4 * KiB;

void check_destination(const wire::DestinationT& destination, std::size_t hop, BrokerId self,
                       const Selection& present) {
  if (hop >= destination.path.size() || destination.path[hop] != self) {
    throw protocol::WireError("a frame is not on its path");
  }
  if (destination.path.size() > protocol::max_path_hops) {
    throw protocol::WireError(fmt::format("a path has over {} hops", protocol::max_path_hops));
  }
  if (!present.contains(Selection::from_wire(destination.wanted))) {
    throw protocol::WireError("a frame names messages that it does not hold");
  }
}

/// The frames of one lane to the same destinations have nearly the same header.
std::uint64_t series_of(const wire::DataT& header) {
  std::size_t series = 0;
  boost::hash_combine(series, lane_of(header).origin);
  boost::hash_combine(series, header.lane);
  boost::hash_combine(series, header.stripe.index());
  for (const wire::DestinationT& destination : header.destinations)
    boost::hash_combine(series, destination.path);
  return series;
}

}  // namespace

Terms terms_of(const wire::DataT& header, const wire::DestinationT& destination) {
  return {protocol::from_micros(destination.budget_us),
          protocol::from_micros(destination.requested_us),
          protocol::from_micros(destination.fastest_us), header.timely,
          header.place.log() != LogId::none};
}

std::optional<Bytes> Forwarder::reassemble(const overlay::Link& from,
                                           const protocol::Frame& frame) {
  return end_of(from).fragments.add(*frame.content.AsFragment(), frame.body);
}

std::optional<Transit> Forwarder::receive(const overlay::Link& from, protocol::Frame& frame,
                                          Instant now) {
  wire::DataT* header = frame.content.AsData();
  const Selection present = Selection::from_wire(header->present);
  for (const wire::DestinationT& destination : header->destinations) {
    check_destination(destination, header->hop, overlay_.self().id, present);
  }

  std::vector<wire::DestinationT> destinations = std::exchange(header->destinations, {});
  Transit here{.header = std::move(*header)};
  here.born = from.prober().peer_clock().to_local(overlay::Stamp(here.header.born_us), now);
  here.sender =
      here.header.owner != Incarnation::none ? from.peer : here.header.provenance.origin();
  if (here.header.stripe.count() > 0) {
    here.stripe = frame.body;
  } else if (!present.empty()) {
    here.batch = std::make_shared<const protocol::Batch>(
        here.header.provenance, present, frame.body, here.header.place, here.header.via);
  }

  const auto further = std::ranges::stable_partition(
      destinations,
      [&](const wire::DestinationT& to) { return to.path.size() == here.header.hop + 1U; });
  if (!further.empty()) {
    Transit onward = here;
    ++onward.header.hop;
    std::ranges::move(further, std::back_inserter(onward.header.destinations));
    destinations.erase(further.begin(), further.end());
    send(std::move(onward), now);
  }
  if (destinations.empty()) return std::nullopt;
  here.header.destinations = std::move(destinations);
  return here;
}

void Forwarder::send(Transit transit, Instant now) {
  std::vector<wire::DestinationT> rest = std::exchange(transit.header.destinations, {});
  const auto next_of = [hop = transit.header.hop](const wire::DestinationT& to) {
    return to.path[hop];
  };
  if (rest.size() > 1) std::ranges::stable_sort(rest, {}, next_of);
  for (auto first = rest.begin(); first != rest.end();) {
    const BrokerId next = next_of(*first);
    const auto last = std::ranges::upper_bound(first, rest.end(), next, {}, next_of);
    transit.header.destinations.assign(std::move_iterator(first), std::move_iterator(last));
    send_branch(next, transit, now);
    first = last;
  }
}

void Forwarder::send_branch(BrokerId next, Transit& branch, Instant now) {
  overlay::Link* link = overlay_.links().find(next);
  if (link == nullptr || connections_.find(link->connection) == nullptr) {
    ++counters_.frames_dropped;
    return;
  }
  QueuedFrame frame{
      .queued_at = now, .expiry = now + queue_grace, .series = series_of(branch.header)};
  for (const wire::DestinationT& destination : branch.header.destinations) {
    const Terms terms = terms_of(branch.header, destination);
    frame.body = frame.body.united(Selection::from_wire(destination.wanted));
    frame.expiry = std::max(frame.expiry, terms.expiry(branch.born));
    // A subscriber's budget that cannot be met must not cost the others the topic's own.
    const bool in_vain =
        terms.budget > 0s && (terms.fastest > 0s || now > branch.born + terms.aim());
    if (!terms.budgeted()) continue;
    overlay::Urgency urgency{protocol::from_micros(destination.slack_us), destination.duty};
    // The way through the core has used up some of it.
    if (branch.header.owner != Incarnation::none)
      urgency.slack -= std::min(
          urgency.slack, std::chrono::floor<std::chrono::milliseconds>(now - branch.born) + 0ns);
    frame.urgency = frame.due == never ? urgency : frame.urgency.with(urgency);
    frame.due = std::min(frame.due, branch.born + (in_vain ? terms.budget : terms.aim()));
  }
  if (branch.header.stripe.count() == 0) {
    if (!frame.body.empty()) frame.batch = protocol::Batch::trimmed(branch.batch, frame.body);
    branch.header.place = frame.batch ? frame.batch->place() : wire::Place();
  }
  branch.header.present = frame.body.to_wire();
  branch.header.born_us = link->transport.stamp(branch.born).count();
  protocol::begin_frame(frame.head, branch.header, frame.size() + branch.stripe.size());
  frame.head += branch.stripe;

  if (branch.header.hop > 0) counters_.relayed += frame.body.size();
  const LaneKey lane = lane_of(branch.header);
  if (frame.batch) {
    meter_.charge_sending(branch.header.hop > 0 ? Use::relay : Use::send, lane, *frame.batch,
                          frame.body, next);
  }
  LinkQueue& queue = end_of(*link).queue;
  if (frame.due != never) {
    const bool spare_cpu = router_.is_overloaded(next) || router_.is_overloaded(overlay_.self().id);
    frame.by_datagram =
        frame.size() <= (spare_cpu ? largest_for_overloaded : overlay::max_urgent_frame_size);
    link->transport.watch(frame.urgency, now);
    hop_watch_.check(branch.header, *link, queue.delay_of(lane, now), now);
  }
  // What the origin still holds can be sent again.
  if (memory_.crowded() && queue.delay_of(lane, now) > queue_grace) {
    ++counters_.frames_dropped;
    return;
  }
  queue.push(lane, std::move(frame));
}

bool Forwarder::takes_bulk(ConnectionId connection) const {
  const auto found = ends_.find(connection);
  return found == ends_.end() || (!found->second.queue.holds(bulk_lane) &&
                                  found->second.queue.bytes() < options_.link_queue);
}

void Forwarder::send_bulk(const overlay::Link& link, Bytes frame, Instant now, LaneKey flow) {
  end_of(link).queue.push(flow, {.head = std::move(frame), .queued_at = now});
}

Forwarder::LinkEnd& Forwarder::end_of(const overlay::Link& link) {
  if (const auto found = ends_.find(link.connection); found != ends_.end()) return found->second;
  overlay::Link& own = *overlay_.links().find(link.connection);
  return ends_
      .emplace(link.connection,
               LinkEnd{LinkQueue(options_.link_queue, own.transport, own.packer, counters_),
                       Reassembler(options_.fragments)})
      .first->second;
}

void Forwarder::poll_output(ConnectionId connection, std::size_t ahead, Bytes& out, Instant now) {
  if (const auto found = ends_.find(connection); found != ends_.end())
    found->second.queue.poll(out, now);
  if (overlay::Link* link = overlay_.links().find(connection); link != nullptr && ahead > 0)
    link->transport.pacer().charge(overlay::Carrier::stream, ahead, now);
}

void Forwarder::advance(Instant now) {
  for (auto& [connection, end] : ends_) {
    // The link of a closed connection may be gone.
    if (connections_.find(connection) == nullptr) continue;
    if (memory_.crowded()) end.queue.shed(now - stalled_after);
    end.queue.advance(now);
    if (now >= end.queue.next_poll()) connections_.wake(connection);
  }
}

Instant Forwarder::next_deadline() const {
  Instant deadline = never;
  for (const auto& [id, end] : ends_) {
    const overlay::Connection* connection = connections_.find(id);
    if (connection == nullptr) continue;
    deadline = std::min(
        {deadline, end.queue.next_datagram(), connection->awake ? never : end.queue.next_poll()});
  }
  return deadline;
}

Instant Forwarder::next_poll(ConnectionId connection) const {
  const auto found = ends_.find(connection);
  return found == ends_.end() ? never : found->second.queue.next_poll();
}

std::size_t Forwarder::queued_bytes(ConnectionId connection) const {
  const auto found = ends_.find(connection);
  return found == ends_.end() ? 0 : found->second.queue.bytes();
}

}  // namespace plait::qos

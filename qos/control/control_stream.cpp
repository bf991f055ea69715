#include "qos/control/control_stream.hpp"

#include "protocol/base/text.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::qos {
namespace {

constexpr LaneKey control_flow{{}, LaneId{2}};
constexpr std::size_t segment_size = 60 * KiB;
constexpr std::size_t control_window = 4 * MiB;
constexpr std::size_t max_message_size = 64 * MiB;
constexpr Duration ack_delay = 50ms;
/// The link-state record of a sender's earlier incarnation can replace its present one for a
/// moment. A stream in use is kept through that, or unacknowledged messages would arrive twice.
constexpr Duration incoming_memory = 1min;

}  // namespace

void ControlStream::send_message(const Instance& to, control::MessageT message) {
  if (to.broker() == overlay_.self().id) {
    if (to.incarnation() == overlay_.self().incarnation)
      arrived_.push_back({to, std::move(message)});
    return;
  }
  const auto [place, fresh] = outgoing_.try_emplace(to, Outgoing{streams_ + 1});
  if (fresh) ++streams_;
  const Bytes packed = protocol::pack(message);
  protocol::store(place->second.bytes, static_cast<std::uint32_t>(packed.size()));
  place->second.bytes += packed;
}

void ControlStream::send_datagram_message(BrokerId to, control::MessageT message) {
  if (to == overlay_.self().id) {
    arrived_.push_back({{to, {}}, std::move(message)});
  } else {
    overlay_.links().send_note(router_.note_path(to),
                               wire::ControlDatagramT{.message = protocol::pack(message)});
  }
}

std::size_t ControlStream::backlog(const Instance& to) const {
  const auto found = outgoing_.find(to);
  return found == outgoing_.end() ? 0 : found->second.end() - found->second.received;
}

void ControlStream::handle_segment(const protocol::Frame& frame, Instant now) {
  const wire::ControlSegmentT& segment = *frame.content.AsControlSegment();
  ByteView bytes = frame.body;
  if (!overlay_.links().ends_here(segment.path))
    return forwarder_.carry(segment.path, Bytes(frame.encoded), control_flow, now);
  if (segment.to != overlay_.self().incarnation) return;
  const Instance from(segment.path.front(), segment.from);
  // A segment from an unknown incarnation is dropped, and will be sent again.
  const wire::LinkStateT* record = overlay_.link_state().find(from.broker());
  if (record == nullptr || record->incarnation != from.incarnation()) return;
  Incoming& in = incoming_[from];
  if (segment.stream < in.ack.stream) return;
  if (segment.stream > in.ack.stream) in = {{.to = segment.from, .stream = segment.stream}};
  in.heard = now;
  // This broker has forgotten the stream, having taken its sender for gone.
  if (segment.first > in.ack.received) {
    in.ack.received = segment.first;
    in.partial.clear();
  }
  in.way_back.assign(segment.path.rbegin(), segment.path.rend());
  in.ack.round = segment.round;
  in.ack.missing = segment.offset > in.ack.received;
  in.unacknowledged += bytes.size();
  const bool urgent = in.ack.missing || bytes.empty() || in.unacknowledged >= segment_size;
  in.ack_at = std::min(in.ack_at, urgent ? now : now + ack_delay);
  if (in.ack.missing) return;
  bytes.remove_prefix(std::min<std::uint64_t>(in.ack.received - segment.offset, bytes.size()));
  in.ack.received += bytes.size();
  in.partial += bytes;
  read_messages(from, in.partial);
}

void ControlStream::read_messages(const Instance& from, Bytes& partial) {
  std::vector<Bytes> whole;
  ByteView rest = partial;
  while (rest.size() >= sizeof(std::uint32_t)) {
    const std::size_t size = protocol::load<std::uint32_t>(rest);
    if (size > max_message_size) {
      partial.clear();
      throw protocol::WireError("a control message is too large");
    }
    if (rest.size() < sizeof(std::uint32_t) + size) break;
    whole.emplace_back(rest.substr(sizeof(std::uint32_t), size));
    rest.remove_prefix(sizeof(std::uint32_t) + size);
  }
  partial.erase(0, partial.size() - rest.size());
  for (const Bytes& packed : whole)
    arrived_.push_back({from, protocol::unpack<control::MessageT>(packed)});
}

void ControlStream::deliver(const Handlers& handlers, Now now) {
  for (auto& [from, message] : std::exchange(arrived_, {})) {
    try {
      handlers.dispatch(message.content, from, now);
    } catch (const protocol::WireError& error) {
      ++counters_.bad_frames;
      overlay_.effects().log(overlay::Severity::warning, "a control message from {} is refused: {}",
                             overlay_.link_state().name_of(from.broker()),
                             protocol::printable(error.what()));
    }
  }
}

void ControlStream::handle_datagram(BrokerId from, const wire::ControlDatagramT& datagram) {
  arrived_.push_back({{from, {}}, protocol::unpack<control::MessageT>(datagram.message)});
}

void ControlStream::handle_ack(BrokerId from, const wire::ControlAckT& ack, Instant now) {
  if (ack.to != overlay_.self().incarnation) return;
  for (auto at = outgoing_.lower_bound({from, {}});
       at != outgoing_.end() && at->first.broker() == from; ++at) {
    Outgoing& out = at->second;
    if (out.stream != ack.stream || ack.received > out.end()) continue;
    out.received = std::max(out.received, ack.received);
    out.sent = std::max(out.sent, out.received);
    out.trim();
    out.poll.handle_answer();
    out.poll.handle_sent(router_.latency_to(from), now);
    if (out.sent == out.received) out.poll.send_at(never);
    if (ack.missing && ack.round == out.round) {
      ++out.round;
      out.sent = out.received = std::max(ack.received, out.first);
    }
  }
}

void ControlStream::Outgoing::trim() {
  while (first < received) {
    const std::uint64_t next = first + sizeof(std::uint32_t) +
                               protocol::load<std::uint32_t>(ByteView(bytes).substr(first - base));
    if (next > received) break;
    first = next;
  }
  if (2 * (first - base) < bytes.size()) return;
  bytes = bytes.substr(first - base);
  base = first;
}

/// The timer only sends a poll. Resending on it would pile copies up on a slow link.
void ControlStream::transmit(const Instance& to, Outgoing& out, Instant now) {
  const auto send_segment = [&](std::size_t size) {
    const wire::ControlSegmentT segment{.path = out.path,
                                        .from = overlay_.self().incarnation,
                                        .to = to.incarnation(),
                                        .stream = out.stream,
                                        .round = out.round,
                                        .offset = out.sent,
                                        .first = out.first};
    const ByteView bytes = ByteView(out.bytes).substr(out.sent - out.base, size);
    forwarder_.carry(out.path, protocol::encode_frame(segment, bytes), control_flow, now);
    out.sent += size;
  };
  const std::uint64_t limit = std::min(out.end(), out.received + control_window);
  if (out.sent == limit && !out.poll.due(now)) return;
  if (out.poll.due(now)) {
    send_segment(0);
    out.poll.send_at(never);
  }
  while (out.sent < limit) send_segment(std::min(segment_size, limit - out.sent));
  if (out.poll.next_deadline() == never && out.sent != out.received)
    out.poll.handle_sent(router_.latency_to(to.broker()), now);
}

void ControlStream::advance(Instant now) {
  const overlay::LinkStateDatabase& link_state = overlay_.link_state();
  const bool rerouted = std::exchange(routes_, router_.version()) != router_.version();
  const auto has_ended = [&](const Instance& instance) {
    const wire::LinkStateT* record = link_state.find(instance.broker());
    return record == nullptr || record->incarnation != instance.incarnation();
  };
  if (rerouted)
    std::erase_if(incoming_, [&](const auto& entry) {
      return has_ended(entry.first) && now > entry.second.heard + incoming_memory;
    });
  std::erase_if(outgoing_, [&](const auto& entry) {
    return has_ended(entry.first) || link_state.find(entry.first.broker())->forgotten;
  });
  for (auto& [to, out] : outgoing_) {
    if (rerouted || out.path.empty()) {
      const routing::Path old = std::exchange(out.path, router_.note_path(to.broker()));
      if (old != out.path && out.poll.next_deadline() != never) out.poll.send_at(now);
    }
    transmit(to, out, now);
  }
  for (auto& [from, in] : incoming_) {
    if (now < in.ack_at) continue;
    in.ack_at = never;
    in.unacknowledged = 0;
    overlay_.links().send_note(in.way_back, in.ack);
  }
}

Instant ControlStream::next_deadline() const {
  if (!arrived_.empty()) return {};
  Instant deadline = never;
  for (const auto& [to, out] : outgoing_) deadline = std::min(deadline, out.poll.next_deadline());
  for (const auto& [from, in] : incoming_) deadline = std::min(deadline, in.ack_at);
  return deadline;
}

}  // namespace plait::qos

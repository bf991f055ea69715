#include "qos/links/link_queue.hpp"

#include "protocol/wire/frame.hpp"

namespace plait::qos {
namespace {

using overlay::Carrier;

constexpr std::size_t write_size = 128 * KiB;
constexpr std::size_t urgent_pieces_per_turn = 7;
/// A frame that is late when it comes, as after a stall, still has this long to get a datagram.
constexpr Duration datagram_grace = 50ms;

}  // namespace

void QueuedFrame::append_to(Bytes& out) const {
  out += head;
  if (batch) batch->append_records(out, body);
}

void LinkQueue::push(LaneKey lane, QueuedFrame frame) {
  auto found = by_lane_.find(lane);
  if (bytes_ >= limit_) {
    const std::size_t queued = found == by_lane_.end() ? 0 : found->second->bytes;
    if (bytes_ >= (2 * limit_) + overshooting_ || queued + frame.size() >= limit_ / flows_.size()) {
      ++counters_.frames_dropped;
      return;
    }
  } else {
    overshooting_ = frame.size();
  }
  if (found == by_lane_.end()) {
    found = by_lane_.emplace(lane, flows_.insert(flows_.end(), Flow{.lane = lane})).first;
  }
  Flow& flow = *found->second;
  flow.bytes += frame.size();
  bytes_ += frame.size();
  flow.frames.push_back(std::move(frame));
  if (flow.frames.size() == 1) note_due(flow);
}

Instant LinkQueue::stream_from(const Flow& flow) const {
  const QueuedFrame& frame = flow.frames.front();
  const bool by_datagram = frame.by_datagram && transport_.uses_datagrams() && flow.cut.empty();
  return by_datagram ? std::max(frame.due, frame.queued_at + datagram_grace) : Instant{};
}

LinkQueue::Flows::iterator LinkQueue::most_urgent(Carrier carrier, Instant from, Instant now) {
  for (auto at = by_due_.lower_bound({from, {}}); at != by_due_.end(); ++at) {
    const Flows::iterator flow = by_lane_.at(at->second);
    if ((now < stream_from(*flow)) == (carrier == Carrier::datagram)) return flow;
  }
  return flows_.end();
}

void LinkQueue::advance(Instant now) {
  if (bytes_ > write_size / 2) transport_.pacer().controller().note_backlog(now);
  for (const Instant from : {now, Instant::min()}) {
    for (auto flow = most_urgent(Carrier::datagram, from, now); flow != flows_.end();
         flow = most_urgent(Carrier::datagram, from, now)) {
      if (now < transport_.takes_urgent_at()) {
        datagrams_wait_ = true;
        return transport_.pacer().note_datagram_waits();
      }
      const QueuedFrame& frame = flow->frames.front();
      if (now > frame.expiry) {
        counters_.expired += frame.body.size();
      } else {
        whole_.clear();
        frame.append_to(whole_);
        transport_.send_urgent(whole_, frame.series, frame.urgency, frame.expiry, now);
      }
      pop_frame(flow);
    }
  }
  datagrams_wait_ = false;
}

Instant LinkQueue::next_datagram() const {
  return datagrams_wait_ ? transport_.takes_urgent_at() : never;
}

Instant LinkQueue::next_poll() const {
  const Instant paced = transport_.pacer().stream_at();
  Instant wanted = never;
  for (auto flow = flows_.begin(); flow != flows_.end() && wanted > paced; ++flow)
    wanted = std::min(wanted, stream_from(*flow));
  return std::max(wanted, paced);
}

void LinkQueue::poll(Bytes& out, Instant now) {
  overlay::Pacer& pacer = transport_.pacer();
  if (!flows_.empty()) pacer.set_only_urgent(by_due_.size() == flows_.size());
  piece_size_ = pacer.piece_size();
  const std::size_t start = out.size();
  bool wanted = !flows_.empty();
  while (wanted && out.size() < start + write_size) {
    if (now < pacer.stream_at()) {
      if (next_poll() <= pacer.stream_at()) pacer.controller().note_limited();
      break;
    }
    const std::size_t before = out.size();
    while (wanted && size_of(out) < before + (piece_size_ * 3 / 4)) wanted = serve_next(out, now);
    wanted = wanted && !flows_.empty();
    packer_.flush(out);
    pacer.charge(Carrier::stream, out.size() - before, now);
  }
  if (out.size() > start)
    transport_.prober().handle_bulk(out.size() - start, pacer.controller().paces_stream());
}

bool LinkQueue::serve_next(Bytes& out, Instant now) {
  const auto urgent = most_urgent(Carrier::stream, now, now);
  if (urgent == flows_.end() || urgent_bytes_ >= urgent_pieces_per_turn * piece_size_) {
    urgent_bytes_ = 0;
    return serve_turn(out, now) || urgent != flows_.end();
  }
  urgent_bytes_ += std::min(urgent->frames.front().size(), piece_size_);
  serve(urgent, out, now);
  return true;
}

bool LinkQueue::serve_turn(Bytes& out, Instant now) {
  // A flow that its deadline already serves gives its turn away, if another wants it.
  const auto is_needy = [&](const Flow& flow) {
    const Instant due = flow.frames.front().due;
    return (due == never || due < now) && now >= stream_from(flow);
  };
  const auto needy = std::ranges::find_if(flows_, is_needy);
  if (needy == flows_.end()) return false;
  flows_.splice(flows_.end(), flows_, needy);
  const std::size_t enough = size_of(out) + piece_size_;
  while (serve(needy, out, now) && size_of(out) < enough && now >= stream_from(*needy)) {
  }
  return true;
}

void LinkQueue::write(Bytes& out, const QueuedFrame& frame, Instant now) {
  if (packer_.wants(frame.size(), frame.series)) {
    whole_.clear();
    frame.append_to(whole_);
    packer_.add(out, whole_, frame.series, now);
  } else {
    packer_.flush(out);
    frame.append_to(out);
  }
}

bool LinkQueue::serve(Flows::iterator flow, Bytes& out, Instant now) {
  const QueuedFrame& frame = flow->frames.front();
  if (flow->cut.empty() && now > frame.expiry) {
    counters_.expired += frame.body.size();
  } else if (flow->cut.empty() && frame.size() <= piece_size_) {
    write(out, frame, now);
  } else if (!send_fragment(*flow, out, now)) {
    return true;
  }
  return pop_frame(flow);
}

bool LinkQueue::send_fragment(Flow& flow, Bytes& out, Instant now) {
  if (flow.cut.empty()) {
    flow.frames.front().append_to(flow.cut);
    flow.cut_number = ++frames_cut_;
  }
  const ByteView piece = ByteView(flow.cut).substr(flow.cut_sent, piece_size_);
  flow.cut_sent += piece.size();
  const bool last = flow.cut_sent == flow.cut.size();
  write(out,
        {.head = protocol::encode_frame(wire::FragmentT{.frame = flow.cut_number, .last = last},
                                        piece)},
        now);
  if (last) {
    Bytes().swap(flow.cut);
    flow.cut_sent = 0;
  }
  return last;
}

void LinkQueue::shed(Instant before) {
  for (Flow& flow : flows_) {
    if (flow.frames.front().queued_at >= before) continue;
    for (; flow.frames.size() > 1 && flow.frames.back().batch; flow.frames.pop_back()) {
      flow.bytes -= flow.frames.back().size();
      bytes_ -= flow.frames.back().size();
      ++counters_.frames_dropped;
    }
  }
}

bool LinkQueue::pop_frame(Flows::iterator flow) {
  const std::size_t size = flow->frames.front().size();
  by_due_.erase({flow->frames.front().due, flow->lane});
  flow->bytes -= size;
  bytes_ -= size;
  flow->frames.pop_front();
  if (!flow->frames.empty()) {
    note_due(*flow);
    return true;
  }
  by_lane_.erase(flow->lane);
  flows_.erase(flow);
  return false;
}

void LinkQueue::note_due(const Flow& flow) {
  const Instant due = flow.frames.front().due;
  if (due == never) return;
  by_due_.emplace(due, flow.lane);
  datagrams_wait_ = true;
}

Duration LinkQueue::delay_of(LaneKey lane, Instant now) const {
  const auto found = by_lane_.find(lane);
  return found == by_lane_.end() ? 0s : now - found->second->frames.front().queued_at;
}

}  // namespace plait::qos

#include "qos/link_queue.hpp"

#include "protocol/frame.hpp"

namespace plait::qos {
namespace {

/// A full batch goes out whole.
constexpr std::size_t largest_piece = 96 * KiB;
constexpr std::size_t write_size = 128 * KiB;

}  // namespace

void QueuedFrame::append_to(Bytes& out) const {
  out += head;
  if (batch) batch->append_records(out, body);
}

bool LinkQueue::push(LaneKey lane, QueuedFrame frame) {
  auto found = by_lane_.find(lane);
  if (bytes_ >= limit_) {
    const std::size_t queued = found == by_lane_.end() ? 0 : found->second->bytes;
    if (bytes_ >= 2 * limit_ || queued + frame.size() >= limit_ / flows_.size()) return false;
  }
  if (found == by_lane_.end()) {
    found = by_lane_.emplace(lane, flows_.insert(flows_.end(), Flow{.lane = lane})).first;
  }
  Flow& flow = *found->second;
  flow.bytes += frame.size();
  bytes_ += frame.size();
  flow.frames.push_back(std::move(frame));
  return true;
}

void LinkQueue::poll(Bytes& out) {
  const std::size_t enough = out.size() + write_size;
  while (!flows_.empty() && out.size() < enough) {
    const auto flow = flows_.begin();
    send_piece(*flow, out);
    if (flow->frames.empty()) {
      by_lane_.erase(flow->lane);
      flows_.erase(flow);
    } else {
      flows_.splice(flows_.end(), flows_, flow);
    }
  }
}

void LinkQueue::send_piece(Flow& flow, Bytes& out) {
  const QueuedFrame& frame = flow.frames.front();
  const std::size_t size = frame.size();
  if (size <= largest_piece) {
    frame.append_to(out);
  } else {
    if (flow.cut.empty()) {
      frame.append_to(flow.cut);
      flow.cut_number = ++frames_cut_;
    }
    const ByteView piece = ByteView(flow.cut).substr(flow.cut_sent, largest_piece);
    flow.cut_sent += piece.size();
    const bool last = flow.cut_sent == size;
    protocol::append_frame(out, wire::FragmentT{.frame = flow.cut_number, .last = last}, piece);
    if (!last) return;
    Bytes().swap(flow.cut);
    flow.cut_sent = 0;
  }
  flow.bytes -= size;
  bytes_ -= size;
  flow.frames.pop_front();
}

}  // namespace plait::qos

#include "lab/sim/socket.hpp"

#include <utility>

#include "lab/sim/host.hpp"

namespace plait::lab::sim {
namespace {

/// What a socket holds for a process that does not read.
constexpr std::size_t most_datagrams = 2048;

}  // namespace

Socket::Socket(Network& network, Host& owner, Host& remote)
    : network_(network), owner_(owner), remote_(remote), channel_(network.channel(owner, remote)) {
  if (owner.is_broker() && remote.is_broker()) meter_.emplace();
}

void Socket::connect() {
  network_.after(channel_.shape.delay, [self = shared_from_this()] { self->reach_listener(); });
}

void Socket::reach_listener() {
  constexpr Duration retransmit_after = 1s;
  if (!open()) return;
  if (channel_.cut || network_.channel(remote_, owner_).cut || !remote_.powered()) {
    network_.after(retransmit_after, [self = shared_from_this()] { self->reach_listener(); });
    return;
  }
  const auto accepted = std::make_shared<Socket>(network_, remote_, owner_);
  accepted->peer_ = weak_from_this();
  peer_ = accepted;
  if (!remote_.listening()) return accepted->abort();
  remote_started_ = remote_.instance().started;
  accepted->launch(Segment::Kind::accepted);
  remote_.notice(accepted);
}

void Socket::write(Bytes& bytes) {
  if (meter_) meter_->feed(bytes, channel_.traffic);
  if (channel_.tamper) channel_.tamper(bytes);
  network_.add_to_digest(bytes);
  queue_.erase(0, std::exchange(queue_sent_, 0));
  queue_ += bytes;
  pump();
}

void Socket::send_datagram(const Bytes& packet) {
  if (meter_) meter_->feed_datagram(packet, channel_.traffic);
  network_.add_to_digest(packet);
  if (channel_.cut) return;
  for (int copies = channel_.copies ? channel_.copies(packet) : 1; copies > 0; --copies) {
    if (const auto arrival =
            channel_.path.carry(packet.size() + overlay::datagram_overhead, channel_.shape,
                                network_.random(), network_.now() + owner_.spent_))
      network_.at(*arrival, [self = shared_from_this(), packet] { self->land_datagram(packet); });
  }
}

void Socket::land_datagram(Bytes packet) {
  const auto peer = peer_.lock();
  if (channel_.cut || unheard_ || !peer || !peer->open() || !peer->has_datagrams_ ||
      peer->datagrams_.size() == most_datagrams)
    return;
  peer->datagrams_.push_back({std::move(packet), network_.now()});
  remote_.notice(peer);
}

std::optional<Segment> Socket::read(std::size_t enough) {
  if (inbox_.empty()) return std::nullopt;
  Segment segment = std::move(inbox_.front());
  inbox_.pop_front();
  for (; segment.kind == Segment::Kind::bytes && segment.bytes.size() < enough && has_input() &&
         inbox_.front().kind == Segment::Kind::bytes;
       inbox_.pop_front())
    segment.bytes += inbox_.front().bytes;
  if (const auto peer = peer_.lock()) {
    peer->unread_ -= segment.bytes.size();
    peer->pump();
  }
  return segment;
}

void Socket::close() {
  state_ = State::closing;
  pump();
  if (state_ == State::closed) return;
  network_.after(linger, [self = shared_from_this()] {
    if (self->state_ == State::closing) self->abort();
  });
}

void Socket::abort() {
  forget();
  launch(Segment::Kind::reset);
}

void Socket::forget() {
  state_ = State::closed;
  queue_sent_ = queue_.size();
}

void Socket::reset() {
  if (const auto peer = peer_.lock(); peer && peer->open()) peer->sever();
  sever();
}

void Socket::sever() {
  if (const auto peer = peer_.lock()) peer->unheard_ = true;
  unheard_ = true;
  receive({Segment::Kind::reset});
}

void Socket::pump() {
  const bool was_full = !wants_bytes();
  while (unsent() > 0 && unread_ < window && !pump_due_) {
    const auto resume = [self = shared_from_this()] {
      self->pump_due_ = false;
      self->pump();
    };
    if (channel_.cut) {
      pump_due_ = true;
      channel_.stalled.emplace_back(resume);
      break;
    }
    const ByteView piece = ByteView(queue_).substr(queue_sent_, next_segment_size());
    queue_sent_ += piece.size();
    unread_ += piece.size();
    launch(Segment::Kind::bytes, piece);
    if (channel_.shape.rate.limited()) {
      pump_due_ = true;
      network_.at(
          std::max(network_.now(), channel_.path.busy_until() - channel_.shape.queue * 9 / 10),
          resume);
    }
  }
  if (state_ == State::closing && unsent() == 0) {
    state_ = State::closed;
    launch(Segment::Kind::end);
  }
  if (was_full && wants_bytes() && has_output) owner_.notice(shared_from_this());
}

std::size_t Socket::next_segment_size() {
  constexpr std::size_t largest = 64 * KiB;
  // As with segmentation offload, a segment is about a millisecond's worth.
  const protocol::Bandwidth rate = channel_.shape.rate;
  const std::size_t most =
      rate.limited()
          ? std::clamp<std::size_t>(rate.bits_per_second / 8000, PacketPath::segment_size, largest)
          : largest;
  const std::size_t size = std::min(unsent(), most);
  return network_.random().chance(0.1) ? 1 + network_.random().below(size) : size;
}

void Socket::launch(Segment::Kind kind, ByteView bytes) {
  const Shape& shape = channel_.shape;
  const Instant left = channel_.path.transmit(bytes.size(), shape, network_.now() + owner_.spent_);
  Instant arrival = left + shape.delay;
  if (shape.jitter > 0ns) arrival += network_.random().between(0ns, shape.jitter);
  if (shape.loss > 0) {
    const Duration round_trip = shape.delay + network_.channel(remote_, owner_).shape.delay;
    arrival += channel_.path.repair_time(bytes.size(), shape, round_trip, network_.random(), left);
  }
  if (flying_.empty()) network_.at(arrival, [self = shared_from_this()] { self->land(); });
  flying_.push_back({kind, Bytes(bytes), arrival});
}

void Socket::land() {
  const auto again = [self = shared_from_this()] { self->land(); };
  if (channel_.cut) {
    channel_.stalled.emplace_back(again);
    return;
  }
  while (!flying_.empty() && flying_.front().arrival <= network_.now()) {
    hand_over(std::move(flying_.front()));
    flying_.pop_front();
  }
  if (!flying_.empty()) network_.at(flying_.front().arrival, again);
}

void Socket::hand_over(Segment segment) {
  if (unheard_) return;
  const auto peer = peer_.lock();
  if (peer && peer->open()) return peer->receive(std::move(segment));
  // A peer that is still sending its last words resets nothing before they have arrived.
  const bool peer_done = !peer || (peer->state_ == State::closed && peer->flying_.empty());
  if (!peer_done || !open() || !remote_.powered()) return;
  const auto answer = std::make_shared<Socket>(network_, remote_, owner_);
  answer->peer_ = weak_from_this();
  answer->abort();
  unheard_ = true;
}

void Socket::receive(Segment segment) {
  inbox_.push_back(std::move(segment));
  owner_.notice(shared_from_this());
}

}  // namespace plait::lab::sim

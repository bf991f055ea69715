#include "overlay/transport/pacer.hpp"

namespace plait::overlay {
namespace {

/// A full batch goes out whole.
constexpr std::size_t largest_piece = 96 * KiB;
/// A piece fills whole TCP segments, with what a fragment and TLS add to it.
constexpr std::size_t segment_size = 1448;
constexpr std::size_t piece_framing = 72;
/// The time that a piece takes on a paced link. A late timer is made up for by as much.
constexpr Duration quantum = 3ms;
constexpr std::size_t widest_thin_window = 32 * KiB;
constexpr std::size_t narrowest_thin_window = 2 * protocol::max_datagram_size;
/// What a busy neighbour may take to answer.
constexpr Duration answer_time = 25ms;
/// The most that a thin stream's excess over the rate is held against what follows.
constexpr Duration longest_debt = 50ms;
/// The share of a `bandwidth` setting that is used.
constexpr std::uint64_t ceiling_percent = 95;

void spend(Instant& bucket, Duration time, Instant now) {
  bucket = std::max(bucket, now - quantum) + time;
}

std::size_t bytes_in(protocol::Bandwidth rate, Duration time) {
  return static_cast<std::size_t>(static_cast<double>(rate.bits_per_second) / 8 *
                                  protocol::to_seconds(time));
}

}  // namespace

Pacer::Pacer(protocol::Bandwidth ceiling, bool narrow)
    : ceiling_{ceiling.bits_per_second / 100 * ceiling_percent},
      controller_(ceiling_, narrow),
      thin_window_(widest_thin_window) {}

void Pacer::handle_sample(const RateController::Sample& sample, Duration round_trip, Instant now) {
  if (!controller_.handle_sample(sample, round_trip, now)) {
    thin_window_ = std::min(thin_window_ + 64, widest_thin_window);
  } else if (std::exchange(datagram_waited_, false)) {
    thin_window_ = std::max(thin_window_ / 2, narrowest_thin_window);
  }
}

void Pacer::charge(Carrier carrier, std::size_t bytes, Instant now) {
  // The headers of TCP and IP take about a twentieth.
  bytes += carrier == Carrier::datagram ? datagram_overhead : bytes / 19;
  bytes_ += bytes;
  spend(ceiling_at_, ceiling_.time_for(bytes), now);
  const Duration on_stream = stream_rate().time_for(bytes);
  if (carrier == Carrier::stream) {
    spend(stream_at_, on_stream, now);
    spend(stream_floor_at_, 8 * on_stream, now);
    stream_floor_at_ = std::min(stream_floor_at_, now + 16 * on_stream);
    return;
  }
  if (stream_at_ < now + longest_debt) spend(stream_at_, on_stream, now);
  if (datagram_at_ < now + longest_debt)
    spend(datagram_at_, controller_.datagram_rate().time_for(bytes), now);
}

protocol::Bandwidth Pacer::stream_rate() const {
  if (!controller_.paces_stream()) return ceiling_;
  return only_urgent_ ? controller_.datagram_rate() : controller_.rate();
}

Instant Pacer::stream_at() const {
  return stream_rate().limited() ? std::min(stream_at_, stream_floor_at_) : Instant{};
}

std::size_t Pacer::piece_size() const {
  const protocol::Bandwidth rate = stream_rate();
  if (!rate.limited()) return largest_piece;
  const std::size_t segments = 1 + (bytes_in(rate, quantum) / segment_size);
  return std::min((segments * segment_size) - piece_framing, largest_piece);
}

std::optional<Pacer::Steering> Pacer::take_steering() {
  // A little above the rate, so that only a burst meets it, and it need seldom change.
  const std::uint64_t most = controller_.paces_stream() ? stream_rate().bits_per_second / 8 * 9 : 0;
  const auto [low, high] = std::minmax(most, steering_.most.bits_per_second);
  if (high - low <= high / 12 && steering_.loss_based == controller_.faces_deep_queue())
    return std::nullopt;
  return steering_ = {{most}, controller_.faces_deep_queue()};
}

Instant Pacer::datagram_at(std::size_t in_flight, Duration round_trip) const {
  // It may overtake the piece that the stream has just been charged for.
  const Instant allowed =
      ceiling_.limited() ? ceiling_at_ - ceiling_.time_for(2 * piece_size()) : Instant{};
  if (in_flight < thin_window_) return allowed;
  const std::size_t window =
      2 * bytes_in(controller_.datagram_rate(), round_trip + controller_.target() + answer_time);
  return in_flight < thin_window_ + window ? std::max(allowed, datagram_at_) : never;
}

void Pacer::note_datagram_waits() {
  datagram_waited_ = true;
  controller_.note_limited();
}

}  // namespace plait::overlay

#include "qos/lanes/lane_receiver.hpp"

namespace plait::qos {

LaneReceiver::Verdict LaneReceiver::accept(std::uint64_t sequence, Waiting waiting, bool scarce) {
  // An earlier incarnation of this broker may have had the first of them.
  if (protocol::Selection& wanted = waiting.arrival.wanted;
      sequence < received_ && sequence + wanted.size() > received_ && consumed_ == received_) {
    wanted = wanted.without_first(received_ - sequence);
    sequence = received_;
  }
  const auto after = waiting_.lower_bound(sequence);
  const auto end_of = [](std::uint64_t first, const Waiting& messages) {
    return first + messages.arrival.wanted.size();
  };
  const bool overlaps = (after != waiting_.end() && after->first < end_of(sequence, waiting)) ||
                        (after != waiting_.begin() &&
                         end_of(std::prev(after)->first, std::prev(after)->second) > sequence);
  if (sequence < received_ || overlaps) return Verdict::duplicate;
  if (bytes_ >= (scarce ? 0 : limit_) && sequence != consumed_) return Verdict::no_room;

  bytes_ += waiting.footprint();
  waiting_.emplace_hint(after, sequence, std::move(waiting));
  advance_received();
  return Verdict::kept;
}

void LaneReceiver::raise_floor(std::uint64_t floor) {
  if (floor <= std::max(floor_, received_)) return;
  floor_ = floor;
  advance_received();
}

void LaneReceiver::advance_received() {
  for (auto at = waiting_.lower_bound(received_);
       at != waiting_.end() && at->first <= std::max(received_, floor_); ++at) {
    received_ = at->first + at->second.arrival.wanted.size();
  }
  received_ = std::max(received_, floor_);
}

std::uint64_t LaneReceiver::skip_lost() {
  const std::uint64_t resume =
      waiting_.empty() ? received_ : std::min(received_, waiting_.begin()->first);
  return resume - std::exchange(consumed_, resume);
}

const LaneReceiver::Waiting* LaneReceiver::next() const {
  return !waiting_.empty() && waiting_.begin()->first == consumed_ ? &waiting_.begin()->second
                                                                   : nullptr;
}

const std::pair<const std::uint64_t, LaneReceiver::Waiting>* LaneReceiver::behind_hole() const {
  const auto first = waiting_.lower_bound(received_);
  return first == waiting_.end() ? nullptr : &*first;
}

void LaneReceiver::pop(std::size_t count) {
  auto first = waiting_.extract(waiting_.begin());
  consumed_ += count;
  if (protocol::Selection& wanted = first.mapped().arrival.wanted; count < wanted.size()) {
    wanted = wanted.without_first(count);
    first.key() = consumed_;
    waiting_.insert(std::move(first));
  } else {
    bytes_ -= first.mapped().footprint();
  }
}

bool LaneReceiver::discard() {
  consumed_ = received_;
  bytes_ = 0;
  return !std::exchange(waiting_, {}).empty();
}

}  // namespace plait::qos

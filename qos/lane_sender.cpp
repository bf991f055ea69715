#include "qos/lane_sender.hpp"

namespace plait::qos {
namespace {

/// Longer than a subscriber's, so that a stuck subscriber is given up before its whole site is.
constexpr Duration site_patience = 5s;
constexpr std::size_t smallest_window = 64 * KiB;
constexpr Duration longest_poll_interval = 1s;

}  // namespace

LaneSender::LaneSender(const Options& options, Incarnation destination, std::uint32_t stream,
                       Counters& counters)
    : destination_(destination),
      stream_(stream),
      full_window_(options.lane_window),
      counters_(counters),
      backlog_(options.lane_window, options.minimum_pace, site_patience) {}

void LaneSender::push(Parcel parcel, Instant now) {
  const std::size_t bytes = parcel.batch->footprint();
  kept_.push_back({std::move(parcel), next_sequence_, next_offset_});
  next_sequence_ = kept_.back().end();
  next_offset_ += bytes;
  backlog_.add(bytes, now);
}

std::size_t LaneSender::pop_front() {
  const std::size_t bytes = kept_.front().parcel.batch->footprint();
  kept_.pop_front();
  unreceived_ -= unreceived_ > 0 ? 1 : 0;
  unsent_ -= unsent_ > 0 ? 1 : 0;
  return bytes;
}

void LaneSender::drop_oldest(Instant now) {
  counters_.dropped_for_broker += kept_.front().parcel.wanted.size();
  backlog_.discard(pop_front(), now);
}

void LaneSender::handle_ack(const wire::AckT& ack, Instant now) {
  if (ack.stream != stream_ || ack.received > next_sequence_ || ack.consumed > ack.received) return;
  answered_ = true;

  const std::size_t unreceived_before = unreceived_;
  while (unreceived_ < kept_.size() && kept_[unreceived_].end() <= ack.received) ++unreceived_;
  unsent_ = std::max(unsent_, unreceived_);
  bool progress = unreceived_ != unreceived_before || ack.consumed > consumed_;

  consumed_ = std::max(consumed_, ack.consumed);
  std::size_t taken = 0;
  while (!kept_.empty() && kept_.front().end() <= consumed_) taken += pop_front();
  if (taken > 0) backlog_.take(taken, now);
  if (ack.held) backlog_.excuse(now);

  std::size_t window = std::min(full_window_, backlog_.window() + taken / 4);
  if (unreceived_ < unsent_ && kept_[unreceived_].transmission <= ack.transmission) {
    unsent_ = unreceived_;
    window = std::min(full_window_, std::max(smallest_window, window / 2));
    progress = true;
  }
  backlog_.set_window(window, now);

  if (progress) {
    polls_unanswered_ = 0;
    poll_at_ = never;
  }
}

void LaneSender::set_plan(Plan plan, Instant now) {
  if (plan.path != plan_.path) {
    // Whatever is on the old path may be late or lost, and finding out takes longer than resending.
    unsent_ = unreceived_;
    if (!plan_.path.empty() && !plan.path.empty()) ++counters_.route_switches;
  }
  plan_ = std::move(plan);
  // A link that has come back may have lost frames without the path ever changing.
  polls_unanswered_ = 0;
  poll_at_ = std::min(poll_at_, now + poll_interval());
}

void LaneSender::poll(std::vector<Sending>& out, Instant now) {
  backlog_.advance(now);
  if (idle() || plan_.path.empty()) {
    poll_at_ = never;
    return;
  }
  for (; unsent_ < kept_.size(); ++unsent_) {
    Kept& kept = kept_[unsent_];
    if (kept.offset - kept_.front().offset >= backlog_.window()) break;
    if (kept.transmission != 0) counters_.resent += kept.parcel.wanted.size();
    out.push_back(sending(&kept));
    kept.transmission = transmissions_;
  }
  if (now >= poll_at_) {
    out.push_back(sending(nullptr));
    ++polls_unanswered_;
    poll_at_ = never;
  }
  if (poll_at_ == never) poll_at_ = now + poll_interval();
}

Sending LaneSender::sending(const Kept* kept) {
  wire::DestinationT destination{.path = plan_.path,
                                 .incarnation = destination_,
                                 .stream = stream_,
                                 .transmission = ++transmissions_,
                                 .floor = kept_.empty() ? next_sequence_ : kept_.front().sequence};
  if (kept != nullptr) {
    destination.sequence = kept->sequence;
    destination.wanted = kept->parcel.wanted.to_wire();
    destination.barriers = barriers_;
  }
  return {kept != nullptr ? &kept->parcel : nullptr, std::move(destination), !answered_};
}

Duration LaneSender::poll_interval() const {
  const Duration first = 3 * plan_.latency + 20ms;
  return std::min(longest_poll_interval, first * (1 << std::min(polls_unanswered_, 6)));
}

Instant LaneSender::next_deadline() const {
  return std::min(poll_at_, backlog_.next_deadline());
}

}  // namespace plait::qos

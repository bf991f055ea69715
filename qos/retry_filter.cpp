#include "qos/retry_filter.hpp"

#include <algorithm>

namespace plait::qos {
namespace {

constexpr std::size_t max_spans = 8;
constexpr std::size_t max_recent = 64;
/// Ample for the overlay to notice that a broker has died.
constexpr Duration detection_time = 1min;

}  // namespace

RetryFilter::Result RetryFilter::check(LaneKey lane, const Arrival& arrival, Instant now) {
  const wire::Provenance& provenance = arrival.batch->provenance();
  const std::uint64_t first = provenance.first_sequence() + arrival.wanted.first();
  const std::uint64_t end = provenance.first_sequence() + arrival.wanted.end();
  History& history = history_of(provenance.publisher(), now);
  if (history.has_passed(lane.origin, arrival)) return {Verdict::repeat};
  Spans& spans = history.lanes[lane.lane];

  bool overtaken = false;
  for (const Span& span : spans) {
    if (span.origin == lane.origin || first >= span.end) continue;
    if (first >= span.first && end <= span.end) return {Verdict::repeat};
    overtaken = true;
  }
  if (overtaken) return {Verdict::overtaken};

  history.remember(lane.origin, arrival);
  const std::uint64_t stay = arrival.stay.first_sequence;
  if (spans.empty() || spans.back().origin != lane.origin || spans.back().stay != stay) {
    const bool seamless =
        stay == 0 || (!spans.empty() && spans.back().end >= stay && !spans.back().after_hole);
    if (spans.size() == max_spans) spans.erase(spans.begin());
    spans.push_back({lane.origin, stay, first, end, !seamless, {}});
  }
  Span& span = spans.back();
  span.end = std::max(span.end, end);
  if (arrival.stay.age > memory_ + detection_time) {
    // By this time the old origin has delivered, or has been reported as lost.
    span.after_hole = false;
    span.warned.clear();
  }
  return {Verdict::fresh, span.after_hole ? &span.warned : nullptr};
}

bool RetryFilter::History::has_passed(Incarnation origin, const Arrival& arrival) const {
  const std::uint64_t first = arrival.batch->provenance().first_sequence();
  return std::ranges::any_of(recent, [&](const Passed& passed) {
    return passed.first_sequence == first && passed.origin != origin &&
           passed.messages.contains(arrival.wanted);
  });
}

void RetryFilter::History::remember(Incarnation origin, const Arrival& arrival) {
  if (recent.size() < max_recent) recent.emplace_back();
  recent[batches++ % max_recent] = {origin, arrival.batch->provenance().first_sequence(),
                                    arrival.wanted};
}

RetryFilter::History& RetryFilter::history_of(PublisherId publisher, Instant now) {
  if (const auto found = young_.find(publisher); found != young_.end()) return found->second;
  History history;
  if (const auto found = old_.find(publisher); found != old_.end())
    history = std::move(found->second);
  if (now >= ages_at_ || young_.size() >= max_publishers) {
    old_ = std::exchange(young_, {});
    ages_at_ = now + memory_;
  }
  return young_[publisher] = std::move(history);
}

}  // namespace plait::qos

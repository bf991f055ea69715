#include "qos/retry_filter.hpp"

namespace plait::qos {
namespace {

constexpr std::size_t max_spans = 8;
/// Ample for the overlay to notice that a broker has died.
constexpr Duration detection_time = 1min;

}  // namespace

RetryFilter::Result RetryFilter::check(LaneKey lane, const Arrival& arrival, Instant now) {
  const wire::Provenance& provenance = arrival.batch->provenance();
  const std::uint64_t first = provenance.first_sequence() + arrival.wanted.first();
  const std::uint64_t end = provenance.first_sequence() + arrival.wanted.end();
  Spans& spans = spans_of({provenance.publisher(), lane.lane}, now);

  bool overtaken = false;
  for (const Span& span : spans) {
    if (span.origin == lane.origin || first >= span.end) continue;
    if (first >= span.first && end <= span.end) return {Verdict::repeat};
    overtaken = true;
  }
  if (overtaken) return {Verdict::overtaken};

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

RetryFilter::Spans& RetryFilter::spans_of(Key key, Instant now) {
  if (const auto found = young_.find(key); found != young_.end()) return found->second;
  Spans spans;
  if (const auto found = old_.find(key); found != old_.end()) spans = std::move(found->second);
  if (now >= ages_at_ || young_.size() >= max_publishers) {
    old_ = std::exchange(young_, {});
    ages_at_ = now + memory_;
  }
  return young_[key] = std::move(spans);
}

}  // namespace plait::qos

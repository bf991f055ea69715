#include "qos/lanes/retry_filter.hpp"

namespace plait::qos {
namespace {

constexpr std::size_t max_spans = 8;
/// Ample for the overlay to notice that a broker has died.
constexpr Duration detection_time = 1min;

protocol::StreamMarks::Source source_of(LaneKey lane, const Arrival& arrival) {
  const std::string_view edge = arrival.batch->edge();
  // Incarnations are random, so the sum names the producer epoch.
  return {.id = static_cast<std::uint64_t>(lane.origin) + arrival.epoch.first_sequence +
                (edge.empty() ? 0 : protocol::stable_hash(edge)),
          // A hub that has restarted sends what it had kept, and then the same from the edge.
          .repeats = !edge.empty()};
}

}  // namespace

protocol::StreamMarks::Sorted RetryFilter::check_claim(LaneKey lane, const Arrival& arrival,
                                                       GroupId group) {
  return marks_.sort(*arrival.batch, arrival.claims->groups.at(group).shared_with(arrival.wanted),
                     source_of(lane, arrival), static_cast<std::uint64_t>(group));
}

RetryFilter::Result RetryFilter::check(LaneKey lane, const Arrival& arrival, Instant now) {
  const wire::Provenance& provenance = arrival.batch->provenance();
  const std::uint64_t epoch = arrival.epoch.first_sequence;
  const auto find_span = [&] {
    return &span_of(lane, provenance.origin(), provenance.publisher(), epoch);
  };
  // Whether any other epoch comes after a hole is best judged at its first fresh message.
  Span* known = epoch <= resent_epoch && !arrival.batch->holds_results() ? find_span() : nullptr;
  const bool restarted = known != nullptr && known->restarted;
  protocol::StreamMarks::Source source = source_of(lane, arrival);
  // An edge's next hub sends it all that the last may not have brought.
  source.contiguous = restarted || protocol::is_incarnation_of(protocol::hubs_id(), lane.origin);
  // What has expired waits at no barrier.
  source.early = now > arrival.expiry();
  Result result{marks_.sort(*arrival.batch, arrival.wanted, source)};
  if (restarted) result.cause = wire::GapCause::origin_lost;
  result.maybe_seen =
      arrival.inherited ||
      (arrival.epoch.retry && (arrival.epoch.overtakes || !is_unseen(lane, provenance)));
  if (result.fresh.empty() || arrival.batch->holds_results()) return result;

  Span& span = known != nullptr ? *known : *find_span();
  if (!arrival.epoch.overtakes) {
    span.end = std::max(span.end, provenance.first_sequence() + result.fresh.end());
    if (span.first_unseen == 0 && !result.maybe_seen)
      span.first_unseen = provenance.first_sequence();
  }
  if (arrival.epoch.age > memory_ + detection_time) {
    // By this time the old origin has delivered, or has been reported as lost.
    span.after_hole = false;
    span.warned.clear();
  }
  if (span.after_hole) result.warned = &span.warned;
  return result;
}

/// A lane keeps its publisher's order, so whatever follows a message that was new to this broker is
/// new too, unless it has overtaken others.
bool RetryFilter::is_unseen(LaneKey lane, const wire::Provenance& provenance) {
  return std::ranges::any_of(
      spans_[{provenance.publisher(), family_of(lane.lane)}], [&](const Span& span) {
        return span.first_unseen != 0 && span.first_unseen <= provenance.first_sequence();
      });
}

void RetryFilter::restore(const Memory& memory) {
  marks_[memory.stream] = memory.mark;
  Span& span = span_of(memory.lane, BrokerId::none, memory.stream.first, memory.epoch_first);
  span.end = std::max(span.end, memory.mark.end);

  // Stored sessions were told of any hole before this epoch with its first message.
  span.after_hole = false;
}

RetryFilter::Span& RetryFilter::span_of(LaneKey lane, BrokerId origin, PublisherId publisher,
                                        std::uint64_t epoch) {
  Spans& spans = spans_[{publisher, family_of(lane.lane)}];
  bool seamless = epoch <= resent_epoch;
  // A publisher that moves between a hub and its edge has several epochs in one incarnation.
  bool restarted =
      std::ranges::any_of(spans, [&](const Span& span) { return span.origin != lane.origin; });
  Warned warned;
  for (Span& span : spans) {
    if (span.origin == lane.origin && span.epoch == epoch) return span;
  }
  for (const Span& span : spans) {
    // An epoch that goes on at another origin has the same hole before it.
    if (span.epoch == epoch) warned = span.warned;
    restarted = restarted && protocol::is_incarnation_of(origin, span.origin);
    seamless = seamless || (span.epoch <= epoch && span.end >= epoch && !span.after_hole);
  }
  if (spans.size() == max_spans) spans.erase(spans.begin());
  return spans.emplace_back(Span{lane.origin, epoch, 0, !seamless, restarted, std::move(warned)});
}

}  // namespace plait::qos

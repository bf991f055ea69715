// The way of a durable part through the Intake: to the LogWriter, and on once that has answered.
#include "broker/core/publish/intake.hpp"

namespace plait::broker {

void Intake::store(const qos::LaneSpec& spec, qos::Arrival& part) {
  bool behind_refusal = false;
  if (const BlockedTopics* blocked = publishers_.blocked_topics_of(part);
      blocked != nullptr && !blocked->empty()) {
    part.wanted.for_each(
        [&](std::size_t index) { behind_refusal |= blocked->blocks(*part.batch, index); });
  }
  if (is_tracked(part)) {
    const Tracker& tracker = tracked(part).tracker;
    behind_refusal = tracker.blocked && tracker.blocked();
  }
  if (behind_refusal) return refuse_unstored(part, BlockedTopics::reason);
  const Publisher* source = publishers_.publisher_of(part);
  if (source != nullptr) source->epoch_labels.complete(part.epoch, spec.policy.pattern);
  log_writer_.append(spec.id, spec.policy.pattern, part, source != nullptr && source->ordered);
}

void Intake::take_log_news(Instant now) {
  using enum durable::LogWriter::News::Kind;
  qos::Slice slice;
  for (auto& news = log_writer_.news(); !news.empty() && !slice.over(); news.pop_front()) {
    auto& [kind, lane, part, reason, firsts] = news.front();
    if (kind == stored) {
      pass_on_stored(lane, part, slice, now);
      if (!part.wanted.empty()) return;
    } else if (kind == refused) {
      refuse_unstored(part, reason);
    } else if (kind == duplicate) {
      for (const qos::Arrival& first : firsts) distributor_.retain_repeat(first, now);
      leave_out_duplicates(part, part.batch->retains() ? saves_.require() : qos::SavePoint::none);
    } else {
      if (part.batch->retains() && distributor_.retain_repeat(part, now)) {
        if (on_retained_again) on_retained_again();
        if (Publishers::Unfinished* frame = publishers_.frame_of(part))
          frame->saved_at = saves_.require();
      }
      finish(part, part.batch->provenance().first_offset());
    }
  }
}

void Intake::refuse_unstored(const qos::Arrival& part, const std::string& reason) {
  if (BlockedTopics* blocked = publishers_.blocked_topics_of(part))
    part.wanted.for_each([&](std::size_t index) { blocked->block(*part.batch, index); });
  const wire::Provenance& provenance = part.batch->provenance();
  if (part.batch->edge().empty()) {
    publishers_.refuse_unstored(provenance.publisher(), provenance.first_sequence(), part.wanted,
                                reason);
  } else {
    protocol::Selection& unstored = tracked(part).outcome.unstored;
    unstored = unstored.united(part.wanted);
  }
  finish(part, provenance.first_offset(), reason);
}

void Intake::pass_on_stored(LaneId lane, qos::Arrival& part, qos::Slice& slice, Instant now) {
  while (!part.wanted.empty() && !slice.over()) {
    Routed routed = distributor_.route(lane, part, part.wanted, slice);
    qos::Arrival piece = part;
    piece.wanted = routed.local.messages;
    part.wanted = part.wanted.without(piece.wanted);
    pass_on(*table_.find(lane), lane, piece, std::move(routed), [](LaneId) {}, now);
    slice.spend(distributor_.take_work());
  }
}

}  // namespace plait::broker

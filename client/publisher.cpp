#include "client/publisher.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::client {

bool Publisher::try_publish(const protocol::MessageView& message, Watch* watch) {
  const LanePtr& lane = lane_of(message.topic);
  // Topics that wait leave half of the whole window to the others.
  if (lane->bytes >= protocol::publish_window ||
      bytes_ >= protocol::publish_window_total / (lane->held && lane->bytes > 0 ? 2 : 1)) {
    return false;
  }
  const std::size_t before = lane->open_records.size();
  protocol::append_record(lane->open_records, message);
  const std::size_t size = lane->open_records.size() - before;
  lane->bytes += size;
  bytes_ += size;
  ++unacknowledged_messages_;
  if (watch != nullptr)
    lane->open_watched.push_back({lane->open_count, watch->ask, {std::move(watch->on_result)}});
  if (++lane->open_count == 1) open_.push_back(lane);

  if (lane->open_records.size() >= protocol::full_batch_size ||
      lane->open_count == protocol::max_batch_messages) {
    const std::size_t full_size =
        std::min(lane->open_records.size(), 2 * protocol::full_batch_size);
    seal(lane);
    std::erase(open_, lane);
    // A lane that filled one batch will likely fill the next.
    lane->open_records.reserve(full_size);
  }
  return true;
}

const Publisher::LanePtr& Publisher::lane_of(std::string_view topic) {
  if (last_lane_ && topic == last_topic_) return last_lane_;
  protocol::check_topic(topic);
  const auto found = std::ranges::find_if(
      lanes_, [&](const LanePtr& lane) { return protocol::matches(lane->pattern, topic); });
  last_topic_ = topic;
  last_lane_ = found == lanes_.end() ? default_lane_ : *found;
  return last_lane_;
}

void Publisher::seal(const LanePtr& lane) {
  Sealed batch{lane, std::exchange(lane->open_records, {}), std::exchange(lane->open_count, 0),
               std::exchange(lane->open_watched, {})};
  if (batch.records.capacity() > 2 * batch.records.size()) batch.records.shrink_to_fit();
  const std::uint64_t first = std::exchange(next_sequence_, next_sequence_ + batch.count);
  sealed_.emplace_hint(sealed_.end(), first, std::move(batch));
}

std::uint64_t Publisher::seal() {
  for (const LanePtr& lane : open_) seal(lane);
  open_.clear();
  return next_sequence_;
}

bool Publisher::acknowledged_below(std::uint64_t sequence) const {
  return sealed_.empty() || sealed_.begin()->first >= sequence;
}

void Publisher::recharge(Sealed& batch) {
  for (ByteView records = batch.records; !batch.lane->held && !records.empty();) {
    const LanePtr& lane = lane_of(protocol::take_record(records).topic);
    if (!lane->held) continue;
    batch.lane->bytes -= batch.records.size();
    lane->bytes += batch.records.size();
    batch.lane = lane;
  }
}

void Publisher::handle_lanes(std::vector<std::string> patterns, std::size_t held) {
  try {
    for (const std::string& pattern : patterns) protocol::check_pattern(pattern);
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  // A topic may change lanes, and its later messages must not be numbered before its earlier ones.
  seal();
  last_lane_.reset();

  const std::set<std::string> waiting(
      patterns.end() - static_cast<std::ptrdiff_t>(std::min(held, patterns.size())),
      patterns.end());
  std::ranges::sort(patterns, protocol::more_specific);
  const std::vector<LanePtr> old = std::exchange(lanes_, {});
  for (const std::string& pattern : patterns) {
    const auto kept =
        std::ranges::lower_bound(old, pattern, protocol::more_specific, &Lane::pattern);
    lanes_.push_back(kept != old.end() && (*kept)->pattern == pattern
                         ? *kept
                         : std::make_shared<Lane>(Lane{.pattern = pattern}));
    lanes_.back()->held = waiting.contains(pattern);
  }
  if (held == 0) return;
  for (auto& [first, batch] : sealed_) recharge(batch);
}

void Publisher::handle_published(std::span<const std::uint64_t> first_sequences) {
  for (const std::uint64_t first : first_sequences) {
    const auto found = sealed_.find(first);
    if (found == sealed_.end()) continue;
    Sealed& batch = found->second;
    give_results(std::move(batch.watched), PublishResult::Status::published);
    batch.lane->bytes -= batch.records.size();
    bytes_ -= batch.records.size();
    unacknowledged_messages_ -= batch.count;
    sealed_.erase(found);
  }
}

void Publisher::handle_refused(const wire::RefusedT& refused) {
  const auto after = sealed_.upper_bound(refused.first_sequence);
  if (after == sealed_.begin()) return;
  auto& [first, batch] = *std::prev(after);
  const std::uint64_t from = refused.first_sequence - first;
  if (from >= batch.count || refused.count == 0) return;
  const std::size_t end = std::min<std::size_t>(from + refused.count, batch.count);
  const bool duplicate = refused.cause == wire::RefusalCause::duplicate;
  const std::string reason = protocol::printable(refused.reason);

  const protocol::Selection named(protocol::run_between(from, end));
  std::size_t unreported = named.without(batch.refused).size();
  for (auto at = std::ranges::lower_bound(batch.watched, from, {}, &Watched::index);
       at != batch.watched.end() && at->index < end; ++at) {
    if (at->call.result.status == PublishResult::Status::refused) continue;
    --unreported;
    at->call.result = duplicate ? PublishResult{PublishResult::Status::duplicate}
                                : PublishResult{PublishResult::Status::refused, reason};
    if (at->ask != 0) events_.emplace_back(AskRefused{at->ask, refused.cause, reason});
  }
  if (duplicate) return;
  batch.refused = batch.refused.united(named);
  if (unreported > 0) events_.emplace_back(PublishRefused{unreported, reason});
}

void Publisher::give_results(std::vector<Watched> watched, PublishResult::Status otherwise) {
  Resulted resulted;
  for (Watched& each : watched) {
    if (!each.call.handler) continue;
    PublishResult::Status& status = each.call.result.status;
    // The first message with a duplicate's id is known to be safe only once the frame is answered.
    if (status == PublishResult::Status::unknown ||
        (status == PublishResult::Status::duplicate && otherwise == PublishResult::Status::unknown))
      status = otherwise;
    resulted.calls.push_back(std::move(each.call));
  }
  if (!resulted.calls.empty()) events_.emplace_back(std::move(resulted));
}

void Publisher::give_up() {
  seal();
  for (auto& [first, batch] : sealed_)
    give_results(std::exchange(batch.watched, {}), PublishResult::Status::unknown);
}

bool Publisher::has_output() const {
  return !open_.empty() || (!sealed_.empty() && sealed_.rbegin()->first >= next_to_write_);
}

void Publisher::write(Bytes& out, std::size_t enough) {
  while (out.size() < enough && has_output()) {
    const auto next = sealed_.lower_bound(next_to_write_);
    if (next == sealed_.end()) {
      seal();
      continue;
    }
    auto& [first, batch] = *next;
    wire::PublishT header;
    header.first_sequence = first;
    header.count = batch.count;
    header.retry = std::exchange(batch.written, true);
    protocol::append_frame(out, header, batch.records);
    next_to_write_ = first + batch.count;
  }
}

}  // namespace plait::client

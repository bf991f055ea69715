#include "client/subscriber.hpp"

#include <fmt/format.h>

#include "client/gaps.hpp"
#include "protocol/base/text.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"

namespace plait::client {
namespace {

/// Past this the oldest Unsubscribe that has been written is taken to have arrived.
constexpr std::size_t max_unsubscribes = 1 << 16;

/// Each subscription's share of a frame, in the order of its first target.
std::vector<std::pair<SubscriptionId, protocol::Selection>> shares_of(
    std::span<const wire::Target> targets, const protocol::Selection& present) {
  std::vector<std::pair<SubscriptionId, protocol::Selection>> shares;
  std::map<SubscriptionId, std::size_t> places;
  for (const wire::Target& target : targets) {
    const auto [place, added] = places.try_emplace(target.subscription(), shares.size());
    if (added) shares.emplace_back(target.subscription(), protocol::Selection());
    protocol::Selection& wanted = shares[place->second].second;
    const wire::Run run = target.run();
    if (run.count() == 0 || protocol::end_of(run) > present.end() ||
        (!wanted.empty() && run.first() < wanted.end())) {
      throw protocol::WireError("a delivery's targets are out of order or range");
    }
    wanted.add(run);
  }
  for (const auto& [id, wanted] : shares) {
    if (!present.contains(wanted)) throw protocol::WireError("a delivery lacks a target's message");
  }
  return shares;
}

}  // namespace

void check_subscription(const SubscriptionSpec& spec) {
  protocol::check_pattern(spec.pattern);
  if (!spec.group.empty()) std::ignore = protocol::group_id(spec.group, spec.pattern);
  if (!spec.from.empty()) std::ignore = protocol::Position::parse(spec.from);
  if (!spec.group.empty() && !spec.name.empty())
    throw protocol::InputError("a member of a group cannot have a name");
  if (!spec.group.empty() && spec.latest)
    throw protocol::InputError("a member of a group cannot skip to the latest");
  if (!spec.filter.empty()) std::ignore = protocol::Filter::compile(spec.filter);
}

SubscriptionId Subscriber::subscribe(SubscriptionSpec spec) {
  newest_id_ = SubscriptionId{static_cast<std::uint32_t>(newest_id_) + 1};
  held_.emplace(newest_id_, Held{std::move(spec)});
  ++changes_;
  to_subscribe_.insert(newest_id_);
  return newest_id_;
}

void Subscriber::unsubscribe(SubscriptionId id, std::optional<Position> unread) {
  const auto node = held_.extract(id);
  ++changes_;
  to_subscribe_.erase(id);
  to_pause_.erase(id);
  settlements_.forget(id);
  if (node.empty() || !node.mapped().written) return;
  wire::UnsubscribeT frame{.id = id};
  if (!node.mapped().spec.group.empty()) {
    frame.serial =
        unread ? static_cast<std::uint64_t>(unread->receipt) - earlier_serials_ : received() + 1;
    frame.taken = unread ? static_cast<std::uint32_t>(unread->taken) : 0;
  }
  unsubscribes_.push_back({frame, newest_id_});
  if (unsubscribes_.size() > max_unsubscribes && unsubscribes_written_ > 0) {
    unsubscribes_.pop_front();
    --unsubscribes_written_;
  }
}

bool Subscriber::confirmed(SubscriptionId id) const {
  const auto found = held_.find(id);
  return found != held_.end() && found->second.confirmed;
}

void Subscriber::consume(Receipt receipt) {
  const auto number = static_cast<std::uint64_t>(receipt);
  if (number <= earlier_serials_ + consumed_) return;
  --unfinished_[number - earlier_serials_ - consumed_ - 1];
  skip_finished();
}

void Subscriber::pause(SubscriptionId id, bool paused) {
  const auto found = held_.find(id);
  if (found != held_.end() && std::exchange(found->second.paused, paused) != paused)
    to_pause_.insert(id);
}

void Subscriber::settle(const Message& message, const Settlement& settlement) {
  const Job job = MessageCursor::job_of(message);
  if (job.jobs != nullptr && current(job.jobs->receipt)) settlements_.settle(job, settlement);
}

void Subscriber::resume() {
  settlements_.resume();
  for (const auto& [id, held] : held_) {
    if (!held.received.next.empty()) to_pause_.insert(id);
    if (!held.confirmed) to_subscribe_.insert(id);
  }
  unsubscribes_written_ = 0;
  consumed_due_ = true;
}

void Subscriber::restart(const std::string& reason) {
  for (auto& [id, held] : held_) {
    if (held.finished) continue;
    if (held.paused) to_pause_.insert(id);
    if (held.started && !held.durable) {
      events_.emplace_back(Missed{id, {.cause = GapCause::session_lost, .reason = reason}});
      held.lost_session = held.spec.group.empty() && held.spec.query.empty();
    }
    held.written = held.confirmed = held.may_have_holes = false;
    to_subscribe_.insert(id);
  }
  begin_serials(0);
}

void Subscriber::switch_session(std::uint64_t received) {
  for (auto& [id, held] : held_) {
    held.overlapped = held.spec.group.empty();
    if (held.paused) to_pause_.insert(id);
  }
  begin_serials(received);
}

bool Subscriber::settled() const {
  return std::ranges::all_of(held_, [](const auto& entry) {
    return entry.second.confirmed && entry.second.spec.query.empty();
  });
}

Bytes Subscriber::copies() const {
  Bytes frames;
  for (const auto& [id, held] : held_) {
    wire::SubscribeT subscribe = frame_of(id, held);
    subscribe.skip_retained = true;
    protocol::append_frame(frames, subscribe);
  }
  return frames;
}

void Subscriber::handle_seam(const wire::TransferT& seam) {
  expect_serial(seam.serial);
  take_serial(0);
  ++sessions_;
}

void Subscriber::begin_serials(std::uint64_t received) {
  ++sessions_;
  settlements_.begin_session(received > 0);
  unsubscribes_.clear();
  unsubscribes_written_ = 0;
  earlier_serials_ += this->received();
  unfinished_.clear();
  consumed_ = received;
  last_grouped_ = 0;
  consumed_due_ = false;
}

void Subscriber::handle(wire::SubscribedT& subscribed) {
  while (unsubscribes_written_ > 0 && unsubscribes_.front().newest_then < subscribed.id) {
    unsubscribes_.pop_front();
    --unsubscribes_written_;
  }
  const auto found = held_.find(subscribed.id);
  if (found == held_.end() || (found->second.confirmed && subscribed.error.empty())) return;
  to_subscribe_.erase(subscribed.id);
  found->second.confirmed = found->second.ever_confirmed = found->second.started = true;
  protocol::Position start;
  try {
    if (!subscribed.start.empty()) start = protocol::Position::parse(subscribed.start);
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  found->second.received.complete(start);
  found->second.durable = subscribed.durable;
  found->second.lost_session = false;
  if (std::exchange(found->second.may_have_holes, false)) {
    events_.emplace_back(Missed{subscribed.id,
                                {.cause = GapCause::session_lost,
                                 .reason = "the subscription was still being made again"}});
  }
  if (!subscribed.error.empty()) {
    to_pause_.erase(subscribed.id);
    settlements_.forget(subscribed.id);
    held_.erase(found);
    ++changes_;
  }
  events_.emplace_back(Confirmed{subscribed.id, protocol::printable(subscribed.error),
                                 std::move(subscribed.unreachable), std::move(start),
                                 subscribed.has_history, subscribed.durable});
}

void Subscriber::handle(const wire::EndedT& ended) {
  expect_serial(ended.serial);
  take_serial(0);
  const auto found = held_.find(ended.subscription);
  if (found == held_.end()) return;
  found->second.finished = true;
  events_.emplace_back(Finished{ended.subscription});
}

void Subscriber::handle(wire::DeliverT& deliver, const protocol::Frame& frame, Instant now) {
  expect_serial(deliver.serial);
  if (deliver.tries > 0) return handle_jobs(deliver, frame, now);
  const auto delivery = std::make_shared<const Delivery>(deliver, frame.body, now);
  const Receipt receipt{earlier_serials_ + deliver.serial};
  const protocol::Selection& present = delivery->batch.present();
  const auto first =
      deliver.targets.empty() ? held_.end() : held_.find(deliver.targets.front().subscription());
  const bool grouped = first != held_.end() && !first->second.spec.group.empty();
  if (grouped) last_grouped_ = deliver.serial;
  // Retained and durable messages are outside a publisher's order, and a group's messages go to one
  // member only.
  const bool ordered = !deliver.retained && !delivery->batch.durable() && !grouped;
  std::size_t receipts = 0;
  for (auto& [id, wanted] : shares_of(deliver.targets, present)) {
    const auto found = held_.find(id);
    if (found == held_.end()) continue;
    // A lane reaches brokers at different times, so this one may repeat what the last had. Each
    // subscription has its own marks, as a broker may send them one message in different frames.
    if (ordered && found->second.spec.group.empty())
      wanted = marks_.sort(delivery->batch, wanted, {sessions_}, fmt::underlying(id)).fresh;
    const wire::Place& place = delivery->batch.place();
    protocol::Position& position = found->second.received;
    if (found->second.overlapped && !deliver.retained && position.next.contains(place.log())) {
      const std::uint64_t next = std::max(position.next.at(place.log()), place.first_offset());
      wanted = wanted.within(std::min<std::uint64_t>(next - place.first_offset(), present.end()),
                             present.end());
    }
    if (wanted.empty()) continue;
    found->second.started = true;
    if (found->second.lost_session && !deliver.retained && !delivery->batch.durable())
      found->second.may_have_holes = true;
    if (delivery->batch.durable()) {
      position.pass(place.log(), place.first_offset() + wanted.end());
      if (!deliver.retained && !grouped) wanted = without_retries(id, delivery->batch, wanted);
      if (wanted.empty()) continue;
    }
    events_.emplace_back(Delivered{id, delivery, std::move(wanted), receipt, frame.encoded.size()});
    ++receipts;
  }
  take_serial(receipts);
}

/// A retry at another broker is in two logs. A broker gives only one copy to a subscription, but it
/// does not know what an earlier session has had.
protocol::Selection Subscriber::without_retries(SubscriptionId id, const protocol::Batch& batch,
                                                const protocol::Selection& messages) {
  if (batch.holds_results()) return messages;
  protocol::SequenceSet& had = durable_sequences_[{batch.provenance().publisher(), id}];
  const std::uint64_t base = batch.provenance().first_sequence();
  protocol::Selection fresh = messages.without(had.among(messages, base));
  for (const wire::Run run : fresh.runs())
    had.add(base + run.first(), base + protocol::end_of(run), base + run.first());
  return fresh;
}

/// Jobs come in any order and again for each try, so none is a repeat, and they move no position.
void Subscriber::handle_jobs(wire::DeliverT& deliver, const protocol::Frame& frame, Instant now) {
  const Receipt receipt{earlier_serials_ + deliver.serial};
  last_grouped_ = deliver.serial;
  std::size_t receipts = 0;
  for (auto& [id, wanted] :
       shares_of(deliver.targets, protocol::Selection::from_wire(deliver.present))) {
    const auto found = held_.find(id);
    if (found == held_.end()) continue;
    auto delivery = std::make_shared<Delivery>(deliver, frame.body, now);
    if (found->second.spec.settles) settlements_.handle_jobs(*delivery, id, receipt, wanted);
    events_.emplace_back(
        Delivered{id, std::move(delivery), std::move(wanted), receipt, frame.encoded.size()});
    ++receipts;
  }
  take_serial(receipts);
}

void Subscriber::handle(const wire::GapT& gap) {
  expect_serial(gap.serial);
  take_serial(0);
  if (!held_.contains(gap.subscription)) return;
  events_.emplace_back(Missed{gap.subscription, make_gap(gap.cause, gap.count, gap.origin)});
}

void Subscriber::handle(const wire::BudgetNoticeT& notice) {
  expect_serial(notice.serial);
  take_serial(0);
  if (!held_.contains(notice.subscription)) return;
  events_.emplace_back(
      BudgetChanged{notice.subscription,
                    {notice.origin, notice.met, protocol::from_micros(notice.budget_us),
                     protocol::from_micros(notice.fastest_us)}});
}

void Subscriber::handle(wire::FieldNoticeT& notice) {
  const auto found = held_.find(notice.subscription);
  if (found == held_.end()) return;
  Held& held = found->second;
  if (!notice.unknown.empty() && std::exchange(held.told_unknown, true)) notice.unknown.clear();
  if (notice.unreadable > 0 && std::exchange(held.told_unreadable, true)) notice.unreadable = 0;
  if (!notice.unknown.empty() || notice.unreadable > 0)
    events_.emplace_back(FieldsNoticed{found->first, std::move(notice)});
}

void Subscriber::expect_serial(std::uint64_t serial) const {
  if (serial != received() + 1) {
    throw protocol::WireError(fmt::format("serial {} came after {}", serial, received()));
  }
}

void Subscriber::take_serial(std::size_t receipts) {
  unfinished_.push_back(receipts);
  skip_finished();
}

void Subscriber::skip_finished() {
  while (!unfinished_.empty() && unfinished_.front() == 0) {
    unfinished_.pop_front();
    ++consumed_;
    consumed_due_ = true;
  }
}

bool Subscriber::has_output() const {
  return unsubscribes_written_ < unsubscribes_.size() || !to_subscribe_.empty() ||
         !to_pause_.empty() || settlements_.urgent();
}

void Subscriber::write(Bytes& out, std::size_t enough, Instant now) {
  settlements_.write(out, now);
  while (out.size() < enough && unsubscribes_written_ < unsubscribes_.size()) {
    protocol::append_frame(out, unsubscribes_[unsubscribes_written_++].frame);
  }
  // Credit follows every Unsubscribe, or it could consume messages that one returns to a group.
  if (unsubscribes_written_ == unsubscribes_.size() && std::exchange(consumed_due_, false)) {
    protocol::append_frame(
        out, wire::ConsumedT{.serial = consumed_, .working = std::exchange(working_, false)});
  }
  while (out.size() < enough && !to_subscribe_.empty()) {
    const SubscriptionId id = to_subscribe_.extract(to_subscribe_.begin()).value();
    Held& held = held_.at(id);
    held.written = true;
    protocol::append_frame(out, frame_of(id, held));
  }
  while (out.size() < enough && to_subscribe_.empty() && !to_pause_.empty()) {
    const SubscriptionId id = to_pause_.extract(to_pause_.begin()).value();
    protocol::append_frame(out, wire::PauseT{.id = id, .paused = held_.at(id).paused});
  }
}

wire::SubscribeT Subscriber::frame_of(SubscriptionId id, const Held& held) {
  const SubscriptionSpec& spec = held.spec;
  wire::SubscribeT subscribe{.id = id,
                             .pattern = spec.pattern,
                             .filter = spec.filter,
                             .budget_us = protocol::to_micros(spec.budget),
                             .group = spec.group,
                             .skip_retained = !spec.retained,
                             .query = spec.query,
                             .lateness_ns = spec.lateness.count(),
                             .idle_ns = spec.idle.count(),
                             .from = spec.from,
                             .until_ns = spec.until.time_since_epoch().count(),
                             .name = spec.name,
                             .spread = spec.spread,
                             .latest = spec.latest,
                             .settles = spec.settles};
  // A queue that has been removed since is not to start from there again.
  if (!spec.group.empty() && held.ever_confirmed) subscribe.from.clear();
  if (!spec.query.empty()) subscribe.corrections_ns = spec.corrections.count();
  if (!held.started || !spec.query.empty() || !spec.group.empty()) return subscribe;
  protocol::Position position = held.received;
  if (!held.spec.from.empty() && !position.since)
    position.complete(protocol::Position::parse(held.spec.from));
  subscribe.from = position.text();
  subscribe.resumed = true;
  // Its retained messages are in the logs too.
  subscribe.skip_retained = subscribe.skip_retained || held.durable;
  return subscribe;
}

void Subscriber::write_for_groups(Bytes& out, Instant now) {
  settlements_.write(out, now);
  for (; unsubscribes_written_ < unsubscribes_.size(); ++unsubscribes_written_) {
    const wire::UnsubscribeT& frame = unsubscribes_[unsubscribes_written_].frame;
    if (frame.serial != 0) protocol::append_frame(out, frame);
  }
}

}  // namespace plait::client

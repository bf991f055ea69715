// The marks by which a hub that stands by learns what the serving hub has brought the edge. Both
// get an origin's lane in the same order, so an offset in it means the same at both.
#include "broker/edge/hub/downstream.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

/// A hub asks once its outbox has grown by this much, or has had something for this long.
constexpr std::size_t marks_spacing = 256 * KiB;
constexpr Duration marks_interval = 5min;
/// The serving hub answers only once the edge has caught up, so it keeps few questions open.
constexpr std::size_t max_queries = 16;
constexpr Duration answer_timeout = 30s;
constexpr std::size_t max_passed = 4096;

}  // namespace

void Downstream::handle(const wire::MarksQueryT& query, Instant now) {
  if (!lanes_) return;
  if (lanes_->queries.size() >= max_queries) lanes_->queries.erase(lanes_->queries.begin() + 1);
  const std::optional<CoverCheck> check = CoverCheck::begin(core_, query.standby, now);
  link_.spend((100ns * static_cast<int>(marks_.size())) +
              (check ? 200us * static_cast<int>(core_.summaries.all().size()) : 0us));
  lanes_->queries.push_back({{.round = query.round, .covers = check.has_value()}, check});
}

void Downstream::answer_queries(Instant now) {
  const Outbox& outbox = session_.outbox;
  for (Query& query : lanes_->queries) {
    if (query.check) {
      std::optional<std::vector<std::string>> unsure = query.check->result(core_, now);
      if (!unsure) continue;
      query.answer.unsure = std::move(*unsure);
      query.check.reset();
    }
    if (!query.number) {
      query.number = outbox.last_number();
      for (const auto& [lane, end] : marks_)
        query.answer.marks.emplace_back(lane.origin, lane.lane, end);
    }
    if (query.fence || (outbox.has_unwritten() && outbox.written_number() < *query.number))
      continue;
    lanes_->outbound.extend(query.fence.emplace(), link_.id);
  }
  for (auto& queries = lanes_->queries; !queries.empty(); queries.pop_front()) {
    const Query& query = queries.front();
    if (!query.fence || !lanes_->outbound.passed(*query.fence)) return;
    link_.send(query.answer);
  }
}

void Downstream::rest() {
  resting_ = std::move(lanes_);
  std::map<Incarnation, std::uint64_t> firsts;
  for (const qos::LaneSender* sender : resting_->outbound.senders_to(link_.id)) {
    for (const qos::Parcel& parcel : sender->parcels()) {
      if (parcel.at_stake() == 0 || qos::is_loss_notice(*parcel.batch)) continue;
      const wire::Provenance& provenance = parcel.batch->provenance();
      const std::uint64_t offset = provenance.first_offset() + parcel.wanted.first();
      std::uint64_t& first = firsts.try_emplace(provenance.incarnation(), offset).first->second;
      first = std::min(first, offset);
    }
  }
  resting_->unconsumed = marks_;
  std::erase_if(resting_->unconsumed, [&](const auto& mark) {
    const auto first = firsts.find(mark.first.origin);
    return first == firsts.end() || mark.second <= first->second;
  });
  resting_->outbound.handle_restart(link_.id, Incarnation::none);
}

void Downstream::handle(const wire::MarksT& marks, Instant now) {
  if (lanes_) return;
  asking_ = false;
  if (passed_.size() + marks.marks.size() > max_passed) passed_.clear();
  if (marks.marks.size() > max_passed) throw protocol::WireError("it has too many marks");
  for (const wire::LaneMark& mark : marks.marks) passed_[{mark.origin(), mark.lane()}] = mark.end();
  const auto is_brought = [&](const auto& mark) { return has_passed(mark.first, mark.second); };
  if (resting_ && std::ranges::all_of(resting_->unconsumed, is_brought)) resting_.reset();
  spilled_ = SIZE_MAX;
  prune(now);

  // The serving hub has told of the same gaps, or has brought what this one has lost.
  Outbox& outbox = session_.outbox;
  while (outbox.has_unwritten() && outbox.slots().front().number <= marks.round) {
    const Outbox::Item& first = outbox.slots().front().item;
    if (std::holds_alternative<QueuedDelivery>(first) || outbox.take(now) == nullptr) break;
    outbox.consume(outbox.written(), now);
  }
  asked_bytes_ = outbox.backlog().bytes();
  uncovered_since_ = marks.covers ? never : std::min(uncovered_since_, now);
  ask_at_ = marks.covers
                ? never
                : now + std::clamp<Duration>((now - uncovered_since_) / 2, 1s, marks_interval);
}

bool Downstream::has_passed(qos::LaneKey lane, std::uint64_t end) const {
  const auto mark = passed_.find(lane);
  return mark != passed_.end() && mark->second >= end;
}

void Downstream::prune(Instant now) {
  Outbox& outbox = session_.outbox;
  // Each page that comes back from the store may have more to drop.
  if (std::exchange(spilled_, outbox.backlog().spilled()) > outbox.backlog().spilled()) {
    link_.spend(100ns * static_cast<int>(outbox.slots().size()));
    const auto is_brought = [&](const QueuedDelivery& queued) {
      const wire::Provenance& provenance = queued.arrival.batch->provenance();
      return queued.retained ||
             (!queued.grouped &&
              has_passed({provenance.incarnation(), queued.lane},
                         provenance.first_offset() + queued.arrival.wanted.end()));
    };
    outbox.withdraw(is_brought, now);
  }
}

void Downstream::ask_if_due(bool subscribed, Instant now) {
  const Outbox& outbox = session_.outbox;
  if (link_.link() == nullptr || !subscribed) {
    ask_at_ = never;
    return;
  }
  const std::size_t bytes = outbox.backlog().bytes();
  if (std::exchange(first_question_, false)) ask_at_ = now;
  if (!asking_ && bytes >= asked_bytes_ + std::max(marks_spacing, asked_bytes_ / 4)) ask_at_ = now;
  if (bytes > 0 || resting_) ask_at_ = std::min(ask_at_, now + marks_interval);
  if (now < ask_at_) return;
  asking_ = true;
  ask_at_ = now + answer_timeout;
  link_.send(wire::MarksQueryT{.round = outbox.last_number()});
}

}  // namespace plait::broker::edge

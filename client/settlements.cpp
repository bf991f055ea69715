#include "client/settlements.hpp"

#include "protocol/wire/frame.hpp"

namespace plait::client {
namespace {

/// A connection that has lost a frame is given up within this time of writing it.
constexpr Duration repeat_span = 2 * protocol::client_silence_limit;
/// Past these a lost verdict is not repeated, and its job is tried again.
constexpr std::size_t max_recent_bytes = 1 * MiB;
constexpr std::size_t max_recent_verdicts = 1 << 16;
constexpr std::size_t max_runs_in_frame = 1024;
constexpr std::size_t max_reason_size = 1024;

void add_run(std::vector<wire::JobRun>& runs, const wire::JobRun& run) {
  if (!runs.empty()) {
    wire::JobRun& last = runs.back();
    if (last.log() == run.log() && last.first_offset() + last.count() == run.first_offset()) {
      last = {last.log(), last.first_offset(), last.count() + run.count()};
      return;
    }
  }
  runs.push_back(run);
}

/// Cuts between UTF-8 characters.
std::string shortened_reason(std::string_view reason) {
  std::size_t size = std::min(reason.size(), max_reason_size);
  while (size > 0 && size < reason.size() && (reason[size] & 0xC0) == 0x80) --size;
  return std::string(reason.substr(0, size));
}

void append_settles(Bytes& out, SubscriptionId member, const Settlement& settlement,
                    std::span<const wire::JobRun> runs) {
  const Duration longest = std::numeric_limits<std::uint32_t>::max() * Duration(1ms);
  const auto time =
      std::chrono::ceil<std::chrono::milliseconds>(std::min(settlement.time, longest));
  wire::SettleT frame{.subscription = member,
                      .verdict = settlement.verdict,
                      .reason = settlement.reason,
                      .extend_ms = static_cast<std::uint32_t>(time.count())};
  while (!runs.empty()) {
    const auto some = runs.first(std::min(runs.size(), max_runs_in_frame));
    frame.jobs.assign(some.begin(), some.end());
    protocol::append_frame(out, frame);
    runs = runs.subspan(some.size());
  }
}

}  // namespace

void Settlements::handle_jobs(Delivery& delivery, SubscriptionId member, Receipt receipt,
                              const protocol::Selection& wanted) {
  delivery.jobs = std::make_unique<Jobs>(
      Jobs{member, receipt, std::vector<bool>(wanted.end()), wanted.size(), hold_});
  members_[member].received += wanted.size();
  const wire::Place& place = delivery.batch.place();
  for (const wire::Run run : wanted.runs()) {
    supersede({member, place.log(), place.first_offset() + run.first()},
              {member, place.log(), place.first_offset() + protocol::end_of(run)});
  }
}

void Settlements::supersede(const JobKey& first, const JobKey& end) {
  for (auto* verdicts : {&unwritten_, &recent_}) {
    if (!verdicts->empty() && first < end)
      verdicts->erase(verdicts->lower_bound(first), verdicts->lower_bound(end));
  }
  if (!pending()) written_ = given_;
}

void Settlements::settle(const Job& job, const Settlement& settlement) {
  Jobs& jobs = *job.jobs;
  if (jobs.settled[job.index]) return;
  const JobKey key{jobs.member, job.log, job.offset};
  supersede(key, {jobs.member, job.log, job.offset + 1});
  ++given_;
  if (settlement.verdict == wire::Verdict::done) {
    add_run(done_[jobs.member], {job.log, job.offset, 1});
  } else {
    unwritten_[key] = {{settlement.verdict, shortened_reason(settlement.reason), settlement.time}};
  }
  if (settlement.verdict == wire::Verdict::extended) return;

  jobs.settled[job.index] = true;
  if (--jobs.unsettled == 0) jobs.hold.reset();
  const auto found = members_.find(jobs.member);
  if (found == members_.end()) return;
  Member& member = found->second;
  if (++member.settled == member.received) urgent_ = true;
  if (settlement.verdict != wire::Verdict::returned) return;
  member.returned = true;
  demands_.erase(jobs.member);
}

void Settlements::demand(SubscriptionId id) {
  const auto found = members_.find(id);
  if (found == members_.end()) return;
  Member& member = found->second;
  if (member.demanded == member.received) return;
  if (member.settled == member.received && !member.returned) return;
  member.demanded = member.received;
  demands_.insert(id);
  urgent_ = true;
}

void Settlements::forget(SubscriptionId member) {
  members_.erase(member);
  demands_.erase(member);
}

void Settlements::resume() {
  for (const auto& [id, member] : members_) {
    if (member.received > 0 && member.demanded == member.received) demands_.insert(id);
  }
  unwritten_.merge(recent_);
  repeats_ = !recently_done_.empty();
  urgent_ = repeats_ || !demands_.empty() || pending();
}

void Settlements::begin_session(bool back) {
  Settlements fresh;
  fresh.given_ = fresh.written_ = given_;
  for (const auto& [id, member] : members_) {
    const std::uint64_t received = back ? member.received_in_last_session : 0;
    fresh.members_[id] = {.received = received,
                          .settled = received,
                          .returned = back,
                          .received_in_last_session = member.received};
  }
  *this = std::move(fresh);
}

void Settlements::write(Bytes& out, Instant now) {
  if (std::exchange(repeats_, false)) {
    for (const Written& written : recently_done_) out += written.frames;
  }
  if (!done_.empty()) write_done(out, now);
  if (!unwritten_.empty()) write_others(out, now);
  for (const SubscriptionId id : std::exchange(demands_, {})) {
    protocol::append_frame(out,
                           wire::DemandT{.subscription = id, .received = members_.at(id).demanded});
  }
  urgent_ = false;
  written_ = given_;
}

void Settlements::write_done(Bytes& out, Instant now) {
  Bytes frames;
  for (auto& [member, runs] : std::exchange(done_, {})) {
    std::ranges::sort(
        runs, {}, [](const wire::JobRun& run) { return std::pair(run.log(), run.first_offset()); });
    std::vector<wire::JobRun> joined;
    for (const wire::JobRun& run : runs) add_run(joined, run);
    append_settles(frames, member, {}, joined);
  }
  out += frames;
  recent_bytes_ += frames.size();
  recently_done_.push_back({now, std::move(frames)});
  while (recently_done_.size() > 1 &&
         (recent_bytes_ > max_recent_bytes || recently_done_.front().at + repeat_span < now)) {
    recent_bytes_ -= recently_done_.front().frames.size();
    recently_done_.pop_front();
  }
}

void Settlements::write_others(Bytes& out, Instant now) {
  if (now >= sweep_at_) {
    std::erase_if(recent_,
                  [&](const auto& entry) { return entry.second.written_at + repeat_span < now; });
    sweep_at_ = now + 1s;
  }
  for (auto at = unwritten_.begin(); at != unwritten_.end();) {
    const SubscriptionId member = std::get<SubscriptionId>(at->first);
    const Settlement& settlement = at->second.settlement;
    std::vector<wire::JobRun> runs;
    for (; at != unwritten_.end(); ++at) {
      const auto& [id, log, offset] = at->first;
      if (id != member || at->second.settlement != settlement) break;
      add_run(runs, {log, offset, 1});
      at->second.written_at = now;
    }
    append_settles(out, member, settlement, runs);
  }
  if (recent_.size() + unwritten_.size() > max_recent_verdicts) recent_.clear();
  recent_.merge(unwritten_);
  unwritten_.clear();
}

}  // namespace plait::client

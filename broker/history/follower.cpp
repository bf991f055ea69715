#include "broker/history/follower.hpp"

#include "protocol/topic.hpp"

namespace plait::broker::history {
namespace {

/// For each publisher and policy.
constexpr std::size_t max_stays = 64;
constexpr std::size_t publishers_remembered = 2048;
/// More messages than a rollback loses, so offsets this far apart are of different runs.
constexpr std::uint64_t beyond_any_run = 1ULL << 32U;

protocol::Selection matching(const protocol::Batch& batch, const protocol::Selection& messages,
                             std::string_view pattern) {
  protocol::Selection matched;
  messages.for_each([&](std::size_t index) {
    if (protocol::matches(pattern, batch.message(index).topic))
      matched.add(protocol::run_of(index));
  });
  return matched;
}

}  // namespace

void Cursor::move_to(std::uint64_t offset) {
  if (next && offset >= *next + protocol::least_offset_jump)
    earlier = std::max<std::uint64_t>(*next, 1);
  next = offset;
}

void Cursor::move_back(std::uint64_t offset) {
  if (next > offset) reached = next.value_or(0);
  next = offset;
  earlier = 0;
}

bool Cursor::knows_fork_better(std::uint64_t fork) const {
  return earlier > fork || (earlier != 0 && next > fork + beyond_any_run);
}

wire::Run Follower::take_live(Incarnation sender, const protocol::Batch& batch, wire::Run run,
                              bool has_room) {
  const auto found = cursors.find(batch.place().log());
  if (found == cursors.end()) return {};
  Cursor& cursor = found->second;
  const std::uint64_t base = batch.place().first_offset();
  const std::uint64_t end = base + protocol::end_of(run);
  const std::uint64_t next = cursor.next.value_or(0);
  if (end <= next && cursor.live != Incarnation::none) return {};
  if (cursor.live != sender || !has_room || paused) {
    cursor.live = Incarnation::none;
    cursor.passed_over[sender] = std::max(cursor.passed_over[sender], end);
    return {};
  }
  cursor.move_to(end);
  return protocol::run_between(std::max(next, base + run.first()) - base, protocol::end_of(run));
}

void Follower::watch_stays() {
  if (!stays) stays = std::make_unique<decltype(stays)::element_type>(publishers_remembered);
}

std::optional<Stop> Follower::stop_for(const protocol::Batch& batch, std::uint64_t stay_first) {
  if (!stays || stay_first <= qos::resent_stay || batch.holds_results()) return std::nullopt;
  const LogId log = batch.place().log();
  const wire::Provenance& provenance = batch.provenance();
  Stop stop{provenance.publisher(), provenance.first_sequence(), batch.taken(), false};
  const std::uint64_t policy = policies[log].hash;
  for (const Stay& stay : (*stays)[stop.publisher]) {
    if (stay.policy != policy) continue;
    if (stay.log == log && stay.stay_first == stay_first) return std::nullopt;
    stop.seamless = stop.seamless || (stay.first < stay_first && stay_first <= stay.cover.end());
  }
  return stop;
}

bool Follower::may_overtake(const protocol::Batch& batch, std::uint64_t stay_first) {
  return stop_for(batch, stay_first) && std::ranges::any_of(cursors, [&](const auto& entry) {
           return entry.first != batch.place().log() && entry.second.has_more();
         });
}

protocol::Selection Follower::without_retries(const protocol::Batch& batch, const qos::Stay& stay,
                                              wire::Run run) {
  protocol::Selection fresh(run);
  if (batch.holds_results()) watch_stays();
  if (!stays || run.count() == 0) return fresh;
  const LogId log = batch.place().log();
  const std::uint64_t policy = policies[log].hash;
  const std::uint64_t base = batch.provenance().first_sequence();
  std::vector<Stay>& known = (*stays)[batch.provenance().publisher()];
  Stay* own = nullptr;
  for (Stay& other : known) {
    if (other.log == log && other.stay_first == stay.first_sequence) {
      own = &other;
    } else if (other.log != log ? other.exact || other.policy == policy : batch.holds_results()) {
      protocol::Selection repeats = other.cover.among(fresh, base);
      if (repeats.empty()) continue;
      if (other.policy != policy) repeats = matching(batch, repeats, policies[other.log].pattern);
      fresh = fresh.without(repeats);
    }
  }
  if (own == nullptr) {
    if (std::cmp_equal(std::ranges::count(known, policy, &Stay::policy), max_stays))
      known.erase(std::ranges::find(known, policy, &Stay::policy));
    own = &known.emplace_back(Stay{log, policy, stay.first_sequence, base + run.first()});
  }
  own->exact = own->exact && stay.hole_end != 0;
  own->cover.add(base + run.first(), base + protocol::end_of(run), stay.hole_end);
  return fresh;
}

bool Follower::seeks_start() const {
  return starting && !saving && began && !start.approximate && !replay.until && !replay.resumed &&
         replay.from.next.empty();
}

bool Follower::behind() const {
  return std::ranges::any_of(cursors, [](const auto& entry) { return entry.second.behind(); });
}

void Follower::add_to(Headway& headway) const {
  for (const auto& [log, cursor] : cursors) {
    ++headway.logs;
    headway.total += cursor.searched + cursor.left;
    headway.read += cursor.searched + (cursor.caught_up ? cursor.left : 0);
    if (cursor.stranded && cursor.behind()) headway.stranded.insert(cursor.origin);
  }
}

protocol::Position Follower::position() const {
  const protocol::Position& first = start.since ? start : replay.from;
  protocol::Position position{.since = first.since, .approximate = first.approximate};
  for (const auto& [log, cursor] : cursors) {
    if (cursor.next && *cursor.next < cursor.reached) position.pass(log, cursor.reached);
    if (cursor.earlier != 0) position.pass(log, cursor.earlier);
    if (cursor.next) position.pass(log, *cursor.next);
  }
  position.complete(first);
  return position;
}

}  // namespace plait::broker::history

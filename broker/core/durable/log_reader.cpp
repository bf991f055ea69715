#include "broker/core/durable/log_reader.hpp"

#include "protocol/topic.hpp"

namespace plait::broker::durable {
namespace {

/// Producer epochs that are remembered for each publisher and policy.
constexpr std::size_t max_epochs = 64;
constexpr std::size_t publishers_remembered = 2048;
constexpr std::size_t ids_remembered = 25'000;
/// More messages than a rollback loses, so offsets this far apart are of different incarnations.
constexpr std::uint64_t beyond_any_incarnation = 1ULL << 32U;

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
  return earlier > fork || (earlier != 0 && next > fork + beyond_any_incarnation);
}

wire::Run LogReader::take_live(Incarnation sender, const protocol::Batch& batch, wire::Run run,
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

void LogReader::watch_epochs() {
  if (!epochs) epochs = std::make_unique<decltype(epochs)::element_type>(publishers_remembered);
}

std::optional<Stop> LogReader::stop_for(const protocol::Batch& batch, std::uint64_t epoch_first) {
  if (!epochs || epoch_first <= qos::resent_epoch || batch.holds_results()) return std::nullopt;
  const LogId log = batch.place().log();
  const wire::Provenance& provenance = batch.provenance();
  Stop stop{provenance.publisher(), provenance.first_sequence(), batch.taken(), false};
  const std::uint64_t policy = policies[log].hash;
  for (const ProducerEpoch& epoch : (*epochs)[stop.publisher]) {
    if (epoch.policy != policy) continue;
    if (epoch.log == log && epoch.epoch_first == epoch_first) return std::nullopt;
    stop.seamless =
        stop.seamless || (epoch.first < epoch_first && epoch_first <= epoch.sequences.end());
  }
  return stop;
}

bool LogReader::may_overtake(const protocol::Batch& batch, std::uint64_t epoch_first) {
  return stop_for(batch, epoch_first) && std::ranges::any_of(cursors, [&](const auto& entry) {
           return entry.first != batch.place().log() && entry.second.has_more();
         });
}

protocol::Selection LogReader::without_retries(const protocol::Batch& batch,
                                               const qos::ProducerEpoch& epoch, wire::Run run) {
  protocol::Selection fresh(run);
  if (batch.holds_results()) watch_epochs();
  if (!epochs || run.count() == 0) return fresh;
  const LogId log = batch.place().log();
  const std::uint64_t policy = policies[log].hash;
  const std::uint64_t base = batch.provenance().first_sequence();
  std::vector<ProducerEpoch>& known = (*epochs)[batch.provenance().publisher()];
  ProducerEpoch* own = nullptr;
  for (ProducerEpoch& other : known) {
    if (other.log == log && other.epoch_first == epoch.first_sequence) {
      own = &other;
    } else if (other.log != log ? other.exact || other.policy == policy : batch.holds_results()) {
      protocol::Selection seen = other.sequences.among(fresh, base);
      if (seen.empty()) continue;
      if (other.policy != policy) seen = matching(batch, seen, policies[other.log].pattern);
      fresh = fresh.without(seen);
    }
  }
  if (own == nullptr) {
    if (std::cmp_equal(std::ranges::count(known, policy, &ProducerEpoch::policy), max_epochs))
      known.erase(std::ranges::find(known, policy, &ProducerEpoch::policy));
    own = &known.emplace_back(ProducerEpoch{log, policy, epoch.first_sequence, base + run.first()});
  }
  own->exact = own->exact && epoch.hole_end != 0;
  own->sequences.add(base + run.first(), base + protocol::end_of(run), epoch.hole_end);
  if (!batch.has_properties() || batch.holds_results()) return fresh;
  return fresh.without(duplicates_among(batch, fresh));
}

protocol::Selection LogReader::duplicates_among(const protocol::Batch& batch,
                                                const protocol::Selection& messages) {
  protocol::Selection duplicates;
  messages.for_each([&](std::size_t index) {
    const std::optional<store::IdDigest> digest = store::id_digest(batch.message(index));
    if (!digest) return;
    if (!ids) ids = std::make_unique<decltype(ids)::element_type>(ids_remembered);
    LogId& first = (*ids)[*digest];
    if (first == LogId::none) first = batch.place().log();
    if (first != batch.place().log()) duplicates.add(protocol::run_of(index));
  });
  return duplicates;
}

bool LogReader::seeks_start() const {
  return starting && !saving && began && !start.approximate && !replay.until && !replay.resumed &&
         replay.from.next.empty();
}

bool LogReader::behind() const {
  return std::ranges::any_of(cursors, [](const auto& entry) { return entry.second.behind(); });
}

protocol::Position LogReader::position() const {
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

}  // namespace plait::broker::durable

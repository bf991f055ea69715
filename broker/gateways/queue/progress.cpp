#include "broker/gateways/queue/progress.hpp"

namespace plait::broker::queue {
namespace {

/// Of the finished ranges below a log's floor, which matter to other filters' readers.
constexpr std::ptrdiff_t max_old_ranges = 1024;

}  // namespace

void Progress::handle_start(const protocol::Position& start) {
  floor_.complete(start);
  read_.complete(start);
}

/// A longer hole than `least_offset_jump` may hold another branch of the log, still to be read.
void Progress::handle_read(const wire::JobRun& jobs) {
  Log& log = logs_[jobs.log()];
  const std::uint64_t first = jobs.first_offset();
  const auto known = read_.next.find(jobs.log());
  std::uint64_t from = first;
  if (known != read_.next.end() && first - known->second < protocol::least_offset_jump)
    from = known->second;
  finish(jobs.log(), from, first - from);
  if (log.read.empty() || log.read.back().second != from) log.read.emplace_back(from, from);
  log.read.back().second = first + jobs.count();
  read_.pass(jobs.log(), first + jobs.count());
}

void Progress::handle_caught_up(const protocol::Position& position) {
  floor();
  if (std::ranges::all_of(logs_, [](const auto& entry) { return entry.second.read.empty(); }))
    floor_ = position;
}

Progress::Ranges::const_iterator Progress::first_after(const Ranges& ranges, std::uint64_t offset) {
  const auto next = ranges.upper_bound(offset);
  return next != ranges.begin() && std::prev(next)->second > offset ? std::prev(next) : next;
}

void Progress::finish(LogId log, std::uint64_t first, std::uint64_t count) {
  if (count == 0) return;
  Ranges& done = logs_[log].done;
  auto range = done.upper_bound(first);
  if (range != done.begin() && std::prev(range)->second >= first) {
    --range;
  } else {
    range = done.emplace_hint(range, first, first);
  }
  range->second = std::max(range->second, first + count);
  for (auto next = std::next(range); next != done.end() && next->first <= range->second;
       next = done.erase(next))
    range->second = std::max(range->second, next->second);
}

void Progress::merge(std::span<const stored::Stretch> done) {
  for (const stored::Stretch& each : done)
    finish(each.log(), each.first(), std::max(each.first(), each.end()) - each.first());
}

void Progress::forget(const std::function<bool(LogId)>& exists) {
  floor();
  std::erase_if(
      logs_, [&](const auto& entry) { return entry.second.read.empty() && !exists(entry.first); });
}

protocol::Selection Progress::finished_among(const wire::Place& place,
                                             const protocol::Selection& messages) const {
  const auto log = logs_.find(place.log());
  if (log == logs_.end() || messages.empty()) return {};
  const std::uint64_t base = place.first_offset();
  const std::uint64_t end = base + messages.end();
  protocol::Selection finished;
  const Ranges& done = log->second.done;
  for (auto at = first_after(done, base); at != done.end() && at->first < end; ++at) {
    finished.add(
        protocol::run_between(std::max(base, at->first) - base, std::min(end, at->second) - base));
  }
  return finished.shared_with(messages);
}

const protocol::Position& Progress::floor() {
  for (auto& [id, log] : logs_) {
    for (; !log.read.empty(); log.read.pop_front()) {
      auto& [first, end] = log.read.front();
      if (const auto done = first_after(log.done, first);
          done != log.done.end() && done->first <= first)
        first = std::min(end, done->second);
      floor_.pass(id, first);
      if (first < end) break;
    }
    const auto floor = floor_.next.find(id);
    if (floor == floor_.next.end()) continue;
    const auto kept = first_after(log.done, floor->second);
    for (auto old = std::distance(log.done.cbegin(), kept); old > max_old_ranges; --old)
      log.done.erase(log.done.begin());
  }
  return floor_;
}

std::vector<stored::Stretch> Progress::done(std::size_t most) const {
  std::vector<stored::Stretch> done;
  for (const auto& [id, log] : logs_) {
    auto range = log.done.begin();
    for (std::size_t count = 0; count < most && range != log.done.end(); ++count, ++range)
      done.emplace_back(id, range->first, range->second);
  }
  return done;
}

}  // namespace plait::broker::queue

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

void Progress::finish(LogId log, std::uint64_t first, std::uint64_t count) {
  if (count > 0) queues::add_offsets(logs_[log].done, first, count);
}

protocol::Selection Progress::finished_among(const wire::Place& place,
                                             const protocol::Selection& messages) const {
  const auto log = logs_.find(place.log());
  if (log == logs_.end()) return {};
  return queues::offsets_among(log->second.done, place.first_offset(), messages);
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

const protocol::Position& Progress::floor() {
  for (auto& [id, log] : logs_) {
    for (; !log.read.empty(); log.read.pop_front()) {
      auto& [first, end] = log.read.front();
      if (const auto done = queues::first_after(log.done, first);
          done != log.done.end() && done->first <= first)
        first = std::min(end, done->second);
      floor_.pass(id, first);
      if (first < end) break;
    }
    const auto floor = floor_.next.find(id);
    if (floor == floor_.next.end()) continue;
    const auto kept = queues::first_after(log.done, floor->second);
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

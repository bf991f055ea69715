#include "query_layer/operators/sorter.hpp"

#include <ranges>

namespace plait::query_layer {
namespace {

constexpr std::size_t largest_buffer = 8 * MiB;
/// The merge reads this share of a buffer from each run at a time, which limits the runs.
constexpr std::size_t reads_per_buffer = 256;

}  // namespace

Sorter::Sorter(std::size_t memory_limit, OpenSpill open_spill)
    : memory_limit_(memory_limit),
      buffer_limit_(open_spill ? std::min(largest_buffer, memory_limit / 4) : memory_limit / 2),
      open_spill_(std::move(open_spill)) {}

void Sorter::add(Key key, EventTime time, ByteView record) {
  items_.push_back(
      {{key.first, key.second, time.time_since_epoch().count(), record.size()}, buffer_.size()});
  buffer_ += record;
  if (buffer_.size() + (items_.size() * sizeof(Item)) > buffer_limit_) spill();
}

Bytes Sorter::make_run() {
  const auto key_of = [](const Item& item) { return std::pair(item.head.key(), item.offset); };
  if (!std::ranges::is_sorted(items_, {}, key_of)) std::ranges::sort(items_, {}, key_of);
  std::int64_t least = INT64_MAX;
  for (Item& item : items_ | std::views::reverse)
    item.head.time = least = std::min(least, item.head.time);
  Bytes run;
  run.reserve(buffer_.size() + (items_.size() * sizeof(Head)));
  for (const Item& item : items_) {
    protocol::store(run, item.head);
    run.append(buffer_, item.offset, item.head.size);
  }
  items_.clear();
  buffer_.clear();
  return run;
}

void Sorter::spill() {
  if (!open_spill_ || (runs_.size() + 1) * (buffer_limit_ / reads_per_buffer) > memory_limit_)
    throw OutOfMemory();
  if (!file_) file_ = open_spill_();
  const Bytes run = make_run();
  file_->append(run);
  const std::uint64_t offset = runs_.empty() ? 0 : runs_.back().end;
  runs_.push_back({offset, offset + run.size()});
}

void Sorter::finish() {
  runs_.push_back({.window = make_run()});
  Bytes().swap(buffer_);
  items_.shrink_to_fit();
  for (std::size_t index = 0; index < runs_.size(); ++index) {
    if (read_next(runs_[index])) heap_.emplace_back(runs_[index].head.key(), index);
  }
  std::ranges::make_heap(heap_, std::greater());
}

bool Sorter::read_next(Run& run) {
  run.at += run.head.size;
  if (run.at == run.window.size() && run.offset == run.end) {
    Bytes().swap(run.window);
    return false;
  }
  fill(run, sizeof(Head));
  run.head = protocol::load<Head>(ByteView(run.window).substr(run.at));
  run.at += sizeof(Head);
  fill(run, run.head.size);
  return true;
}

void Sorter::fill(Run& run, std::size_t size) {
  if (run.window.size() - run.at >= size) return;
  run.window.erase(0, std::exchange(run.at, 0));
  const std::size_t more = std::min(
      std::max(size, buffer_limit_ / reads_per_buffer) - run.window.size(), run.end - run.offset);
  file_->read(run.offset, more, run.window);
  run.offset += more;
}

ByteView Sorter::record() const {
  const Run& run = runs_[heap_.front().second];
  return ByteView(run.window).substr(run.at, run.head.size);
}

void Sorter::pop() {
  std::ranges::pop_heap(heap_, std::greater());
  if (Run& run = runs_[heap_.back().second]; read_next(run)) {
    heap_.back().first = run.head.key();
    std::ranges::push_heap(heap_, std::greater());
  } else {
    heap_.pop_back();
  }
  if (heap_.empty()) file_.reset();
}

EventTime Sorter::least_time() const {
  EventTime least = end_of_time;
  for (const auto& [key, index] : heap_)
    least = std::min(least, EventTime(Micros(runs_[index].head.time)));
  return least;
}

std::size_t Sorter::bytes() const {
  std::size_t bytes = buffer_.size() + (items_.size() * sizeof(Item));
  for (const Run& run : runs_) bytes += sizeof run + run.window.size();
  return bytes;
}

}  // namespace plait::query_layer

#include "query_layer/operators/leeway.hpp"

namespace plait::query_layer {
namespace {

/// Readings of one clock differ by their messages' delays.
constexpr Duration same_clock = 1s;

}  // namespace

void Leeway::handle_outlook(const Outlook& outlook, EventTime reached) {
  if (outlook.catching_up != outlook_.catching_up) {
    held_at_ = outlook.catching_up ? std::optional(reached) : std::nullopt;
    held_bytes_ = 0;
  }
  outlook_ = outlook;
}

void Leeway::note_clock(WallTime clock, Instant now) {
  if (outlook_.catching_up) return;
  if (slowest_clock_ != WallTime::max()) slowest_clock_ += now - now_;
  now_ = now;
  if (clock - same_clock > slowest_clock_ && now - slowest_read_ <= corrections_) return;
  slowest_clock_ = clock;
  slowest_read_ = now;
}

Micros Leeway::reach(EventTime reached) const {
  if (outlook_.catching_up) return eternity;
  if (corrections_ == 0s) return {};
  const Micros lead =
      reached == end_of_time ? Micros(0) : reached - std::chrono::floor<Micros>(slowest_clock_);
  return std::chrono::floor<Micros>(corrections_) + std::max(lead, Micros(0));
}

Progress Leeway::apply_to(Progress progress) const {
  progress.reach = reach(progress.watermark);
  progress.watermark = watermark(progress.watermark);
  progress.arrived_until = outlook_.catching_up ? WallTime() : WallTime::max();
  progress.allowance = outlook_.allowance;
  progress.partial = outlook_.partial;
  return progress;
}

void Leeway::save(CellWriter& out) const {
  out.count(outlook_.allowance);
  out.flag(outlook_.catching_up);
  out.flag(outlook_.partial);
  out.flag(held_at_.has_value());
  if (held_at_) out.time(*held_at_);
  out.count(held_bytes_);
  out.moment(slowest_clock_);
  for (const Instant instant : {slowest_read_, now_}) out.count(instant.time_since_epoch().count());
}

void Leeway::restore(CellReader& in) {
  outlook_ = {in.count(), in.flag(), in.flag()};
  if (in.flag()) held_at_ = in.time();
  held_bytes_ = in.count();
  slowest_clock_ = in.moment();
  for (Instant* instant : {&slowest_read_, &now_}) *instant = Instant(Duration(in.count()));
}

}  // namespace plait::query_layer

#include "broker/restart/run_history.hpp"

#include "protocol/packing.hpp"

namespace plait::broker::restart {
namespace {

constexpr std::string_view runs_key = "runs";
constexpr std::size_t runs_kept = 32;

}  // namespace

RunHistory::RunHistory(const overlay::Self& self, store::Storage& storage, history::LogStates& logs)
    : self_(self), storage_(storage), logs_(logs) {
  if (const Bytes value = storage.take_saved(runs_key)[""]; !value.empty()) {
    auto saved = protocol::unpack<stored::PastRunsT>(value);
    runs_ = std::move(saved.runs);
    if (!runs_.empty() && saved.began_ns >= 0)
      last_start_.emplace(runs_.back().run(), saved.began_ns);
  }
  // Each save also writes the clock, so its last reading is how far the last run came.
  const std::int64_t loaded = storage.clock().loaded().time_since_epoch().count();
  if (!runs_.empty()) runs_.back() = {runs_.back().run(), loaded};
  // A copy of another broker's store has its id and its runs.
  inherited_ = std::erase_if(runs_, [&](const stored::PastRun& each) {
                 return !protocol::is_run_of(self.id, each.run());
               }) > 0;
  if (runs_.size() > runs_kept) runs_.erase(runs_.begin(), runs_.end() - runs_kept);
  save();
}

std::vector<Incarnation> RunHistory::runs() const {
  std::vector<Incarnation> all;
  std::ranges::transform(runs_, std::back_inserter(all), &stored::PastRun::run);
  all.push_back(self_.incarnation);
  return all;
}

void RunHistory::check(const wire::Sighting& sighting) {
  const std::int64_t time = sighting.time_ns();
  if (sighting.store() != storage_.id() || sighting.run() == self_.incarnation || time == 0 ||
      !protocol::is_run_of(self_.id, sighting.run()))
    return;
  const auto known = std::ranges::find(runs_, sighting.run(), &stored::PastRun::run);
  if (known != runs_.end()) {
    if (time <= known->time_ns()) return;
    runs_.erase(known);
  } else if ((runs_.size() >= runs_kept && time <= runs_.front().time_ns()) ||
             std::ranges::count(runs_, time, &stored::PastRun::time_ns) > 0) {
    // It is too old to be listed, or died before its first commit with the time that it found.
    return;
  }
  storage_.note_rolled_back();
  // The next start will not take it for news.
  runs_.emplace_back(sighting.run(), time);
  save();
}

void RunHistory::measure_time_off(const wire::Sighting& sighting, Instant running_since,
                                  Instant now) {
  if (!last_start_ || sighting.run() != last_start_->run()) return;
  const store::StoreTime began(Duration(last_start_->time_ns()));
  const store::StoreTime sighted(Duration(sighting.time_ns()));
  const store::StoreTime present = storage_.clock().at(now);
  if (sighted > present) return;
  const Duration off = (now - running_since) - (present - began);
  // Other brokers' clocks have counted the time since the sighting, and may be a little fast.
  logs_.note_time_off(off - (off + (present - std::max(sighted, began))) / 1000);
}

void RunHistory::save() {
  stored::PastRunsT record{
      .runs = runs_,
      .began_ns = storage_.clock().at(self_.started.steady).time_since_epoch().count()};
  record.runs.emplace_back(self_.incarnation, 0);
  storage_.put(std::string(runs_key), protocol::pack(record));
}

}  // namespace plait::broker::restart

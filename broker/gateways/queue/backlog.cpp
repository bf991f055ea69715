#include "broker/gateways/queue/backlog.hpp"

#include "protocol/properties.hpp"
#include "protocol/refusal.hpp"

namespace plait::broker::queue {
namespace {

/// What each part reads ahead.
constexpr std::size_t max_ready = 4096;
constexpr std::size_t max_ready_bytes = 1 * MiB;
/// While this many wait for another try or for the dead letters, no new ones are read.
constexpr std::size_t max_aside = 65'536;
constexpr std::size_t max_aside_bytes = 64 * MiB;

/// A backlog that lasts for less is not worth counting.
constexpr Duration counting_delay = 250ms;
constexpr Duration counting_pause = 10s;

protocol::Position position_in(const std::string& text) {
  return text.empty() ? protocol::Position() : protocol::Position::parse(text);
}

std::shared_ptr<const Parcel> parcel_of(const protocol::BatchPtr& batch, Instant born,
                                        qos::Trail trail, std::size_t jobs, qos::Memory& memory) {
  constexpr std::size_t job_size = sizeof(Backlog::Jobs::value_type) + (6 * sizeof(void*));
  return std::make_shared<const Parcel>(
      Parcel{batch, born, std::move(trail), {memory, batch, jobs * job_size}});
}

protocol::Selection done_at_edge(const qos::Arrival& arrival, GroupId group) {
  protocol::Selection done;
  if (arrival.batch->edge().empty() || !arrival.batch->has_properties()) return done;
  arrival.wanted.for_each([&](std::size_t index) {
    const ByteView properties = arrival.batch->message(index).properties;
    for (ByteView groups = protocol::decode_properties(properties).done_by.value_or("");
         groups.size() >= sizeof group; groups.remove_prefix(sizeof group)) {
      if (protocol::load<GroupId>(groups) == group) return done.add(protocol::run_of(index));
    }
  });
  return done;
}

}  // namespace

Backlog::Backlog(const queues::Definition& definition, const stored::QueueStateT& state, Open open,
                 qos::Memory& memory, Instant now)
    : group_(protocol::group_id(definition.group, definition.pattern)),
      pattern_(definition.pattern),
      from_(definition.from),
      open_(std::move(open)),
      memory_(memory) {
  if (!state.start.empty()) start_ = protocol::Position::parse(state.start);
  for (const stored::QueuePartT& part : state.parts)
    add_part(part.filter, position_in(part.position), now);
  merge(state, {});
}

void Backlog::add_part(const std::string& filter, const protocol::Position& start, Instant now) {
  auto compiled = filter.empty() ? nullptr : protocol::Filter::compile(filter);
  parts_.push_back({Part(filter, start, open_(filter, start, now))});
  census_.reset();
  filters_.add(pattern_, std::move(compiled));
}

std::optional<std::size_t> Backlog::part_for(const std::string& filter, Instant now) {
  const auto found =
      std::ranges::find(parts_, filter, [](const Lines& each) { return each.part.filter(); });
  if (found != parts_.end()) return static_cast<std::size_t>(found - parts_.begin());
  if (parts_.size() == max_parts) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the work queue has its limit of {} filters", max_parts));
  }
  if (!start_ && !parts_.empty()) return std::nullopt;
  // Nothing has escaped a part without a filter.
  const auto unfiltered =
      std::ranges::find(parts_, "", [](const Lines& each) { return each.part.filter(); });
  add_part(filter,
           unfiltered != parts_.end() ? unfiltered->part.progress().floor()
                                      : start_.value_or(position_in(from_)),
           now);
  return parts_.size() - 1;
}

std::size_t Backlog::ready(std::size_t part) const {
  const auto& [suspects, retries, fresh] = parts_[part].lines;
  return suspects.size() + retries.size() + fresh.size();
}

bool Backlog::wants_more(std::size_t part) {
  for (const Line line : {Line::suspects, Line::retries, Line::fresh}) front(part, line);
  return aside_ < max_aside && aside_bytes_ < max_aside_bytes &&
         ready(part) < (memory_.tight() ? 1 : max_ready) && parts_[part].bytes < max_ready_bytes;
}

std::vector<wire::GapT> Backlog::read(Instant now) {
  std::vector<wire::GapT> gaps;
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    while (auto item = wants_more(index) ? part(index).take(now) : std::nullopt) {
      if (const auto* arrival = std::get_if<qos::Arrival>(&*item)) {
        admit(index, *arrival);
      } else {
        gaps.push_back(std::get<wire::GapT>(std::move(*item)));
        // What was counted may be gone.
        census_.reset();
      }
    }
  }
  return gaps;
}

Backlog::Sorted Backlog::sort(const qos::Arrival& arrival) {
  const wire::Place& place = arrival.batch->place();
  if (parts_.size() == 1)
    return {arrival.wanted, part(0).progress().finished_among(place, arrival.wanted)};
  Sorted sorted;
  routing::Matches matches(filters_);
  matcher_.match(*arrival.batch, arrival.wanted, {&matches});
  for (const routing::Hit& hit : matches.hits()) {
    sorted.wanted.add(hit.run);
    sorted.finished = sorted.finished.united(
        part(hit.id).progress().finished_among(place, protocol::Selection(hit.run)));
  }
  return sorted;
}

void Backlog::admit(std::size_t part, const qos::Arrival& arrival) {
  const protocol::Batch& batch = *arrival.batch;
  const wire::Place& place = batch.place();
  const protocol::Selection finished = sort(arrival).finished.united(done_at_edge(arrival, group_));
  for (const wire::Run run : finished.runs())
    parts_[part].part.progress().finish(queues::jobs_at(place, run));
  const protocol::Selection wanted = arrival.wanted.without(finished);
  const auto parcel = parcel_of(arrival.batch, arrival.born, arrival.trail, wanted.size(), memory_);
  auto hint = jobs_.lower_bound({place.log(), place.first_offset()});
  wanted.for_each([&](std::size_t index) {
    const JobId id{place.log(), place.first_offset() + index};
    const auto at = jobs_.try_emplace(hint, id);
    hint = std::next(at);
    Job& job = at->second;
    if (!job.parcel) {
      job.parcel = parcel;
      job.order = admitted_;
      job.size =
          static_cast<std::uint32_t>(batch.size_of(protocol::Selection(protocol::run_of(index))));
      if (const auto earlier = earlier_tries_.extract(id)) job.tries = earlier.mapped();
    }
    if (std::ranges::count(job.parts, part) > 0) return;
    job.parts.push_back(static_cast<std::uint16_t>(part));
    if (job.state == Job::State::ready) queue_up(part, id, job, Line::fresh);
  });
  ++admitted_;
}

bool Backlog::finish_repeats() {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    for (const wire::JobRun& messages : part(index).take_repeats())
      repeats_.push_back({index, messages, admitted_});
  }
  if (repeats_.empty()) return false;
  std::uint64_t oldest = admitted_;
  for (const auto& [id, job] : jobs_) oldest = std::min(oldest, job.order);
  if (oldest < repeats_.front().order) return false;
  for (; !repeats_.empty() && repeats_.front().order <= oldest; repeats_.pop_front())
    part(repeats_.front().part).progress().finish(repeats_.front().messages);
  return true;
}

void Backlog::queue_up(std::size_t part, JobId id, const Job& job, Line line) {
  if (job.company != Job::any_company) line = Line::suspects;
  parts_[part].lines.at(static_cast<std::size_t>(line)).push_back({id, job.size});
  parts_[part].bytes += job.size;
}

Backlog::Jobs::iterator Backlog::front(std::size_t part, Line line) {
  Lines& all = parts_[part];
  for (auto& waiting = all.lines.at(static_cast<std::size_t>(line)); !waiting.empty();
       waiting.pop_front()) {
    const auto job = jobs_.find(waiting.front().id);
    if (job != jobs_.end() && job->second.state == Job::State::ready) return job;
    all.bytes -= waiting.front().size;
  }
  return jobs_.end();
}

void Backlog::take_up(const Job& job) {
  if (job.state != Job::State::resting && job.state != Job::State::dying) return;
  --aside_;
  aside_bytes_ -= job.size;
}

void Backlog::make_ready(Jobs::iterator job) {
  take_up(job->second);
  job->second.state = Job::State::ready;
  for (const std::size_t part : job->second.parts)
    queue_up(part, job->first, job->second, Line::retries);
}

/// The job gets a batch of its own, or it would pin all of its neighbours for as long as it waits.
void Backlog::set_aside(Jobs::iterator job, Instant until) {
  auto& [id, held] = *job;
  const Parcel& old = *held.parcel;
  const protocol::Selection own(protocol::run_of(id.offset - old.batch->place().first_offset()));
  held.parcel =
      parcel_of(protocol::Batch::trimmed(old.batch, own), old.born, old.trail, 1, memory_);
  held.state = until == never ? Job::State::dying : Job::State::resting;
  ++aside_;
  aside_bytes_ += held.size;
  if (until != never) resting_.emplace(until, id);
}

void Backlog::finish(const wire::JobRun& jobs, std::optional<std::size_t> part,
                     const std::function<void(Job&)>& visit) {
  if (part) parts_[*part].part.progress().finish(jobs);
  std::size_t absent = jobs.count();
  const JobId end = queues::end_of(jobs);
  for (auto at = jobs_.lower_bound(queues::first_of(jobs)); at != jobs_.end() && at->first < end;
       at = jobs_.erase(at)) {
    auto& [id, job] = *at;
    visit(job);
    take_up(job);
    if (census_) census_->handle_finished(id);
    --absent;
    for (const std::size_t other : job.parts) {
      if (other != part) parts_[other].part.progress().finish({id.log, id.offset, 1});
    }
  }
  // The census cannot tell whether it has counted those.
  if (absent > 0) census_.reset();
}

void Backlog::merge(const stored::QueueStateT& state, const std::function<void(Job&)>& visit) {
  for (const stored::QueuePartT& theirs : state.parts) {
    for (Lines& own : parts_) {
      if (own.part.filter() == theirs.filter) own.part.progress().merge(theirs.done);
    }
  }
  census_.reset();
  for (const stored::Tries& each : state.tries)
    earlier_tries_.try_emplace({each.log(), each.offset()}, each.count());
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto& [id, job] = *next++;
    const auto has_finished = [&, id = id](std::size_t index) {
      return part(index).progress().finished(id);
    };
    if (std::ranges::any_of(job.parts, has_finished))
      finish({id.log, id.offset, 1}, std::nullopt, visit);
  }
}

Instant Backlog::advance(Instant now) {
  for (; !resting_.empty() && resting_.begin()->first <= now; resting_.erase(resting_.begin())) {
    const auto job = jobs_.find(resting_.begin()->second);
    if (job != jobs_.end() && job->second.state == Job::State::resting) make_ready(job);
  }
  if (!start_ && !parts_.empty() && part(0).reader().confirmed()) start_ = part(0).reader().start();
  return std::min(resting_.empty() ? never : resting_.begin()->first, count(now));
}

bool Backlog::has_unread() const {
  return std::ranges::any_of(parts_,
                             [](const Lines& each) { return each.part.reader().has_unread(); });
}

Instant Backlog::count(Instant now) {
  if (!start_ || !has_unread()) {
    census_.reset();
    return count_at_ = never;
  }
  if (census_) {
    census_->advance(now);
    return count_at_ = never;
  }
  count_at_ = std::min(count_at_, now + counting_delay);
  if (now < count_at_) return count_at_;
  protocol::Position from = part(0).progress().floor();
  for (Lines& each : parts_) {
    const protocol::Position& floor = each.part.progress().floor();
    std::erase_if(from.next, [&](const auto& entry) { return !floor.next.contains(entry.first); });
    for (auto& [log, offset] : from.next) offset = std::min(offset, floor.next.at(log));
  }
  try {
    census_.emplace(open_(parts_.size() == 1 ? part(0).filter() : "", from, now),
                    [this](const qos::Arrival& arrival) {
                      const Sorted sorted = sort(arrival);
                      return sorted.wanted.size() - sorted.finished.size();
                    });
    return count_at_ = never;
  } catch (const protocol::Refusal&) {
    // The broker is at a limit, and the jobs matter more than their count.
    return count_at_ = now + counting_pause;
  }
}

std::uint64_t Backlog::size() const {
  return std::max<std::uint64_t>(jobs_.size(), census_ && has_unread() ? census_->count() : 0);
}

stored::QueueStateT Backlog::state(std::size_t most_ranges) {
  stored::QueueStateT state{.start = start_ ? start_->text() : ""};
  if (!start_) return state;
  for (Lines& each : parts_) state.parts.push_back(each.part.state(most_ranges));
  if (!has_unread()) earlier_tries_.clear();
  for (const auto& [id, count] : earlier_tries_) state.tries.emplace_back(id.log, id.offset, count);
  for (const auto& [id, job] : jobs_) {
    // A try that a change of owner cuts short is not the job's fault.
    const std::uint32_t tries = job.tries - (job.state == Job::State::out ? 1 : 0);
    if (tries > 0) state.tries.emplace_back(id.log, id.offset, tries);
  }
  return state;
}

}  // namespace plait::broker::queue

#include "broker/gateways/queue/queue.hpp"

#include "protocol/base/text.hpp"
#include "records/report_json.hpp"

namespace plait::broker::queue {
namespace {

using control::Fate;

constexpr protocol::BackOff retry_back_off{500ms, 1min};
/// A suspect's company shrinks by this factor each time that it is lost.
constexpr std::size_t company_divisor = 4;
/// How often a member's broker is looked at while it cannot be reached.
constexpr Duration absence_interval = 50ms;
/// A member's broker that had given this one up may have sent its farewell in vain.
constexpr Duration roll_call_interval = 10s;
constexpr Duration enrolment_time = 500ms;
constexpr std::size_t outline_ranges = 8;
constexpr std::size_t max_listed_members = 1000;

void release(Job& job) {
  if (job.worker != nullptr) job.worker->take_back(job);
}

Backlog::Open opener(const Queue::Services& services, const std::string& pattern,
                     const std::function<void()>& stir) {
  return [&services, pattern, stir](const std::string& filter, const protocol::Position& from,
                                    Instant now) {
    // The subscription is announced in the next turn.
    stir();
    return std::make_unique<Reader>(services.manager, PublisherId{services.random.next() | 1U},
                                    routing::Interest{pattern, filter}, from, stir, now);
  };
}

}  // namespace

Queue::Queue(const Services& services, queues::QueueId id, const queues::Definition& definition,
             std::uint64_t term, const stored::QueueStateT& state,
             const std::function<void()>& stir, Instant now)
    : services_(services),
      id_(id),
      term_(term),
      backlog_(definition, state, opener(services, definition.pattern, stir), services.memory, now),
      workers_(backlog_, services.distance, std::bind_front(&Queue::send_jobs, this)),
      dead_letters_(services.intake, services.lanes, PublisherId{services.random.next() | 1U},
                    definition.group, stir),
      dead_(state.dead),
      saved_(backlog_.started()),
      roll_call_at_(now + roll_call_interval),
      opens_at_(saved_ ? now + enrolment_time : now) {
  for (const stored::UntoldGapT& gap : state.gaps)
    untold_.emplace(wire::GapCause{gap.cause}, gap.origin);
}

const qos::Policy& Queue::policy_of(const protocol::Batch& batch, std::size_t index) const {
  return services_.lanes.lane_of(batch.message(index).topic).policy;
}

void Queue::send_jobs(const Worker& worker, const Parcel& parcel,
                      const protocol::Selection& messages, std::uint32_t tries) {
  const protocol::Batch& batch = *parcel.batch;
  control::JobsT jobs{.provenance = batch.provenance(),
                      .place = batch.place(),
                      .present = messages.to_wire(),
                      .origin = parcel.trail->front(),
                      .age_ns = std::max(0ns, now_ - parcel.born).count(),
                      .tries = tries,
                      .ack_timeout_ns = policy_of(batch, messages.first()).ack_timeout.count()};
  batch.append_records(jobs.records, messages);
  send(worker, std::move(jobs));
}

void Queue::handle(const qos::Instance& from, const control::AboutQueueT& about, Instant now) {
  const WorkerId id(from, about.member);
  if (const control::EnrolT* request = about.content.AsEnrol())
    return enrol(id, about.round, *request, now);
  const auto found = workers_.all().find(id);
  const control::MemberReportT* report = about.content.AsMemberReport();
  if (found == workers_.all().end() || found->second.round != about.round) {
    if (report != nullptr) send({id, about.round, 0, {}}, control::WithdrawnT{});
    return;
  }
  Worker& worker = found->second;
  if (report == nullptr) return dismiss(worker, "its member was lost", now);
  for (const control::JobResultsT& results : report->results) take_results(worker, results, now);
  worker.window = std::min<std::size_t>(report->window, queues::max_out);
  if (!std::exchange(worker.present, report->present) && worker.present) {
    if (control::GapsT delays{.gaps = backlog_.part(worker.part).reader().delays()};
        !delays.gaps.empty())
      send(worker, std::move(delays));
  }
}

void Queue::enrol(const WorkerId& id, std::uint32_t round, const control::EnrolT& enrol,
                  Instant now) {
  if (const auto old = workers_.all().find(id); old != workers_.all().end()) {
    if (old->second.round >= round) return;
    dismiss(old->second, "its member's broker was out of reach", now);
  }
  Worker worker{id, round, 0, enrol.name};
  try {
    const std::optional<std::size_t> part = backlog_.part_for(enrol.filter, now);
    // Its broker will ask again.
    if (!part) return;
    changed_ = true;
    worker.part = *part;
    workers_.all().emplace(id, std::move(worker));
  } catch (const protocol::InputError& error) {
    send(worker, control::WithdrawnT{.refusal = error.what()});
  }
}

void Queue::take_results(Worker& worker, const control::JobResultsT& results, Instant now) {
  changed_ = true;
  const std::size_t company = worker.possible_causes();
  Backlog::Jobs& jobs = backlog_.jobs();
  for (const wire::JobRun& run : results.jobs) {
    if (results.fate == Fate::held) {
      for (std::uint32_t at = 0; at < run.count() && worker.claims.size() < queues::max_out; ++at)
        worker.claims.insert({run.log(), run.first_offset() + at});
      continue;
    }
    worker.claims.erase(worker.claims.lower_bound(queues::first_of(run)),
                        worker.claims.lower_bound(queues::end_of(run)));
    if (results.fate == Fate::done) {
      backlog_.finish(run, worker.part, release);
      continue;
    }
    for (auto job = jobs.lower_bound(queues::first_of(run));
         job != jobs.end() && job->first < queues::end_of(run); ++job) {
      if (job->second.worker != &worker) continue;
      worker.take_back(job->second);
      if (results.fate == Fate::returned) {
        --job->second.tries;
        backlog_.make_ready(job);
      } else {
        fail(job, results.fate, company, results.cause, now);
      }
    }
  }
}

void Queue::fail(Backlog::Jobs::iterator job, Fate fate, std::size_t company,
                 std::string_view cause, Instant now) {
  changed_ = true;
  auto& [id, held] = *job;
  const protocol::Batch& batch = *held.parcel->batch;
  const std::size_t index = id.offset - batch.place().first_offset();
  const std::size_t max_tries = policy_of(batch, index).max_deliveries;
  if (held.tries >= max_tries && (fate == Fate::refused || company == 1)) {
    // A queue that reads its own dead letters would otherwise bury each for ever.
    if (const protocol::MessageView message = batch.message(index);
        dead_letters_.has_topic(message.topic)) {
      buried_.push_back(id);
    } else {
      dead_letters_.add(id, message, cause, held.tries);
    }
    return backlog_.set_aside(job, never);
  }
  if (fate != Fate::refused && std::exchange(held.suspected, true) && fate == Fate::lost)
    held.company = static_cast<std::uint32_t>(std::max<std::size_t>(1, company / company_divisor));
  if (held.suspected && held.tries + 1 >= max_tries) held.company = 1;
  backlog_.set_aside(job, now + retry_back_off.at(held.tries - 1));
}

void Queue::dismiss(Worker& worker, std::string_view cause, Instant now) {
  const std::size_t company = worker.possible_causes();
  for (auto job = backlog_.jobs().begin(); worker.out > 0; ++job) {
    if (job->second.worker != &worker) continue;
    worker.take_back(job->second);
    fail(job, Fate::lost, company, cause, now);
  }
  workers_.all().erase(WorkerId(worker.id));
}

void Queue::merge(const stored::QueueStateT& state) {
  backlog_.merge(state, release);
  dead_ = std::max(dead_, state.dead);
  changed_ = true;
}

Instant Queue::review_workers(Instant now) {
  const bool roll_call = now >= roll_call_at_;
  if (roll_call) roll_call_at_ = now + roll_call_interval;
  Instant again = never;
  // The workers of one broker follow each other.
  qos::Instance broker;
  bool lost = false;
  for (auto next = workers_.all().begin(); next != workers_.all().end();) {
    Worker& worker = (next++)->second;
    if (std::exchange(broker, worker.id.first) != worker.id.first) {
      lost = services_.membership.lost(broker, now);
      if (!services_.membership.up(broker)) again = std::min(again, now + absence_interval);
    }
    if (lost) {
      send(worker, control::WithdrawnT{});
      dismiss(worker, "its member's broker was lost", now);
      continue;
    }
    if (worker.out > 0) again = std::min(again, roll_call_at_);
    if (saved_ && (!std::exchange(worker.admitted, true) || roll_call))
      send(worker, control::AdmittedT{});
  }
  return again;
}

void Queue::tell_gaps(const std::vector<wire::GapT>& gaps) {
  for (const wire::GapT& gap : gaps) changed_ |= untold_.emplace(gap.cause, gap.origin).second;
  if (untold_.empty()) return;
  control::GapsT news;
  for (const auto& [cause, origin] : untold_)
    news.gaps.push_back({.cause = cause, .origin = origin});
  for (const auto& [id, worker] : workers_.all()) {
    if (!worker.present) continue;
    send(worker, news);
    untold_.clear();
    changed_ = true;
  }
  // A later member hears of the logs that are out of reach then.
  std::erase_if(untold_, [](const auto& gap) { return gap.first == wire::GapCause::unreachable; });
}

Instant Queue::advance(Now now) {
  now_ = now.steady;
  for (const JobId job : dead_letters_.take_stored()) {
    buried_.push_back(job);
    ++dead_;
  }
  const Instant review_at = review_workers(now.steady);
  for (const JobId job : std::exchange(buried_, {})) {
    backlog_.finish({job.log, job.offset, 1}, std::nullopt, release);
    changed_ = true;
  }
  const auto is_open = [&](const Worker& worker) {
    return !closing_ && now.steady >= opens_at_ && services_.membership.up(worker.id.first);
  };
  tell_gaps(backlog_.read(now.steady));
  changed_ = backlog_.finish_repeats() || changed_;
  const Instant retry_at = backlog_.advance(now.steady);
  // What it has given out has made room for more.
  const bool gave = workers_.dispatch(is_open);
  return std::min({review_at, retry_at, now.steady < opens_at_ ? opens_at_ : never,
                   dead_letters_.advance(now), gave ? now.steady : never});
}

std::size_t Queue::out() {
  std::size_t out = 0;
  for (const auto& [id, worker] : workers_.all()) out += worker.out;
  return out;
}

stored::QueueStateT Queue::state() {
  changed_ = false;
  stored::QueueStateT state = backlog_.state(SIZE_MAX);
  for (const auto& [cause, origin] : untold_)
    state.gaps.push_back({.cause = static_cast<std::uint8_t>(cause), .origin = origin});
  state.dead = dead_;
  return state;
}

stored::QueueStateT Queue::outline() {
  stored::QueueStateT outline = backlog_.state(outline_ranges);
  outline.tries.clear();
  outline.dead = dead_;
  return outline;
}

void Queue::forget_logs(const std::function<bool(LogId)>& exists) {
  for (std::size_t part = 0; part < backlog_.parts(); ++part)
    backlog_.part(part).progress().forget(exists);
}

boost::json::object Queue::report(Instant now) {
  boost::json::array filters;
  for (std::size_t index = 0; index < backlog_.parts(); ++index)
    filters.push_back(records::text_or_null(protocol::printable(backlog_.part(index).filter())));
  Instant oldest = never;
  for (const auto& [id, job] : backlog_.jobs()) oldest = std::min(oldest, job.parcel->born);
  boost::json::array members;
  for (const auto& [id, worker] : workers_.all()) {
    if (!worker.present && worker.out == 0) continue;
    if (members.size() == max_listed_members) break;
    members.push_back(
        boost::json::object{{"name", worker.name},
                            {"broker", services_.membership.name_of(id.first)},
                            {"filter", records::text_or_null(backlog_.part(worker.part).filter())},
                            {"out", worker.out}});
  }
  return {{"backlog", backlog_.size()},
          {"counting", !saved_ || backlog_.counting()},
          {"out", out()},
          {"retrying", backlog_.aside()},
          {"dead", dead_},
          {"oldest_age_ms",
           oldest == never ? boost::json::value()
                           : boost::json::value(protocol::to_millis(now - std::min(now, oldest)))},
          {"members", std::move(members)},
          {"filters", std::move(filters)},
          {"error", records::text_or_null(dead_letters_.refusal())}};
}

}  // namespace plait::broker::queue

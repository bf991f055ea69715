#include "broker/gateways/queue/workers.hpp"

namespace plait::broker::queue {
namespace {

/// A worker that has this much out gets no further job.
constexpr std::size_t max_out_bytes = 32 * MiB;

}  // namespace

std::size_t Worker::room_for(const Job& job) const {
  const std::size_t most = std::min<std::size_t>(window, std::min(company, job.company));
  return bytes < max_out_bytes ? most - std::min(most, out) : 0;
}

void Worker::give(Job& job) {
  job.state = Job::State::out;
  job.worker = this;
  ++job.tries;
  crowded = ++out > 1;
  bytes += job.size;
  suspects += job.company != Job::any_company ? 1 : 0;
  company = std::min(company, job.company);
}

void Worker::take_back(Job& job) {
  job.worker = nullptr;
  --out;
  bytes -= job.size;
  if (job.company != Job::any_company && --suspects == 0) company = Job::any_company;
}

bool Workers::dispatch(const std::function<bool(const Worker&)>& is_open) {
  using enum Backlog::Line;
  for (auto& [id, worker] : workers_) {
    std::erase_if(worker.claims, [&, &holder = worker](JobId claim) {
      const auto job = backlog_.jobs().find(claim);
      if (job == backlog_.jobs().end()) return false;
      if (job->second.state == Job::State::ready) holder.give(job->second);
      return true;
    });
  }
  std::map<std::size_t, std::vector<Worker*>> by_part;
  for (auto& [id, worker] : workers_) {
    if (worker.out < worker.window && backlog_.ready(worker.part) > 0 && is_open(worker))
      by_part[worker.part].push_back(&worker);
  }
  const std::uint64_t turns = turns_;
  for (auto& [part, open] : by_part) {
    // A suspect needs a worker with few jobs, so one is left to run dry.
    if (!serve(part, suspects, open)) open.erase(std::ranges::min_element(open, {}, &Worker::out));
    if (serve(part, retries, open)) serve(part, fresh, open);
  }
  return turns_ != turns;
}

bool Workers::serve(std::size_t part, Backlog::Line line, std::vector<Worker*>& open) {
  const auto none = backlog_.jobs().end();
  for (auto next = backlog_.front(part, line); next != none;) {
    const Job& first = next->second;
    const std::shared_ptr<const Parcel> parcel = first.parcel;
    const auto rank = [&](const Worker* worker) {
      return std::tuple(worker->room_for(first) == 0,
                        distance_(parcel->batch->provenance().origin(), worker->id.first.broker()),
                        worker->out, worker->last_turn);
    };
    const auto best = std::ranges::min_element(open, {}, rank);
    if (best == open.end() || (*best)->room_for(first) == 0) return false;
    Worker& worker = **best;
    worker.last_turn = ++turns_;

    const std::size_t share = std::max<std::size_t>(1, backlog_.ready(part) / open.size());
    const std::uint64_t base = parcel->batch->place().first_offset();
    const std::uint32_t tries = first.tries;
    protocol::Selection messages;
    const auto joins = [&](const auto& entry) {
      const auto& [id, job] = entry;
      return messages.size() < share && job.parcel == parcel && job.tries == tries &&
             (messages.empty() || id.offset - base >= messages.end()) && worker.room_for(job) > 0;
    };
    for (; next != none && joins(*next); next = backlog_.front(part, line)) {
      messages.add(protocol::run_of(next->first.offset - base));
      worker.give(next->second);
    }
    send_(worker, *parcel, messages, tries + 1);
  }
  return true;
}

}  // namespace plait::broker::queue

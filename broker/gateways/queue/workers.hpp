// The members of one work queue as its owner sees them, and which of them gets which job: the one
// nearest to where the job was published, and among those the one that has the fewest.
#pragma once

#include "broker/gateways/queue/backlog.hpp"
#include "qos/control/assignment.hpp"

namespace plait::broker::queue {

/// A member's broker, and its number there.
using WorkerId = std::pair<qos::Instance, std::uint64_t>;

struct Worker {
  WorkerId id;
  std::uint32_t round;
  std::size_t part;
  std::string name;
  bool admitted = false;
  /// As its broker has last reported.
  std::size_t window = 0;
  bool present = false;

  /// Jobs that it has from an earlier owner, and that this one has yet to read.
  std::set<JobId> claims{};
  std::size_t out = 0;
  std::size_t bytes = 0;
  /// It has had several jobs at once since it last had none.
  bool crowded = false;
  /// How many of its jobs limit their company, and the tightest such limit.
  std::size_t suspects = 0;
  std::uint32_t company = Job::any_company;
  std::uint64_t last_turn = 0;

  /// How many more jobs it may be given along with that one.
  [[nodiscard]] std::size_t room_for(const Job& job) const;
  /// How many jobs may be the cause if it fails. Jobs time out one by one, and the last of them has
  /// not been alone.
  [[nodiscard]] std::size_t possible_causes() const {
    return std::max<std::size_t>(out, crowded ? 2 : 1);
  }
  void give(Job& job);
  void take_back(Job& job);
};

class Workers {
 public:
  /// The latency between two brokers.
  using Distance = std::function<Duration(BrokerId, BrokerId)>;
  /// Sends some messages of a parcel, which are all on that try.
  using Send =
      std::function<void(const Worker&, const Parcel&, const protocol::Selection&, std::uint32_t)>;

  Workers(Backlog& backlog, Distance distance, Send send)
      : backlog_(backlog), distance_(std::move(distance)), send_(std::move(send)) {}

  std::map<WorkerId, Worker>& all() { return workers_; }
  /// Gives out the jobs that are ready, as far as there is room. Returns whether it has given any.
  bool dispatch(const std::function<bool(const Worker&)>& is_open);

 private:
  /// Returns false if no worker has room for the line's first job.
  bool serve(std::size_t part, Backlog::Line line, std::vector<Worker*>& open);

  Backlog& backlog_;
  Distance distance_;
  Send send_;
  std::map<WorkerId, Worker> workers_;
  std::uint64_t turns_ = 0;
};

}  // namespace plait::broker::queue

// One work queue at its owner: it reads jobs, gives them to members, and decides what becomes of
// those that fail.
//
// A member that dies takes all its jobs with it, and one of them may be the cause. So a job that is
// lost a second time goes on in ever smaller company, and only one that was lost alone can go to
// the dead letters.
#pragma once

#include <boost/json/object.hpp>

#include "broker/gateways/queue/dead_letters.hpp"
#include "broker/gateways/queue/workers.hpp"

namespace plait::broker::queue {

class Queue {
 public:
  /// What all the queues of a broker use.
  struct Services {
    SessionManager& manager;
    Intake& intake;
    qos::LaneTable& lanes;
    qos::ControlStream& stream;
    const qos::Membership& membership;
    qos::Memory& memory;
    protocol::Random& random;
    Workers::Distance distance;
  };

  /// `stir` asks for advance(). Throws InputError.
  Queue(const Services& services, queues::QueueId id, const queues::Definition& definition,
        std::uint64_t term, const stored::QueueStateT& state, const std::function<void()>& stir,
        Instant now);

  [[nodiscard]] std::uint64_t term() const { return term_; }
  /// A message from a member's broker.
  void handle(const qos::Instance& from, const control::AboutQueueT& about, Instant now);
  /// Takes over what another owner has finished.
  void merge(const stored::QueueStateT& state);
  /// It gives out no more jobs.
  void close() { closing_ = true; }
  [[nodiscard]] std::size_t out();
  /// Returns when to call again.
  Instant advance(Now now);

  /// It knows where it begins. Members are admitted once that is saved.
  [[nodiscard]] bool started() const { return backlog_.started(); }
  [[nodiscard]] bool saved() const { return saved_; }
  void handle_saved() { saved_ = true; }
  /// Whether there is more to save since the last call of state().
  [[nodiscard]] bool changed() const { return changed_; }
  stored::QueueStateT state();
  /// Only enough of the state to go on from if all copies are lost.
  stored::QueueStateT outline();
  void forget_logs(const std::function<bool(LogId)>& exists);

  [[nodiscard]] boost::json::object report(Instant now);

 private:
  template <class News>
  void send(const Worker& worker, News news) {
    services_.stream.send(worker.id.first, queues::about_queue(id_, term_, worker.id.second,
                                                               worker.round, std::move(news)));
  }
  void send_jobs(const Worker& worker, const Parcel& parcel, const protocol::Selection& messages,
                 std::uint32_t tries);
  void enrol(const WorkerId& id, std::uint32_t round, const control::EnrolT& enrol, Instant now);
  void take_results(Worker& worker, const control::JobResultsT& results, Instant now);
  /// `company` is how many jobs its member had.
  void fail(Backlog::Jobs::iterator job, control::Fate fate, std::size_t company,
            std::string_view cause, Instant now);
  void dismiss(Worker& worker, std::string_view cause, Instant now);
  Instant review_workers(Instant now);
  void tell_gaps(const std::vector<wire::GapT>& gaps);
  [[nodiscard]] const qos::Policy& policy_of(const protocol::Batch& batch, std::size_t index) const;

  const Services& services_;
  queues::QueueId id_;
  std::uint64_t term_;
  Backlog backlog_;
  Workers workers_;
  DeadLetters dead_letters_;
  /// Gaps wait here for a member that is there.
  std::set<std::pair<wire::GapCause, std::string>> untold_;
  /// Jobs that need no more tries.
  std::vector<JobId> buried_;
  std::uint64_t dead_;
  bool saved_;
  bool changed_ = false;
  bool closing_ = false;
  Instant now_;
  Instant roll_call_at_;
  /// Until then, members say which jobs they have from an earlier owner.
  Instant opens_at_;
};

}  // namespace plait::broker::queue

// The jobs of one work queue that are in its owner's memory: a few that are ready, those that are
// out with members, and those that wait for another try or for the dead letters. All others are
// only in the logs.
//
// A job that several parts' filters want is here once, and any of their members may take it.
#pragma once

#include "broker/core/queues/catalog.hpp"
#include "broker/gateways/queue/census.hpp"
#include "broker/gateways/queue/part.hpp"
#include "routing/match/batch_matcher.hpp"

namespace plait::broker::queue {

using queues::JobId;

/// The filters of one queue's members.
inline constexpr std::size_t max_parts = 1024;

/// The messages of one batch.
struct Parcel {
  protocol::BatchPtr batch;
  Instant born;
  qos::Trail trail;
  qos::Memory::Charge charge;
};

struct Worker;

struct Job {
  enum class State : std::uint8_t { ready, out, resting, dying };
  static constexpr std::uint32_t any_company = UINT32_MAX;

  std::shared_ptr<const Parcel> parcel;
  boost::container::small_vector<std::uint16_t, 4> parts;
  std::uint32_t size = 0;
  std::uint32_t tries = 0;
  /// The most jobs that its member may have out with it, itself included.
  std::uint32_t company = any_company;
  State state = State::ready;
  /// It has been lost with a member.
  bool suspected = false;
  Worker* worker = nullptr;
  /// How many batches had been admitted before its own.
  std::uint64_t order = 0;
};

class Backlog {
 public:
  using Jobs = std::map<JobId, Job>;
  /// Makes a reader for a filter. Throws InputError.
  using Open = std::function<std::unique_ptr<Reader>(const std::string& filter,
                                                     const protocol::Position& from, Instant now)>;

  /// Jobs that are ready for one part's members, in the order in which to serve them.
  enum class Line : std::uint8_t { suspects, retries, fresh };

  /// It goes on from `state`, or if that has no parts, will start where the definition says. Throws
  /// InputError.
  Backlog(const queues::Definition& definition, const stored::QueueStateT& state, Open open,
          qos::Memory& memory, Instant now);

  /// It knows where it has begun, and misses nothing from there on.
  [[nodiscard]] bool started() const { return start_.has_value(); }
  /// Adds it if need be. A new filter is owed every job since the start that no other has finished,
  /// so only the first can be added before that is known. Throws InputError.
  std::optional<std::size_t> part_for(const std::string& filter, Instant now);
  [[nodiscard]] std::size_t parts() const { return parts_.size(); }
  Part& part(std::size_t index) { return parts_[index].part; }

  /// Reads until each part has enough jobs ready, and returns the gaps that it has met.
  std::vector<wire::GapT> read(Instant now);
  /// A message that two logs have is a job in one. Its repeat is finished only after all the jobs
  /// that were read before it, or two owners that read the logs in different orders could each
  /// finish the other's job. Returns whether any has been finished.
  bool finish_repeats();
  /// Returns when to call again.
  Instant advance(Instant now);

  Jobs& jobs() { return jobs_; }
  /// The first of a line; jobs().end() if it is empty. To take it, change its state.
  Jobs::iterator front(std::size_t part, Line line);
  [[nodiscard]] std::size_t ready(std::size_t part) const;
  void make_ready(Jobs::iterator job);
  /// It is ready again at that time or, with `never`, is on its way to the dead letters.
  void set_aside(Jobs::iterator job, Instant until);
  /// Calls `visit` with each of the jobs that are here, just before it goes. A member of `part` has
  /// had them all.
  void finish(const wire::JobRun& jobs, std::optional<std::size_t> part,
              const std::function<void(Job&)>& visit);
  /// Takes over what another owner has finished.
  void merge(const stored::QueueStateT& state, const std::function<void(Job&)>& visit);

  /// The parts and the tries.
  stored::QueueStateT state(std::size_t most_ranges);
  [[nodiscard]] std::size_t aside() const { return aside_; }
  /// The unfinished jobs, those in the logs included. While they are `counting`, there are more.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] bool counting() const { return has_unread() && !(census_ && census_->complete()); }

 private:
  struct Waiting {
    JobId id;
    std::uint32_t size;
  };
  struct Lines {
    Part part;
    /// A job that has been taken stays in its other lines until it comes to their fronts.
    std::array<std::deque<Waiting>, 3> lines{};
    std::size_t bytes = 0;
  };

  void add_part(const std::string& filter, const protocol::Position& start, Instant now);
  [[nodiscard]] bool wants_more(std::size_t part);
  void admit(std::size_t part, const qos::Arrival& arrival);
  struct Sorted {
    /// By the filter of any part, and of one that has finished them.
    protocol::Selection wanted;
    protocol::Selection finished;
  };
  Sorted sort(const qos::Arrival& arrival);
  [[nodiscard]] bool has_unread() const;
  /// Returns when to call again.
  Instant count(Instant now);
  void queue_up(std::size_t part, JobId id, const Job& job, Line line);
  /// Counts it out of those that are set aside.
  void take_up(const Job& job);

  GroupId group_;
  std::string pattern_;
  std::string from_;
  std::optional<protocol::Position> start_;
  Open open_;
  qos::Memory& memory_;
  std::deque<Lines> parts_;
  /// Its ids are the parts' indexes.
  routing::MatchIndex filters_;
  routing::BatchMatcher matcher_;

  struct Repeat {
    std::size_t part;
    wire::JobRun messages;
    std::uint64_t order;
  };

  Jobs jobs_;
  std::uint64_t admitted_ = 0;
  std::list<Repeat> repeats_;
  std::multimap<Instant, JobId> resting_;
  std::size_t aside_ = 0;
  std::size_t aside_bytes_ = 0;
  std::optional<Census> census_;
  Instant count_at_ = never;
  /// The tries that jobs have had under an earlier owner, until they are read again.
  std::map<JobId, std::uint32_t> earlier_tries_;
};

}  // namespace plait::broker::queue

// What a session owes its broker about the jobs of work queues: Settle and Demand frames. Neither
// has an answer, so the recent ones are written again when the session is resumed.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "client/delivery.hpp"

namespace plait::client {

struct Settlement {
  wire::Verdict verdict = wire::Verdict::done;
  /// For `refused`. A long one is cut short.
  std::string reason{};
  /// For `extended`. Zero is the topic's ack_timeout.
  Duration time{};

  bool operator==(const Settlement&) const = default;
};

class Settlements {
 public:
  /// Makes the delivery's `wanted` messages the jobs of that member.
  void handle_jobs(Delivery& delivery, SubscriptionId member, Receipt receipt,
                   const protocol::Selection& wanted);
  /// The job is from this session. Nothing counts after a verdict other than `extended`.
  void settle(const Job& job, const Settlement& settlement);
  /// The application has taken all of the member's jobs, and waits for another.
  void demand(SubscriptionId id);
  /// The member has left. Its jobs can still be settled.
  void forget(SubscriptionId member);

  void resume();
  /// Drops what was owed to the last session. `back` returns to the session before that one.
  void begin_session(bool back);

  /// Whether some job can still be settled, or its verdict is yet to be written.
  [[nodiscard]] bool holds_jobs() const { return hold_.use_count() > 1 || pending(); }
  [[nodiscard]] bool pending() const { return !done_.empty() || !unwritten_.empty() || urgent_; }
  /// The broker may be waiting for what is pending, so more is not to be gathered.
  [[nodiscard]] bool urgent() const { return urgent_; }
  /// How many verdicts there have been, and how many of them are no longer pending.
  [[nodiscard]] std::uint64_t given() const { return given_; }
  [[nodiscard]] std::uint64_t written() const { return written_; }
  void write(Bytes& out, Instant now);

 private:
  struct Member {
    /// Jobs of this session.
    std::uint64_t received = 0;
    std::uint64_t settled = 0;
    /// `received` as of the last Demand.
    std::uint64_t demanded = 0;
    /// It has returned jobs. Which later ones were already under way is unknown, so this stays set.
    bool returned = false;
    std::uint64_t received_in_last_session = 0;
  };

  using JobKey = std::tuple<SubscriptionId, LogId, std::uint64_t>;
  struct Verdict {
    Settlement settlement;
    Instant written_at{};
  };
  struct Written {
    Instant at;
    Bytes frames;
  };

  void write_done(Bytes& out, Instant now);
  void write_others(Bytes& out, Instant now);
  /// Drops what is known of the jobs from `first` to before `end`.
  void supersede(const JobKey& first, const JobKey& end);

  std::map<SubscriptionId, Member> members_;
  std::set<SubscriptionId> demands_;
  /// Each frame with unsettled jobs has a copy, for as long as any of its messages lives.
  std::shared_ptr<const void> hold_ = std::make_shared<char>();

  /// Saying `done` twice is harmless, so those frames are kept as they were written.
  std::map<SubscriptionId, std::vector<wire::JobRun>> done_;
  std::deque<Written> recently_done_;
  std::size_t recent_bytes_ = 0;
  bool repeats_ = false;
  /// The other verdicts are kept by job, as one must not be repeated once its job has come again.
  std::map<JobKey, Verdict> unwritten_;
  std::map<JobKey, Verdict> recent_;
  Instant sweep_at_{};

  bool urgent_ = false;
  std::uint64_t given_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace plait::client

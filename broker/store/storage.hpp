// The node's side of its store, with group commit: whatever is written while one commit runs goes
// into the next, so one sync serves every publisher that waits. Callbacks run when a job ends.
//
// Values reach the disk in the order of their turns, those of one turn together, and no later than
// the entries that were appended after them. A full disk makes two exceptions, for which
// salvage.cpp has the reasons: large values are deferred, and a mass of erasures goes ahead.
#pragma once

#include <memory>

#include "broker/store/clock.hpp"
#include "broker/store/store.hpp"
#include "overlay/effects.hpp"

namespace plait::broker::store {

using JobPtr = std::unique_ptr<Job>;

class Storage final : public qos::StableStorage {
 public:
  /// Gets the cause if the commit failed, and otherwise what the log made of the entry.
  using Appended = std::function<void(const std::string& failure, Addition addition, Instant now)>;
  using WasRead = std::function<void(Read& read, bool failed, Instant now)>;

  /// Without contents there is no store, and values are forgotten at once.
  Storage(std::optional<Contents> contents, overlay::Effects& effects, Now now);

  [[nodiscard]] bool present() const override { return present_; }
  [[nodiscard]] std::uint64_t id() const { return contents_.id; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  MessageClock& message_clock() { return message_clock_; }
  /// The newest reading of the clock that is on disk.
  [[nodiscard]] StoreTime saved_time() const { return saved_time_; }
  /// The overlay remembers a later state of the store than the one that this incarnation started
  /// with. That can turn out at any time, as links open. A broker that has been alone ever since
  /// cannot know.
  [[nodiscard]] bool rolled_back() const { return rolled_back_; }
  void note_rolled_back() { rolled_back_ = true; }
  /// The extents that are on disk.
  [[nodiscard]] const std::map<LogId, LogExtent>& logs() const { return contents_.logs; }
  [[nodiscard]] LogExtent extent(LogId log) const;
  std::map<std::string, Bytes> take_saved(std::string_view prefix) override;

  /// An entry that fails takes along all that wait behind it, so that none overtakes it.
  void append(Entry entry, Appended done);
  void put(std::string key, std::optional<Bytes> value) override;
  /// The trim goes on, a slice in each commit, until it is done. Asking again adds no work.
  void trim(const Trim& trim);
  /// A deferred value fails the callbacks of its own commit, and later ones do not wait for it.
  void when_saved(Saved done) override;
  void read(wire::FetchT fetch, WasRead done);
  /// For a value that has been saved. `done` gets nothing if it is missing or cannot be read.
  void look_up(std::string key, std::function<void(std::optional<Bytes>, Instant now)> done);

  /// Saves the clocks now and then, and says if that of messages is far ahead.
  void advance(Now now);
  /// Saves the clocks with the next commit of values.
  void save_clock(Now now);
  /// One commit and one read may be out, and have to run in the order in which they were given.
  JobPtr poll(Instant now);
  void finish(JobPtr job, Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return std::min(clock_due_, committing_ ? never : commit_due());
  }

  /// No entry or value is left to write, or it cannot be written.
  [[nodiscard]] bool settled() const {
    return !(committing_ && committing_->has_data) && (!has_data() || stuck_);
  }
  /// It has no room for messages. Whoever can keep a large value in memory instead should.
  [[nodiscard]] bool full() const override { return !failure_.empty(); }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// The room on its disk after the last commit.
  [[nodiscard]] std::size_t free() const { return free_; }
  [[nodiscard]] std::size_t reads_waiting() const { return reads_.size(); }

 private:
  struct Waiters {
    std::vector<Appended> appended;
    std::vector<Saved> saved;
    bool has_data = false;
  };

  [[nodiscard]] bool has_data() const { return !next_.entries.empty() || !next_.values.empty(); }
  [[nodiscard]] Instant commit_due() const {
    return std::max(retry_at_, has_data() || !trims_.empty() ? Instant() : check_at_);
  }
  void warn_of_lead(Now now);
  JobPtr begin_commit(Instant now);
  void finish_commit(Commit& commit, const std::string& failure, Instant now);
  void take_back(Commit& commit);
  void note_failure(const std::string& failure);

  bool present_;
  Contents contents_;
  overlay::Effects& effects_;
  Clock clock_;
  MessageClock message_clock_;
  StoreTime saved_time_;
  bool rolled_back_ = false;
  Instant clock_due_ = never;
  bool warned_of_lead_ = false;

  Commit next_;
  Waiters next_waiters_;
  std::optional<Waiters> committing_;
  std::string failure_;
  /// Even small values could not be written.
  bool stuck_ = false;
  Instant retry_at_;
  std::map<LogId, Trim> trims_;
  /// These wait for the next check, so that a trim which always fails spoils few commits.
  std::vector<Trim> failed_trims_;
  /// One value for each key, which its owner holds in memory too, so the owners' limits bound it.
  Values deferred_;
  /// When to look for room, or to give some back, even if there is nothing to write.
  Instant check_at_ = never;

  std::size_t free_ = 0;

  /// Each with what to do once it has run.
  std::deque<std::pair<JobPtr, std::function<void(Job&, Instant)>>> reads_;
  bool reading_ = false;
  Instant quiet_until_;
};

}  // namespace plait::broker::store

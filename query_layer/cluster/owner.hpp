// One unit at the broker that its assignment names as the owner. It keeps a backup, and hands the
// unit on when asked.
//
// Every change goes the same way. The broker that is to be the backup or the successor first gets a
// replica. Once that is ready, results wait for it as they do for the backup. Once it has every
// entry from before that, the voters are asked to name it. So whoever an assignment names has every
// entry whose results have left, and an owner that has lost its assignment unawares can publish
// nothing new.
//
// A move leaves one more replica behind, which the successor's first assignment names as the
// backup. The successor holds its results until it has a backup of its own, so that replica stays
// good until then.
#pragma once

#include "qos/control/ownership.hpp"
#include "query_layer/cluster/backup_link.hpp"
#include "query_layer/cluster/checkpointer.hpp"
#include "query_layer/placement/planner.hpp"

namespace plait::query_layer {

class Owner {
 public:
  /// With `lossy`, subscribers are told of a gap. Placement leaves it alone for `calm`.
  Owner(Host& host, Catalog& catalog, const qos::Membership& membership, qos::Ownership& ownership,
        BackupPool& pool, CheckpointStore& checkpoints, Assignment assignment,
        std::unique_ptr<Runner> runner, bool lossy, Duration calm, Now now);
  /// The replicas stay, as one may be the successor's.
  ~Owner();
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  /// Takes a later assignment of the same term.
  void handle_assignment(const Assignment& assignment);
  void handle(const ReplicaAddress& from, control::ProgressT progress, Instant now);
  /// Does nothing if the unit has begun to change meanwhile.
  void follow(const placement::Advice& advice, Instant now);
  /// Moves the unit to relieve the overloaded broker `home`, or back there, even if it is pinned.
  /// Returns false if that cannot begin now.
  bool evict(BrokerId to, BrokerId home, const std::string& reason, Instant now);
  /// Returns when to call again, if nothing stirs it.
  Instant advance(Now clocks);

  Runner& runner() { return *runner_; }
  [[nodiscard]] std::uint64_t term() const { return assignment_.term; }
  /// The broker that the unit is to go back to, if that can be reached.
  [[nodiscard]] BrokerId home() const;
  /// The unit may be moved to save traffic or to balance load.
  [[nodiscard]] bool movable(Instant now) const;
  /// While the broker shuts down: the unit has been saved, and is not about to be handed on.
  [[nodiscard]] bool saved() const;
  [[nodiscard]] boost::json::object report(Instant now) const;

 private:
  struct Change {
    enum class Kind : std::uint8_t { backup, move, split };

    Kind kind;
    Instance successor;
    /// Takes the other half of a split, or backs up the successor of a move. May be the successor.
    Instance second;
    std::string reason;
    Instant deadline;
    /// Results of the entries from this one on wait for both replicas.
    std::optional<std::uint64_t> from{};
    /// For a split: the checkpoint at which it happens.
    std::optional<std::uint64_t> at{};
    /// The voters may have accepted it, so it stands until the assignment has changed.
    bool proposed = false;
    BrokerId home{};

    [[nodiscard]] bool involves(const Instance& instance) const {
      return instance == successor || instance == second;
    }
  };

  [[nodiscard]] bool failed() const { return !runner_->failure().empty(); }
  /// Null unless this owner feeds the replica that the assignment names.
  [[nodiscard]] const BackupLink* backup() const;
  /// The assignment names a replica that the last owner left behind.
  [[nodiscard]] bool has_inherited_backup() const {
    return assignment_.backup != Instance() && backup() == nullptr;
  }
  void begin(Change::Kind kind, const Instance& successor, std::string reason, Instant now);
  bool begin_move(BrokerId to, const std::string& reason, Instant now);
  void abandon(Instant now);
  [[nodiscard]] bool shuns(BrokerId broker, Instant now) const;
  [[nodiscard]] bool is_broken(const Change& change, Instant now) const;
  [[nodiscard]] bool backup_is_useless(Instant now) const;
  void plan(Instant now);
  [[nodiscard]] bool is_heavy(Instant now) const;
  Instant replicate(Instant now);
  void guard(Now clocks);
  [[nodiscard]] bool is_ripe(const Change& change) const;
  void count_losses(Instant now);
  void propose(Instant now);

  Host& host_;
  Catalog& catalog_;
  const qos::Membership& membership_;
  qos::Ownership& ownership_;
  BackupPool& pool_;
  Assignment assignment_;
  std::unique_ptr<Runner> runner_;
  Checkpointer checkpointer_;
  /// The brokers with which a change came to nothing, and which are left alone for a while.
  std::map<BrokerId, protocol::Damper> shunned_;
  Instant began_;
  Instant calm_until_;
  /// When the results last had to wait for room.
  Instant blocked_at_ = began_;
  Instant review_at_;
  std::map<Instance, BackupLink> replicas_;
  std::optional<Change> change_;
  /// A split waits for the checkpoint that is under way, so no other begins.
  bool splits_next_ = false;

  /// The reason and the count of losses that the next assignment should have.
  std::string reason_;
  std::uint64_t losses_;
  /// The rows that results lack, and that subscribers have been told of.
  std::uint64_t lost_;
  /// Losses until then are covered by the gap that the unit started with.
  Instant told_until_;
  bool was_protected_ = false;
};

}  // namespace plait::query_layer

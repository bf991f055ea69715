// Ownership by epoch, for whatever has one owner at a time. This holds the newest assignment of
// every key that this broker has heard of, and takes its part in deciding the next. The registry
// only spreads what the voters have decided: the greater epoch wins, not the later write.
#pragma once

#include "qos/control/ballot.hpp"
#include "qos/control/control_stream.hpp"
#include "qos/control/membership.hpp"
#include "qos/control/stable_storage.hpp"

namespace plait::qos {

class Ownership {
 public:
  /// Throws WireError if the store's votes are malformed.
  Ownership(overlay::Overlay& overlay, routing::Router& router, ControlStream& stream,
            const Membership& membership, StableStorage& storage, protocol::Random& random,
            Counters& counters);

  /// Null if there is none.
  [[nodiscard]] const Assignment* find(const Key& key) const;
  /// The assignments of that resource's parts, without those that have been split.
  [[nodiscard]] std::vector<const Assignment*> of(std::uint64_t resource) const;
  [[nodiscard]] bool empty() const { return assignments_.empty(); }
  /// Grows whenever an assignment comes or changes.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// The keys whose assignments have come, changed or gone since the last call.
  std::set<Key> take_changed() { return std::exchange(changed_, {}); }

  /// Publishes the first assignment of a new resource. Throws InputError if the registry is full.
  void found(const Assignment& assignment, WallTime now);
  void erase(std::uint64_t resource, WallTime now);
  /// `exists` says whether a resource is one of that kind, such as a query.
  void add_kind(std::function<bool(std::uint64_t)> exists) { kinds_.push_back(std::move(exists)); }
  /// Erases what is left of resources that have been of no kind since the last call.
  void sweep(WallTime now);

  /// Runs Paxos until the key has a next assignment, this or another, or until withdraw().
  void propose(Assignment wanted, Instant now);
  /// This broker has asked the voters to accept an assignment without a backup.
  [[nodiscard]] bool is_dropping_backup(const Key& key) const;
  /// Drops the key's proposal, unless voters may have accepted it.
  void withdraw(const Key& key);
  /// Voters may have accepted one of this broker's proposals, which could make it an owner.
  [[nodiscard]] bool deciding() const;

  /// Each throws WireError.
  void handle(BrokerId from, const control::VoteRequestT& vote_request, WallTime now);
  void handle(BrokerId from, const control::VoteT& vote, Now now);
  void learn(const Assignment& assignment, WallTime now);

  /// Names this broker's stored votes in its link-state record. It changes if they are lost.
  [[nodiscard]] std::uint64_t memory() const { return memory_; }
  /// Discards the memory: others decide without a broker that has left, so its old votes are void.
  void handle_shutdown();

  void follow_registry(WallTime now);
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return send_at_; }

 private:
  struct Open {
    Proposal proposal;
    Request request;
  };

  /// Keeps the assignment, and returns true, if its epoch is the newest so far.
  bool note(const Assignment& assignment);
  void spread(const Assignment& assignment, WallTime now);
  [[nodiscard]] Duration latency_to_voters(const Assignment& assignment) const;
  void schedule(Open& open, Instant at);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  ControlStream& stream_;
  const Membership& membership_;
  StableStorage& storage_;
  protocol::Random& random_;
  Counters& counters_;
  std::map<Key, Assignment> assignments_;
  std::set<Key> changed_;
  std::uint64_t version_ = 0;
  std::vector<std::function<bool(std::uint64_t)>> kinds_;
  std::set<std::uint64_t> unknown_;

  std::uint64_t memory_;
  bool memory_settled_ = false;
  std::map<Key, control::VoteT> votes_;
  std::map<Key, Open> open_;
  Instant send_at_ = never;
};

}  // namespace plait::qos

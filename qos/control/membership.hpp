// The failure detector for ownership: which brokers are there to own and to vote, as link state has
// it. It may be wrong, which costs a needless move and never makes two owners.
#pragma once

#include "overlay/overlay.hpp"
#include "qos/control/assignment.hpp"
#include "routing/paths/router.hpp"

namespace plait::qos {

class Membership {
 public:
  struct Candidate {
    Instance instance;
    Duration latency;
  };

  /// `voters` are the brokers that decide, if the settings name them.
  Membership(overlay::Overlay& overlay, routing::Router& router,
             const std::vector<std::string>& voters)
      : overlay_(overlay), router_(router), named_voters_(voters) {}

  /// Brings the states up to date with link state. Every answer below is as of the last call.
  void advance(Instant now);
  /// Grows whenever a broker comes, goes or changes what it offers.
  [[nodiscard]] std::uint64_t version() const { return changes_; }

  [[nodiscard]] Instance self() const { return {overlay_.self().id, overlay_.self().incarnation}; }
  [[nodiscard]] overlay::LinkStateDatabase& link_state() const { return overlay_.link_state(); }
  [[nodiscard]] Duration latency_to(BrokerId broker) const { return router_.latency_to(broker); }
  [[nodiscard]] std::string name_of(const Instance& instance) const {
    return link_state().name_of(instance.broker());
  }
  /// The assignment has the name, except at first for the second half of a split.
  [[nodiscard]] std::string name_of_owner(const Assignment& assignment) const {
    return assignment.owner_name.empty() ? name_of(assignment.owner) : assignment.owner_name;
  }
  /// That incarnation can be reached, over links that are not suspect.
  [[nodiscard]] bool up(const Instance& instance) const;
  /// The instance has been out of reach for long enough to be replaced.
  [[nodiscard]] bool lost(const Instance& instance, Instant now) const;
  /// When that broker last restarted, came up or ceased to be up, as far as this one has seen.
  [[nodiscard]] Instant last_turned(BrokerId broker) const;
  /// The instance has shut down, or its broker has restarted.
  [[nodiscard]] bool ended(const Instance& instance) const;
  /// That broker offers capacity, so it may be made an owner.
  [[nodiscard]] bool hosting(BrokerId broker) const;
  [[nodiscard]] bool left(BrokerId broker) const;
  /// Every incarnation that may yet send a message.
  [[nodiscard]] std::vector<Instance> incarnations() const;
  /// The other brokers that are up and offer capacity, nearest first.
  [[nodiscard]] std::vector<Candidate> candidates() const;

  /// A quorum of its voters can be reached to decide the next assignment.
  [[nodiscard]] bool can_decide(const Assignment& assignment) const {
    return reaches(assignment, false);
  }
  /// So many of its voters can be reached that the rest cannot decide without them.
  [[nodiscard]] bool in_majority(const Assignment& assignment) const {
    return reaches(assignment, true);
  }
  /// The voters that the assignment should have with that owner.
  [[nodiscard]] std::vector<control::Voter> voters_for(const Assignment& assignment, BrokerId owner,
                                                       Instant now) const;
  /// The next assignment if `owner` is to take over, as handed_over() with the owner's voters.
  [[nodiscard]] Assignment hand_over(const Assignment& assignment, const Instance& owner,
                                     std::uint64_t predecessor, std::string reason,
                                     Instant now) const;

 private:
  enum class State : std::uint8_t { up, suspect, unreachable, left };
  struct Known {
    Incarnation incarnation;
    State state;
    float capacity;
    std::uint64_t memory;
    /// When it last restarted, came up or ceased to be up.
    Instant since;
  };

  [[nodiscard]] const Known* find(BrokerId broker) const;
  [[nodiscard]] bool reaches(const Assignment& assignment, bool ignore_memory) const;

  overlay::Overlay& overlay_;
  routing::Router& router_;
  const std::vector<std::string>& named_voters_;
  std::map<BrokerId, Known> known_;
  std::uint64_t version_ = 0;
  std::uint64_t changes_ = 0;
};

}  // namespace plait::qos

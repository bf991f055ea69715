// One unit as its backup has it, or a broker that is about to become its backup or its owner. If
// the owner keeps lagging, the standby runs the same entries itself, to see which is faster.
#pragma once

#include "broker/queries/units/context.hpp"
#include "query_layer/recovery/replica.hpp"

namespace plait::broker::queries {

class Standby {
 public:
  /// It calls `stir` whenever it has work. Throws InputError.
  Standby(Context& context, Definition definition, const Correspondent& owner, std::uint64_t first,
          std::function<void()> stir, Instant now);

  /// Each throws WireError, after which it is of no use.
  void handle(letters::ReplicationUnion& letter, Now now);
  /// Call after messages are handed out. Returns when to call again, if nothing stirs it.
  Instant advance(Now now);
  /// Throws Refusal if the settings no longer let it run the query.
  void check_rights() const;

  [[nodiscard]] const Correspondent& owner() const { return owner_; }
  [[nodiscard]] std::uint64_t tenure() const { return owner_.tenure; }
  /// The seat counts on this replica.
  [[nodiscard]] bool backs(const Seat& seat) const {
    return seat.backup == context_.liveness.self() &&
           (owner_.tenure == seat.tenure || owner_.tenure == seat.heir_of);
  }
  [[nodiscard]] bool whole() const { return replica_.checkpoint() != nullptr; }
  /// Results from before its checkpoint may never have been delivered.
  [[nodiscard]] bool lossy() const { return replica_.checkpoint()->head.lossy; }
  /// It has overtaken the owner.
  [[nodiscard]] bool faster() const { return faster_; }

  /// Of one that is whole: the unit, or that half of it, connected to its input. The standby is of
  /// no further use.
  std::unique_ptr<Runner> take_over(const Seat& seat, std::function<void()> stir, Now now);

 private:
  void drain(bool all, Instant now);
  void follow();
  Instant speculate(Now now);

  Context& context_;
  Definition definition_;
  Correspondent owner_;
  std::function<void()> stir_;
  query_layer::StepPtr plan_;
  std::deque<Tap> taps_;
  query_layer::Replica replica_;
  letters::ProgressT told_;

  std::uint64_t owner_done_ = 0;
  Instant lagging_since_ = never;
  std::unique_ptr<Runner> shadow_;
  /// When the shadow gives up; without one, when the next may start.
  Instant trial_ends_;
  bool faster_ = false;
};

}  // namespace plait::broker::queries

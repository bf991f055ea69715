// Which brokers are there to run queries and to vote, as link state has it. It may be wrong, which
// costs a needless move and never a result.
#pragma once

#include "broker/queries/services.hpp"
#include "query_layer/recovery/seat.hpp"

namespace plait::broker::queries {

using letters::Holder;
using query_layer::Seat;

class Liveness {
 public:
  struct Candidate {
    Holder holder;
    Duration latency;
  };

  explicit Liveness(const Services& services) : services_(services) {}

  /// Call in each turn in which it is asked anything.
  void advance(Instant now);
  /// Whether a broker has come, gone or changed what it offers since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

  [[nodiscard]] Holder self() const {
    return {services_.overlay.self().id, services_.overlay.self().incarnation};
  }
  /// That run can be reached, over links that are not suspect.
  [[nodiscard]] bool up(const Holder& holder) const;
  /// It has been away for long enough to do without it.
  [[nodiscard]] bool lost(const Holder& holder, Instant now) const;
  /// It has shut down, or its broker has started again.
  [[nodiscard]] bool ended(const Holder& holder) const;
  /// That broker takes queries.
  [[nodiscard]] bool hosting(BrokerId broker) const;
  [[nodiscard]] bool left(BrokerId broker) const;
  /// Every run that may yet send a message.
  [[nodiscard]] std::vector<Holder> runs() const;
  /// The other brokers that are up and take queries, nearest first.
  [[nodiscard]] std::vector<Candidate> candidates() const;

  /// Enough of its voters can be reached to decide the next seat.
  [[nodiscard]] bool can_decide(const Seat& seat) const { return reaches(seat, false); }
  /// Enough of them can be reached that no others decide it.
  [[nodiscard]] bool in_majority(const Seat& seat) const { return reaches(seat, true); }
  /// The voters that the seat should have with that owner.
  [[nodiscard]] std::vector<letters::Voter> voters_for(const Seat& seat, BrokerId owner,
                                                       Instant now) const;

 private:
  enum class State : std::uint8_t { up, suspect, unreachable, left };
  struct Known {
    Incarnation run;
    State state;
    float capacity;
    std::uint64_t memory;
    /// When it last began, or ceased to be up.
    Instant since;
  };

  [[nodiscard]] const Known* find(BrokerId broker) const;
  [[nodiscard]] bool reaches(const Seat& seat, bool forgetful_count) const;

  const Services& services_;
  std::map<BrokerId, Known> known_;
  std::uint64_t version_ = 0;
  bool changed_ = false;
};

}  // namespace plait::broker::queries

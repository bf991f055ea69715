#include "qos/control/membership.hpp"

namespace plait::qos {
namespace {

/// Ample for a link that is replaced, and for a record that is on its way.
constexpr Duration unreachable_timeout = 150ms;
/// A broker that is merely busy is suspect for moments.
constexpr Duration suspect_timeout = 1s;
constexpr Duration voter_timeout = 1min;

}  // namespace

void Membership::advance(Instant now) {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  const std::uint64_t version = router_.version() + link_state.version();
  if (std::exchange(version_, version) == version) return;
  std::erase_if(known_, [&](const auto& entry) { return link_state.find(entry.first) == nullptr; });
  for (const auto& [broker, member] : link_state.members()) {
    if (member.assumed) continue;
    const wire::LinkStateT& record = member.record;
    State state = record.left ? State::left : State::unreachable;
    if (link_state.reachable(broker)) {
      const bool suspect = router_.measure(router_.steered(broker)).suspect;
      state = suspect ? State::suspect : State::up;
    }
    Known& known = known_[broker];
    if (std::tie(known.incarnation, known.state, known.capacity, known.memory) ==
        std::tie(record.incarnation, state, record.capacity, record.memory))
      continue;
    const bool turned = known.incarnation != record.incarnation ||
                        (known.state == State::up) != (state == State::up);
    known = {record.incarnation, state, record.capacity, record.memory, turned ? now : known.since};
    ++changes_;
  }
}

const Membership::Known* Membership::find(BrokerId broker) const {
  const auto found = known_.find(broker);
  return found == known_.end() ? nullptr : &found->second;
}

bool Membership::up(const Instance& instance) const {
  const Known* known = find(instance.broker());
  return known != nullptr && known->incarnation == instance.incarnation() &&
         known->state == State::up;
}

Instant Membership::last_turned(BrokerId broker) const {
  const Known* known = find(broker);
  return known != nullptr ? known->since : overlay_.self().started.steady;
}

bool Membership::ended(const Instance& instance) const {
  const Known* known = find(instance.broker());
  return known != nullptr &&
         (known->incarnation != instance.incarnation() || known->state == State::left);
}

bool Membership::lost(const Instance& instance, Instant now) const {
  const Known* known = find(instance.broker());
  if (up(instance)) return false;
  if (known == nullptr || instance.broker() == self().broker() || known->state == State::left)
    return true;
  const bool only_suspect =
      known->state == State::suspect && known->incarnation == instance.incarnation();
  return now - known->since >= (only_suspect ? suspect_timeout : unreachable_timeout);
}

bool Membership::hosting(BrokerId broker) const {
  const Known* known = find(broker);
  return known != nullptr && known->capacity > 0;
}

bool Membership::left(BrokerId broker) const {
  const Known* known = find(broker);
  return known != nullptr && known->state == State::left;
}

std::vector<Instance> Membership::incarnations() const {
  std::vector<Instance> incarnations;
  for (const auto& [broker, member] : overlay_.link_state().members()) {
    if (!member.record.forgotten && !member.assumed)
      incarnations.emplace_back(broker, member.record.incarnation);
  }
  return incarnations;
}

std::vector<Membership::Candidate> Membership::candidates() const {
  std::vector<Candidate> found;
  for (const auto& [broker, known] : known_) {
    if (broker != self().broker() && known.state == State::up && known.capacity > 0)
      found.push_back({{broker, known.incarnation}, router_.latency_to(broker)});
  }
  std::ranges::stable_sort(found, {}, &Candidate::latency);
  return found;
}

bool Membership::reaches(const Assignment& assignment, bool ignore_memory) const {
  return is_quorum(assignment, [&](const control::Voter& voter) {
    const Known* known = find(voter.broker());
    if (known == nullptr || known->state == State::unreachable) return VoterState::absent;
    if (known->state == State::left) return VoterState::excused;
    return ignore_memory || known->memory == voter.memory() ? VoterState::sure
                                                            : VoterState::present;
  });
}

std::vector<control::Voter> Membership::voters_for(const Assignment& assignment, BrokerId owner,
                                                   Instant now) const {
  std::vector<control::Voter> voters;
  const auto add = [&](BrokerId broker) {
    if (voters.size() == max_voters ||
        std::ranges::count(voters, broker, &control::Voter::broker) > 0)
      return;
    const Known* known = find(broker);
    const auto old = std::ranges::find(assignment.voters, broker, &control::Voter::broker);
    voters.emplace_back(broker, known != nullptr                 ? known->memory
                                : old != assignment.voters.end() ? old->memory()
                                                                 : 0);
  };
  if (!named_voters_.empty()) {
    for (const std::string& name : named_voters_) add(protocol::broker_id(name));
    std::ranges::stable_partition(
        voters, [&](const control::Voter& each) { return each.broker() == owner; });
    return voters;
  }
  add(owner);
  for (const control::Voter& voter : assignment.voters) {
    const Known* known = find(voter.broker());
    const Instant since = last_turned(voter.broker());
    const bool there = known != nullptr && known->state <= State::suspect;
    if (!left(voter.broker()) && (there || now - since < voter_timeout)) add(voter.broker());
  }
  for (const BrokerId broker : overlay_.link_state().fellows()) add(broker);
  return voters;
}

Assignment Membership::hand_over(const Assignment& assignment, const Instance& owner,
                                 std::uint64_t predecessor, std::string reason, Instant now) const {
  Assignment next = handed_over(assignment, owner, predecessor, std::move(reason));
  next.owner_name = name_of(owner);
  next.voters = voters_for(assignment, owner.broker(), now);
  return next;
}

}  // namespace plait::qos

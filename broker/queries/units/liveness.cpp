#include "broker/queries/units/liveness.hpp"

namespace plait::broker::queries {
namespace {

/// Ample for a link that is replaced, and for a record that is on its way.
constexpr Duration unreachable_patience = 150ms;
/// A broker that is merely busy is suspect for moments.
constexpr Duration suspect_patience = 1s;
constexpr Duration voter_patience = 1min;

}  // namespace

void Liveness::advance(Instant now) {
  overlay::Roster& roster = services_.overlay.roster();
  const std::uint64_t version = services_.router.version() + roster.version();
  if (std::exchange(version_, version) == version) return;
  std::erase_if(known_, [&](const auto& entry) { return roster.find(entry.first) == nullptr; });
  for (const auto& [broker, member] : roster.members()) {
    const wire::LinkStateT& record = member.record;
    State state = record.left ? State::left : State::unreachable;
    if (roster.reachable(broker)) {
      const bool suspect = services_.router.measure(services_.router.steered(broker)).suspect;
      state = suspect ? State::suspect : State::up;
    }
    Known& known = known_[broker];
    if (std::tie(known.run, known.state, known.capacity, known.memory) ==
        std::tie(record.incarnation, state, record.capacity, record.memory))
      continue;
    const bool turned =
        known.run != record.incarnation || (known.state == State::up) != (state == State::up);
    known = {record.incarnation, state, record.capacity, record.memory, turned ? now : known.since};
    changed_ = true;
  }
}

const Liveness::Known* Liveness::find(BrokerId broker) const {
  const auto found = known_.find(broker);
  return found == known_.end() ? nullptr : &found->second;
}

bool Liveness::up(const Holder& holder) const {
  const Known* known = find(holder.broker());
  return known != nullptr && known->run == holder.run() && known->state == State::up;
}

bool Liveness::ended(const Holder& holder) const {
  const Known* known = find(holder.broker());
  return known != nullptr && (known->run != holder.run() || known->state == State::left);
}

bool Liveness::lost(const Holder& holder, Instant now) const {
  const Known* known = find(holder.broker());
  if (up(holder)) return false;
  if (known == nullptr || holder.broker() == self().broker() || known->state == State::left)
    return true;
  const bool only_suspect = known->state == State::suspect && known->run == holder.run();
  return now - known->since >= (only_suspect ? suspect_patience : unreachable_patience);
}

bool Liveness::hosting(BrokerId broker) const {
  const Known* known = find(broker);
  return known != nullptr && known->capacity > 0;
}

bool Liveness::left(BrokerId broker) const {
  const Known* known = find(broker);
  return known != nullptr && known->state == State::left;
}

std::vector<Holder> Liveness::runs() const {
  std::vector<Holder> runs;
  for (const auto& [broker, member] : services_.overlay.roster().members()) {
    if (!member.record.forgotten) runs.emplace_back(broker, member.record.incarnation);
  }
  return runs;
}

std::vector<Liveness::Candidate> Liveness::candidates() const {
  std::vector<Candidate> found;
  for (const auto& [broker, known] : known_) {
    if (broker != self().broker() && known.state == State::up && known.capacity > 0)
      found.push_back({{broker, known.run}, services_.router.latency_to(broker)});
  }
  std::ranges::stable_sort(found, {}, &Candidate::latency);
  return found;
}

bool Liveness::reaches(const Seat& seat, bool forgetful_count) const {
  using query_layer::Stance;
  return query_layer::is_quorum(seat, [&](const letters::Voter& voter) {
    const Known* known = find(voter.broker());
    if (known == nullptr || known->state == State::unreachable) return Stance::absent;
    if (known->state == State::left) return Stance::excused;
    return forgetful_count || known->memory == voter.memory() ? Stance::sure : Stance::present;
  });
}

std::vector<letters::Voter> Liveness::voters_for(const Seat& seat, BrokerId owner,
                                                 Instant now) const {
  std::vector<letters::Voter> voters;
  const auto add = [&](BrokerId broker) {
    if (voters.size() == query_layer::max_voters ||
        std::ranges::count(voters, broker, &letters::Voter::broker) > 0)
      return;
    const Known* known = find(broker);
    const auto old = std::ranges::find(seat.voters, broker, &letters::Voter::broker);
    voters.emplace_back(broker, known != nullptr           ? known->memory
                                : old != seat.voters.end() ? old->memory()
                                                           : 0);
  };
  if (const std::vector<std::string>& named = services_.options.queries.voters; !named.empty()) {
    for (const std::string& name : named) add(protocol::broker_id(name));
    std::ranges::stable_partition(
        voters, [&](const letters::Voter& each) { return each.broker() == owner; });
    return voters;
  }
  add(owner);
  for (const letters::Voter& voter : seat.voters) {
    const Known* known = find(voter.broker());
    const Instant since = known != nullptr ? known->since : services_.overlay.self().started.steady;
    const bool there = known != nullptr && known->state <= State::suspect;
    if (!left(voter.broker()) && (there || now - since < voter_patience)) add(voter.broker());
  }
  for (const BrokerId broker : services_.overlay.roster().graph().brokers) add(broker);
  return voters;
}

}  // namespace plait::broker::queries

#include "qos/control/ownership.hpp"

#include <ranges>

#include <stored_generated.h>

#include "protocol/wire/packing.hpp"

namespace plait::qos {
namespace {

constexpr std::string_view assignment_prefix = "seat/";
constexpr std::string_view vote_prefix = "vote/";
constexpr std::string_view memory_key = "voter";
/// The grace covers a voter's write to disk.
constexpr Request::Timeout vote_timeout{2, {100ms, 100ms}};

std::string key_in(std::string_view prefix, const Key& key) {
  return std::string(prefix) + text_of(key);
}

control::DecidedT news_of(const Assignment& assignment) {
  control::DecidedT message;
  message.assignment = std::make_unique<Assignment>(assignment);
  return message;
}

template <class Map>
auto of_resource(Map& map, std::uint64_t resource) {
  return std::ranges::subrange(map.lower_bound({resource, 0, 0}),
                               map.upper_bound({resource, 255, 255}));
}

// These two translate between control.fbs and stored.fbs, in either direction.

template <class To, class From>
To assignment_as(const From& from) {
  To to;
  to.key = {from.key.resource(), from.key.of(), from.key.index()};
  to.epoch = from.epoch;
  to.owner = {from.owner.broker(), from.owner.incarnation()};
  to.owner_name = from.owner_name;
  to.backup = {from.backup.broker(), from.backup.incarnation()};
  for (const auto& voter : from.voters) to.voters.emplace_back(voter.broker(), voter.memory());
  to.term = from.term;
  to.predecessor = from.predecessor;
  to.losses = from.losses;
  to.split = from.split;
  to.pinned = from.pinned;
  to.reason = from.reason;
  for (const auto& each : from.sources)
    to.sources.emplace_back(each.feed(), each.origin(), each.lane());
  to.home = from.home;
  return to;
}

template <class To, class From>
To vote_as(const From& from) {
  using Value = typename decltype(To::value)::element_type;
  To to;
  to.key = {from.key.resource(), from.key.of(), from.key.index()};
  to.epoch = from.epoch;
  to.promised = {from.promised.round(), from.promised.proposer()};
  to.accepted = {from.accepted.round(), from.accepted.proposer()};
  if (from.value) to.value = std::make_unique<Value>(assignment_as<Value>(*from.value));
  return to;
}

}  // namespace

Ownership::Ownership(overlay::Overlay& overlay, routing::Router& router, ControlStream& stream,
                     const Membership& membership, StableStorage& storage, protocol::Random& random,
                     Counters& counters)
    : overlay_(overlay),
      router_(router),
      stream_(stream),
      membership_(membership),
      storage_(storage),
      random_(random),
      counters_(counters),
      memory_(static_cast<std::uint64_t>(overlay.self().incarnation)) {
  for (const auto& [name, value] : storage.take_saved(vote_prefix)) {
    auto vote = vote_as<control::VoteT>(protocol::unpack<stored::VoteT>(value));
    votes_[vote.key] = vote;
  }
  for (const auto& [name, value] : storage.take_saved(memory_key)) {
    if (value.size() == sizeof memory_) memory_ = protocol::load<std::uint64_t>(value);
  }
}

const Assignment* Ownership::find(const Key& key) const {
  const auto found = assignments_.find(key);
  return found == assignments_.end() ? nullptr : &found->second;
}

std::vector<const Assignment*> Ownership::of(std::uint64_t resource) const {
  std::vector<const Assignment*> found;
  for (const auto& [key, assignment] : of_resource(assignments_, resource)) {
    if (!assignment.split) found.push_back(&assignment);
  }
  return found;
}

bool Ownership::note(const Assignment& assignment) {
  check_assignment(assignment);
  if (const Assignment* old = find(assignment.key);
      old != nullptr && old->epoch >= assignment.epoch)
    return false;
  assignments_[assignment.key] = assignment;
  changed_.insert(assignment.key);
  ++version_;
  open_.erase(assignment.key);
  if (!std::exchange(memory_settled_, true)) {
    Bytes value;
    protocol::store(value, memory_);
    storage_.put(std::string(memory_key), std::move(value));
  }
  if (assignment.split) {
    for (const Assignment& half : halves_of(assignment)) note(half);
  }
  return true;
}

void Ownership::found(const Assignment& assignment, WallTime now) {
  overlay_.write_registry(key_in(assignment_prefix, assignment.key),
                          protocol::pack(assignment_as<stored::AssignmentT>(assignment)), now);
  note(assignment);
}

void Ownership::spread(const Assignment& assignment, WallTime now) {
  try {
    found(assignment, now);
  } catch (const protocol::InputError& error) {
    // Whoever acts on an older assignment is told of this one by the voters.
    overlay_.effects().log(overlay::Severity::warning, "an assignment cannot be spread: {}",
                           error.what());
  }
}

void Ownership::learn(const Assignment& assignment, WallTime now) {
  if (note(assignment)) spread(assignment, now);
}

void Ownership::follow_registry(WallTime now) {
  for (const auto& [name, text] : overlay_.registry().take_changes(assignment_prefix)) {
    if (!text) continue;
    try {
      const auto assignment =
          assignment_as<Assignment>(protocol::unpack<stored::AssignmentT>(*text));
      if (!note(assignment) && find(assignment.key)->epoch > assignment.epoch)
        spread(Assignment(*find(assignment.key)), now);
    } catch (const protocol::WireError&) {
      ++counters_.bad_frames;
    }
  }
}

void Ownership::erase(std::uint64_t resource, WallTime now) {
  for (const auto& [key, assignment] : of_resource(assignments_, resource)) {
    changed_.insert(key);
    open_.erase(key);
    const wire::RegistryEntryT* entry = overlay_.registry().find(key_in(assignment_prefix, key));
    if (entry != nullptr && !entry->erased)
      overlay_.write_registry(key_in(assignment_prefix, key), std::nullopt, now);
  }
  for (const auto& [key, vote] : of_resource(votes_, resource))
    storage_.put(key_in(vote_prefix, key), std::nullopt);
  assignments_.erase(of_resource(assignments_, resource).begin(),
                     of_resource(assignments_, resource).end());
  votes_.erase(of_resource(votes_, resource).begin(), of_resource(votes_, resource).end());
}

void Ownership::sweep(WallTime now) {
  const auto known = [&](std::uint64_t resource) {
    return std::ranges::any_of(kinds_, [&](const auto& exists) { return exists(resource); });
  };
  for (const std::uint64_t resource : std::exchange(unknown_, {})) {
    if (!known(resource)) erase(resource, now);
  }
  for (const auto& [key, assignment] : assignments_) unknown_.insert(key.resource());
  for (const auto& [key, vote] : votes_) unknown_.insert(key.resource());
  std::erase_if(unknown_, known);
}

void Ownership::handle_shutdown() {
  storage_.put(std::string(memory_key), std::nullopt);
  memory_settled_ = true;
}

void Ownership::propose(Assignment wanted, Instant now) {
  if (const auto open = open_.find(wanted.key); open != open_.end())
    return open->second.proposal.set_wanted(std::move(wanted));
  const Key key = wanted.key;
  Open open{{*find(key), std::move(wanted), membership_.self().incarnation()},
            Request(vote_timeout)};
  schedule(open_.emplace(key, std::move(open)).first->second, now);
}

bool Ownership::is_dropping_backup(const Key& key) const {
  const auto open = open_.find(key);
  return open != open_.end() && open->second.proposal.committed() &&
         open->second.proposal.vote_request().value->backup == Instance();
}

void Ownership::withdraw(const Key& key) {
  const auto open = open_.find(key);
  if (open != open_.end() && !open->second.proposal.binding()) open_.erase(open);
}

bool Ownership::deciding() const {
  return std::ranges::any_of(open_,
                             [](const auto& each) { return each.second.proposal.binding(); });
}

void Ownership::schedule(Open& open, Instant at) {
  open.request.send_at(at);
  send_at_ = std::min(send_at_, at);
}

Duration Ownership::latency_to_voters(const Assignment& assignment) const {
  return router_.farthest(assignment.voters | std::views::transform(&control::Voter::broker));
}

void Ownership::advance(Instant now) {
  if (now < send_at_) return;
  send_at_ = never;
  for (auto& [key, open] : open_) {
    const control::VoteRequestT& vote_request = open.proposal.vote_request();
    if (open.request.due(now)) {
      for (const control::Voter& voter : vote_request.base->voters)
        stream_.send_datagram(voter.broker(), vote_request);
      open.request.handle_sent(latency_to_voters(*vote_request.base), now);
    }
    send_at_ = std::min(send_at_, open.request.next_deadline());
  }
}

void Ownership::handle(BrokerId from, const control::VoteRequestT& vote_request, WallTime now) {
  const Key key = vote_request.base->key;
  learn(*vote_request.base, now);
  if (find(key)->epoch > vote_request.base->epoch)
    return stream_.send_datagram(from, news_of(*find(key)));
  if (vote_request.value) check_assignment(*vote_request.value);
  control::VoteT& vote = votes_[key];
  if (vote_on(vote_request, vote))
    storage_.put(key_in(vote_prefix, key), protocol::pack(vote_as<stored::VoteT>(vote)));
  storage_.when_saved([this, from, answer = vote](const std::string& failure) mutable {
    answer.memory = failure.empty() ? memory_ : 0;
    stream_.send_datagram(from, answer);
  });
}

void Ownership::handle(BrokerId from, const control::VoteT& vote, Now now) {
  using enum Proposal::Step;
  const auto found = open_.find(vote.key);
  if (found == open_.end()) return;
  Open& open = found->second;
  const control::VoteRequestT& vote_request = open.proposal.vote_request();
  switch (open.proposal.handle_vote(from, vote,
                                    [&](BrokerId each) { return membership_.left(each); })) {
    case none:
      return;
    case send:
      return schedule(open, now.steady);
    case outbid:
      return schedule(
          open, now.steady + random_.between(0s, 3 * open.request.timeout(
                                                         latency_to_voters(*vote_request.base))));
    case decided:
      return learn(Assignment(*vote_request.value), now.wall);
  }
}

}  // namespace plait::qos

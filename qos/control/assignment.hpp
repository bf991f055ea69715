// An assignment says who owns one part of a resource in one epoch, and who votes on the next.
#pragma once

#include <array>
#include <functional>
#include <string>

#include <control_generated.h>

namespace plait::control {

inline auto operator<=>(const Key& a, const Key& b) {
  return std::tuple(a.resource(), a.of(), a.index()) <=>
         std::tuple(b.resource(), b.of(), b.index());
}
inline auto operator<=>(const Instance& a, const Instance& b) {
  return std::pair(a.broker(), a.incarnation()) <=> std::pair(b.broker(), b.incarnation());
}
inline auto operator<=>(const Voter& a, const Voter& b) {
  return std::pair(a.broker(), a.memory()) <=> std::pair(b.broker(), b.memory());
}
inline auto operator<=>(const Source& a, const Source& b) {
  return std::tuple(a.feed(), a.origin(), a.lane()) <=> std::tuple(b.feed(), b.origin(), b.lane());
}
inline auto operator<=>(const Ballot& a, const Ballot& b) {
  return std::pair(a.round(), a.proposer()) <=> std::pair(b.round(), b.proposer());
}

template <class Struct>
  requires std::same_as<Struct, Key> || std::same_as<Struct, Instance> ||
           std::same_as<Struct, Voter> || std::same_as<Struct, Ballot> ||
           std::same_as<Struct, Source>
bool operator==(const Struct& a, const Struct& b) {
  return std::is_eq(a <=> b);
}

}  // namespace plait::control

namespace plait::qos {

using control::Instance;
using control::Key;
using Assignment = control::AssignmentT;

inline constexpr std::size_t max_voters = 9;

/// Of a resource that has not been split.
inline Key whole_key(std::uint64_t resource) {
  return {resource, 1, 0};
}
/// The key as it is spelled in the registry and the store.
std::string text_of(const Key& key);

/// Throws WireError if it is malformed.
void check_assignment(const Assignment& assignment);

/// A copy with the next epoch.
Assignment next_assignment(const Assignment& assignment);
/// The next assignment, with a new owner that has no backup yet. `predecessor` is the term of the
/// replica that it continues from, or 0.
Assignment handed_over(const Assignment& assignment, Instance owner, std::uint64_t predecessor,
                       std::string reason);
/// The first assignments of the two halves of a split key.
std::array<Assignment, 2> halves_of(const Assignment& assignment);

/// How a voter counts towards a quorum. One that has lost its votes since the assignment named it
/// may have helped to decide otherwise, so it is only `present`. One that has left is `excused`.
enum class VoterState : std::uint8_t { absent, excused, present, sure };

/// A quorum is a majority of `sure` voters, with the first breaking a tie, or all but the excused.
bool is_quorum(const Assignment& assignment,
               const std::function<VoterState(const control::Voter&)>& state_of);

}  // namespace plait::qos

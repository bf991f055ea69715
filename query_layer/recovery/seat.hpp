// Units, and who holds them. A unit is a query, or a part of one: what has one owner, one lineage
// and one backup.
#pragma once

#include <functional>
#include <string>

#include <letters_generated.h>

#include "query_layer/sql/plan.hpp"

namespace plait::letters {

inline auto operator<=>(const Key& a, const Key& b) {
  return std::tuple(a.query(), a.of(), a.index()) <=> std::tuple(b.query(), b.of(), b.index());
}
inline auto operator<=>(const Holder& a, const Holder& b) {
  return std::pair(a.broker(), a.run()) <=> std::pair(b.broker(), b.run());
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
  requires std::same_as<Struct, Key> || std::same_as<Struct, Holder> ||
           std::same_as<Struct, Voter> || std::same_as<Struct, Ballot> ||
           std::same_as<Struct, Source>
bool operator==(const Struct& a, const Struct& b) {
  return std::is_eq(a <=> b);
}

}  // namespace plait::letters

namespace plait::query_layer {

using letters::Holder;
using letters::Key;
using Seat = letters::SeatT;

inline Part part_of(const Key& key) {
  return {key.of(), key.index()};
}

/// As in the keys of the registry and the store.
std::string text_of(const Key& key);

/// Throws WireError if it is malformed.
void check_seat(const Seat& seat);

/// The seat after this one, with nothing else changed yet.
Seat next_seat(const Seat& seat);
/// The next seat, with a new owner that has no backup yet. `heir_of` is the tenure of its replica,
/// or 0.
Seat handed_over(const Seat& seat, Holder owner, std::uint64_t heir_of, std::string reason);
/// The first seats of the two halves of one that is split.
std::array<Seat, 2> halves_of(const Seat& seat);

/// How a voter stands towards a decision. One that has forgotten its votes since the seat named it
/// may have helped to decide otherwise, so it is only `present`. One that has left for good, and
/// forgotten, is `excused`.
enum class Stance : std::uint8_t { absent, excused, present, sure };

/// A majority that is sure, in which the first voter breaks a tie; or else all who are not excused.
bool is_quorum(const Seat& seat, const std::function<Stance(const letters::Voter&)>& stance_of);

}  // namespace plait::query_layer

#include "query_layer/recovery/seat.hpp"

#include <fmt/core.h>

#include "protocol/errors.hpp"
#include "query_layer/runtime/options.hpp"

namespace plait::query_layer {

std::string text_of(const Key& key) {
  return fmt::format("{:x}.{}.{}", key.query(), key.of(), key.index());
}

void check_seat(const Seat& seat) {
  if (!part_of(seat.key).valid() || seat.voters.empty() || seat.voters.size() > max_voters ||
      (seat.split && seat.key.of() == protocol::partitions)) {
    throw protocol::WireError("a seat is malformed");
  }
}

Seat next_seat(const Seat& seat) {
  Seat next = seat;
  ++next.epoch;
  return next;
}

Seat handed_over(const Seat& seat, Holder owner, std::uint64_t heir_of, std::string reason) {
  Seat next = next_seat(seat);
  next.owner = owner;
  next.backup = {};
  next.tenure = next.epoch;
  next.heir_of = heir_of;
  next.pinned = seat.pinned && owner.broker() == seat.owner.broker();
  next.reason = std::move(reason);
  return next;
}

std::array<Seat, 2> halves_of(const Seat& seat) {
  const auto half = [&](Holder owner, unsigned index) {
    Seat next = handed_over(seat, owner, seat.tenure, seat.reason);
    next.key = {seat.key.query(), static_cast<std::uint8_t>(2 * seat.key.of()),
                static_cast<std::uint8_t>(index)};
    next.split = false;
    if (owner != seat.owner) next.owner_name.clear();
    return next;
  };
  return {half(seat.owner, seat.key.index()), half(seat.backup, seat.key.index() + seat.key.of())};
}

bool is_quorum(const Seat& seat, const std::function<Stance(const letters::Voter&)>& stance_of) {
  std::vector<Stance> stances(seat.voters.size());
  std::ranges::transform(seat.voters, stances.begin(), stance_of);
  const auto weight =
      (2 * std::ranges::count(stances, Stance::sure)) + (stances.front() == Stance::sure ? 1 : 0);
  const auto [least, most] = std::ranges::minmax(stances);
  return std::cmp_greater(weight, stances.size()) ||
         (least > Stance::absent && most > Stance::excused);
}

}  // namespace plait::query_layer

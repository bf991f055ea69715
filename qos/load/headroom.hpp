// The spare capacity that other brokers have announced for themselves and their links, less the
// work that this broker has sent them too recently to show in the announcements.
#pragma once

#include <deque>

#include "overlay/link_state_database.hpp"

namespace plait::qos {

class Headroom {
 public:
  /// A broker's loop, its workers, or its link to a peer.
  struct Resource {
    BrokerId broker;
    BrokerId peer{};
    bool workers = false;

    auto operator<=>(const Resource&) const = default;
  };

  explicit Headroom(const overlay::LinkStateDatabase& link_state) : link_state_(link_state) {}

  /// The room left below `share` of the capacity. A broker that is overloaded or closed has none,
  /// and a link of unknown bandwidth has no limit.
  [[nodiscard]] double of(Resource resource, double share) const;
  /// The room in a broker's loop, estimated cautiously. A nearly idle broker only guesses its
  /// capacity, so it is capped by `known`, or by 1.5 times the present load if that is more.
  [[nodiscard]] double believed(BrokerId broker, double known) const;
  /// The room that a resource has for taking back work that it gave away.
  [[nodiscard]] double for_return(Resource resource) const;
  void book(Resource resource, double amount, Instant now);
  void advance(Instant now);

 private:
  struct Booking {
    Resource resource;
    double amount;
    Instant until;
  };

  const overlay::LinkStateDatabase& link_state_;
  std::deque<Booking> bookings_;
  std::map<Resource, double> booked_;
};

}  // namespace plait::qos

// One fault, from the arrival of the clients that visit its site until everybody has caught up and
// they have left. Their coming and going is also what a leak would feed on.
#pragma once

#include "retained.hpp"
#include "schedule.hpp"
#include "traffic.hpp"

namespace plait::soak {

class Episode {
 public:
  Episode(Sites& sites, Traffic& traffic, Retained& retained, Fault fault);

  /// Returns how many visitors were handed over. Throws std::runtime_error if the overlay does not
  /// recover.
  int run();

 private:
  void bring_visitors();
  void strike();
  /// Lets the fault last, with retained writes and MQTT clients that hang up.
  void endure();
  void sever();
  void overload();
  void drain();
  void recover();
  [[nodiscard]] int visitors_moved() const;

  Sites& sites_;
  Traffic& traffic_;
  Retained& retained_;
  Fault fault_;
  std::deque<Station> visitors_;
  std::deque<Reader> readers_;
  Subscription member_;
  std::optional<Query> query_;
};

}  // namespace plait::soak

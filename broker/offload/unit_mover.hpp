// Watches this broker's query workers, moves units to brokers with room, and sends them home again.
#pragma once

#include "broker/offload/standbys.hpp"

namespace plait::broker::offload {

class UnitMover {
 public:
  explicit UnitMover(Shared& shared)
      : shared_(shared), residents_(shared.layers.queries.residents()) {}

  /// The workers were `busy` for that long in all. Charges the queries' time to their flows.
  void observe(Duration busy, Duration elapsed, Instant now);
  /// Moves the heaviest that fit, until `excess` workers are used up. With a name, only that
  /// query's. Returns whether it has moved any.
  bool relieve(std::string_view name, Standbys& standbys, const std::string& reason, double& excess,
               Instant now);
  void send_guests_home(Instant now);

  [[nodiscard]] double workers() const { return workers_; }
  qos::Strain& strain() { return strain_; }

 private:
  struct Unit {
    letters::Key key;
    queries::Owner* owner;
    double load;
  };

  /// The heaviest first.
  std::vector<Unit> census(Instant now);
  bool send(const Unit& unit, BrokerId to, BrokerId home, const std::string& reason, Instant now);

  Shared& shared_;
  queries::Residents& residents_;
  double workers_ = 0;
  /// A backup that overtakes its owner, and the split of a heavy query, are quicker.
  qos::Strain strain_{1500ms};
};

}  // namespace plait::broker::offload

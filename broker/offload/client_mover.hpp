// Chooses the clients that go to other brokers, and where: to relieve this one, to go home, or
// because it is drained.
#pragma once

#include "broker/offload/arrivals.hpp"
#include "broker/offload/departures.hpp"
#include "broker/offload/standbys.hpp"

namespace plait::broker::offload {

class ClientMover {
 public:
  /// Those that could move, by the key of their hottest flow. It is valid for the turn.
  using Census = std::map<std::uint64_t, std::vector<const Session*>>;

  ClientMover(Shared& shared, Departures& departures, const Arrivals& arrivals)
      : shared_(shared), layers_(shared.layers), departures_(departures), arrivals_(arrivals) {}

  Census take_census();
  /// Moves the costliest first, until `excess` is used up. `flow` is their hottest, or null.
  void relieve(std::vector<const Session*> clients, const qos::FlowCache::Flow* flow,
               Standbys& standbys, const std::string& reason, double& excess, Now now);
  void send_guests_home(Standbys& standbys, Now now);
  /// Returns how many have to stay, by their reasons.
  std::map<std::string, std::size_t> drain(Standbys& standbys, Now now);

  /// Why no client can move without the risk of a loss. Empty if they can.
  [[nodiscard]] std::string obstacle() const;

 private:
  /// Those of one reason, by their brokers.
  struct Party {
    std::string_view topic;
    std::string reason;
    /// What it costs a broker to take the topic in, however many want it.
    double intake = 0;
    std::map<BrokerId, MovePtr> moves{};
  };

  template <class Visit>
  void for_each_client(const Visit& visit);
  /// What keeps the client here wherever there is room, said of several such. Empty for nothing.
  [[nodiscard]] std::string_view tie_of(const Session& session) const;
  [[nodiscard]] bool is_movable(const Session& session) const { return tie_of(session).empty(); }
  [[nodiscard]] bool owes_the_unreachable() const;
  [[nodiscard]] bool admits(const Standbys::Standby& standby, const Session& session,
                            Instant now) const;
  /// Returns false if no broker will do.
  bool place(const Session& session, Standbys& standbys, Party& party, Now now);
  void send(const Session& session, const Standbys::Standby& standby, Party& party, Now now);
  void record(const Party& party);

  Shared& shared_;
  Layers& layers_;
  Departures& departures_;
  const Arrivals& arrivals_;
};

}  // namespace plait::broker::offload

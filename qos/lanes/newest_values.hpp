// Messages that a broker wants only for its `latest` subscriptions. While that broker is behind
// they wait here and not in its backlog, and a newer one on the same topic takes their place, so
// they slow no publisher. Each of the broker's interests keeps its own newest, as their filters
// differ.
#pragma once

#include "qos/lanes/side_lanes.hpp"

namespace plait::qos {

class NewestValues {
 public:
  NewestValues(LaneTable& table, const routing::RemoteSummaries& summaries, Outbound& outbound,
               const SideLanes& side_lanes, Memory& memory, Counters& counters)
      : table_(table),
        summaries_(summaries),
        outbound_(outbound),
        side_lanes_(side_lanes),
        memory_(memory),
        counters_(counters) {}

  /// Takes out of `recipients` what waits here from now on, and sends what has to go before the
  /// rest. `hits` are the part's matches in the remote summaries.
  void divert(LaneId lane, const Arrival& part, std::span<const routing::Hit> hits,
              Outbound::Recipients& recipients, Instant now);
  /// Sends what waits to the brokers that have caught up.
  void advance(Instant now);
  /// Sends all of it, as the broker is shutting down.
  void flush(Instant now);

 private:
  struct Value {
    Arrival message;
    /// Those that have no newer one.
    boost::container::small_vector<routing::MatchIndex::Id, 1> interests;
    Memory::Charge charge;
  };
  using Values = std::vector<Value>;
  /// Topics are sent round robin, so that a busy one starves no other.
  struct Site {
    std::map<std::string, Values, std::less<>> topics;
    std::string last_sent;
    /// When the next topic loses its turn, if its lane is still behind.
    Instant skip_at;
  };

  /// `interests` are the broker's that want the message. It `waits`, or else is about to be sent.
  void take(BrokerId broker, const Arrival& part, std::size_t index,
            std::span<const routing::MatchIndex::Id> interests, bool waits, Instant now);
  LaneId lane_of(const Arrival& message);
  void send(BrokerId broker, const Values& values, Instant now);

  LaneTable& table_;
  const routing::RemoteSummaries& summaries_;
  Outbound& outbound_;
  const SideLanes& side_lanes_;
  Memory& memory_;
  Counters& counters_;
  std::map<BrokerId, Site> sites_;
};

}  // namespace plait::qos

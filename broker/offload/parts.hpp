// Every part of offload, each after those that it uses.
#pragma once

#include "broker/offload/relief.hpp"
#include "broker/offload/shedder.hpp"

namespace plait::broker::offload {

struct Parts {
  explicit Parts(Layers& layers) : shared{layers} {}

  Shared shared;
  Departures departures{shared};
  Doubts doubts{shared};
  Arrivals arrivals{shared, doubts};
  ClientMover clients{shared, departures, arrivals};
  UnitMover units{shared};
  Rerouter rerouter{shared};
  Shedder shedder{shared};
  CalmLatencies calm_latencies;
  Relief relief{shared, calm_latencies, clients, units, rerouter};

  std::uint64_t handed_before_drain = 0;
};

/// What `plait flows --json` prints.
boost::json::object flows_report(Parts& parts, Instant now);

}  // namespace plait::broker::offload

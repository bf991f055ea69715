// What the overlay tells the layers above it. The node passes each on before it handles another
// frame, because the next frame may depend on it.
#pragma once

#include <deque>
#include <string>
#include <variant>

#include "protocol/ids.hpp"

namespace plait::overlay {

/// The new neighbour has been sent the link state and the registry.
struct LinkOpened {
  BrokerId peer;
};

/// That run of the broker is over, or as good as: drop what is kept for it.
struct BrokerGone {
  BrokerId broker;
};

/// A broker that was given up is reachable again.
struct BrokerReturned {
  BrokerId broker;
};

/// Messages for this broker's subscribers may have been lost at `origin`, or anywhere if it is
/// empty.
struct PossibleLoss {
  std::string origin;
  /// For all that is known, it never took a publish.
  bool unlikely = false;
};

using Event = std::variant<LinkOpened, BrokerGone, BrokerReturned, PossibleLoss>;
using Events = std::deque<Event>;

}  // namespace plait::overlay
